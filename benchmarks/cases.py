"""What is measured. Every side of a case is given the same arguments."""

import dataclasses
from typing import Any


@dataclasses.dataclass(frozen=True)
class Side:
    """A library on some cores. Its worker is `workers/run_<library>.py`."""

    library: str
    cores: int = 1

    @property
    def name(self) -> str:
        return self.library if self.cores == 1 else f"{self.library}, {self.cores} cores"


@dataclasses.dataclass(frozen=True)
class Case:
    """One piece of work. The first side is ours on one core, which the others are compared with."""

    name: str
    task: str  # the function of each worker that does it
    arguments: dict[str, Any]
    sides: tuple[Side, ...]
    unit: str = "steps"


DQN_SHAPE = {
    "num_envs": 16,
    "batch_size": 128,
    "buffer_size": 50_000,
    "learning_starts": 1000,
    "learning_rate": 2e-3,
    "target_step_size": 0.02,
}


def cases(quick: bool) -> list[Case]:
    """All cases. The quick ones prove that the workers run, and their times mean nothing."""
    scale = 25 if quick else 1
    ours, two_cores = Side("jaxrl"), Side("jaxrl", cores=2)
    stepping = [
        Case(
            f"cartpole x {num_envs}",
            "step_cartpole",
            {"num_envs": num_envs, "steps_of_instance": steps // scale},
            (ours, Side("gymnax"), Side("gymnasium")),
        )
        for num_envs, steps in ([(4096, 10_000)] if quick else [(16, 100_000), (4096, 10_000)])
    ]
    dqn = DQN_SHAPE | {"steps": 100_000 // scale}
    return [
        *stepping,
        Case("dqn, 1 seed", "train_dqn", dqn | {"seeds": 1}, (ours, Side("rejax"))),
        Case(
            "dqn, 8 seeds",
            "train_dqn",
            dqn | {"seeds": 8},
            (ours, two_cores) if quick else (ours, two_cores, Side("rejax")),
        ),
        Case(
            "q-learning x 4096",
            "train_q_learning",
            {"learners": 4096, "steps": 20_000 // scale, "gamma": 0.99, "epsilon": 0.2},
            (ours, Side("gymnasium")),
        ),
        Case(
            "value iteration",
            "solve_grid",
            {"side": 500 // scale, "slip": 0.2, "gamma": 0.99, "tolerance": 1e-4},
            (ours, Side("quantecon")),
            unit="states",
        ),
    ]
