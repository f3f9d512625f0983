"""The benchmark cases. Every library in a case receives the same arguments."""

import dataclasses
from typing import Any


@dataclasses.dataclass(frozen=True)
class Side:
    """A library running on a number of cores. Its worker is `workers/run_<library>.py`."""

    library: str
    cores: int = 1
    cached: bool = False  # whether it reuses the compilation cache of the previous side

    @property
    def name(self) -> str:
        return self.library + f", {self.cores} cores" * (self.cores > 1) + ", again" * self.cached


@dataclasses.dataclass(frozen=True)
class Case:
    """One workload. The first side is jaxrl on one core, and the others are compared with it."""

    section: str
    series: str  # cases of one series differ only in size
    size: int | None
    task: str  # the name of the function that each worker runs
    arguments: dict[str, Any]
    sides: tuple[Side, ...]
    flops: float | None = None  # the operations in the matrix products of one step
    repeats: int = 3

    @property
    def name(self) -> str:
        return self.series if self.size is None else f"{self.series} x {self.size:,}"


OURS, AGAIN = Side("jaxrl"), Side("jaxrl", cached=True)
GYMNAX, GYMNASIUM, REJAX = Side("gymnax"), Side("gymnasium"), Side("rejax")
ON_ACCELERATORS = OURS, GYMNAX, REJAX
NARROW_ON_ACCELERATORS = "dqn, 1 seed", "dqn, 32 seeds", "pqn", "q-learning x 4,096"

DQN = {
    "steps": 100_000,
    "seeds": 1,
    "num_envs": 16,
    "batch_size": 128,
    "buffer_size": 50_000,
    "learning_starts": 1000,
    "learning_rate": 2e-3,
    "target_step_size": 0.02,
}
PQN = {
    "steps": 2**20,
    "seeds": 1,
    "num_envs": 32,
    "rollout_length": 64,
    "minibatches": 16,
    "epochs": 4,
}
Q_LEARNING = {"steps": 20_000, "seeds": 4096, "gamma": 0.99, "epsilon": 0.2}
GRID = {"slip": 0.2, "gamma": 0.99, "tolerance": 1e-4}
# The total steps for each number of instances.
CPU_STEPS = {1: 2**19, 16: 2**22, 256: 2**24, 4096: 2**25, 65_536: 2**25}
ACCELERATOR_STEPS = {x: x * 2**14 for x in (4096, 65_536, 2**20)}

# The operations in a forward and a backward pass of one observation through the 4-64-64-2 network.
FORWARD = 2 * (4 * 64 + 64 * 64 + 64 * 2)
BACKWARD = 2 * FORWARD - 2 * 4 * 64
PQN_FLOPS = 2 * FORWARD + PQN["epochs"] * (FORWARD + BACKWARD)
QUICK_STEPS = 2048


def cases(backend: str = "cpu") -> list[Case]:
    """Returns all cases. Those of an accelerator run once each, the most important first."""
    if backend == "cpu":
        sized = *_stepping(CPU_STEPS), *_resets(), *_members(), *_planning(), *_growth()
        return [*_learning(), *sized, *_whole()]
    peak, *narrow = _learning()
    agents = {"name": "cartpole", "steps": None, "seeds": 4096}
    ordered = (
        *_wide(),
        *_stepping(ACCELERATOR_STEPS),
        Case("whole", "cartpole", agents["seeds"], "learn_task", agents, (OURS,)),
        *map(_at_default_precision, _wide()[:2]),
        peak,
        *(x for x in narrow if x.name in NARROW_ON_ACCELERATORS),
        _planning()[-1],
    )
    return [
        dataclasses.replace(x, sides=tuple(y for y in x.sides if y in ON_ACCELERATORS), repeats=1)
        for x in ordered
    ]


def kernel_cases() -> list[Case]:
    """Returns the cases whose kernels are counted."""
    return [*_stepping({65_536: ACCELERATOR_STEPS[65_536]}), *_wide()]


def quick_cases(backend: str) -> list[Case]:
    """Returns a shortened first case of each task, which only checks that the workers run."""
    first: dict[str, Case] = {}
    for case in cases(backend):
        first.setdefault(case.task, case)
    short = {"steps": QUICK_STEPS, "seeds": 2, "side": 32}
    return [
        dataclasses.replace(
            case, arguments={x: short.get(x, y) for x, y in case.arguments.items()}, repeats=1
        )
        for case in first.values()
    ]


def _learning() -> list[Case]:
    pair, cached, loop = (OURS, REJAX), (OURS, AGAIN, REJAX), (OURS, GYMNASIUM)
    wide, graded = {"steps": 2**21, "num_envs": 1024}, Q_LEARNING | {"every": 1}
    return [
        Case("peak", "matrix products", None, "multiply", {}, (OURS,)),
        _dqn("learning", "dqn, 1 seed", None, {}, cached),
        _dqn("learning", "dqn, 32 seeds", None, {"seeds": 32}, (OURS, Side("jaxrl", 2), REJAX)),
        _dqn("learning", "dqn, 1,024 instances", None, wide | {"batch_size": 1024}, pair),
        _dqn("learning", "the same, batch 128", None, wide, pair),
        Case("learning", "pqn", None, "train_pqn", PQN, cached, PQN_FLOPS),
        Case("learning", "q-learning", 4096, "train_q_learning", Q_LEARNING, loop),
        Case("learning", "the same, graded 50 times", None, "train_q_learning", graded, loop),
    ]


def _wide() -> list[Case]:
    pair, tables = (OURS, REJAX), Q_LEARNING | {"seeds": 2**18}
    return [
        _dqn("learning", "dqn, 1,024 seeds", None, {"seeds": 1024}, pair),
        Case(
            "learning", "pqn, 256 seeds", None, "train_pqn", PQN | {"seeds": 256}, pair, PQN_FLOPS
        ),
        Case("learning", "q-learning", tables["seeds"], "train_q_learning", tables, (OURS,)),
    ]


def _at_default_precision(case: Case) -> Case:
    """A peer is left at the GPU's default, which is TensorFloat-32, and jaxrl is given the same."""
    arguments = case.arguments | {"matmul_precision": "tensorfloat32"}
    return dataclasses.replace(case, series=f"{case.series}, TF32", arguments=arguments, flops=None)


def _resets() -> list[Case]:
    steps = {("dqn", 1): 2**20, ("dqn", 256): 2**14, ("q-learning", 1): 2**21}
    steps["q-learning", 256] = 2**16
    return [
        Case(
            "resets",
            f"{agent}, {kind} reset",
            seeds,
            "train_with_resets",
            {"agent": agent, "steps": count, "seeds": seeds, "slow": kind == "slow"},
            (OURS,),
        )
        for (agent, seeds), count in steps.items()
        for kind in ("trivial", "slow")
    ]


def _stepping(steps: dict[int, int]) -> list[Case]:
    peers = {"cartpole": (GYMNAX, GYMNASIUM), "four-rooms": (GYMNAX,), "bandit": (GYMNAX,)}
    return [
        Case(
            "stepping",
            env,
            num_envs,
            "step",
            {"name": env, "num_envs": num_envs, "steps": steps[num_envs]},
            (OURS, *peers[env]),
        )
        for env in peers
        for num_envs in steps
    ]


def _members() -> list[Case]:
    tables, networks = (1, 10, 100, 1000, 10_000), (1, 20, 200, 2000)
    series = {
        "bandit": ("train_bandit", {"steps": 5000}, tables),
        "q-learning": ("train_q_learning", Q_LEARNING | {"steps": 5000}, tables),
        "dqn": ("train_dqn", DQN | {"steps": 2048}, networks),
        "pqn": ("train_pqn", PQN | {"steps": 2048}, networks),
    }
    return [
        Case("members", name, seeds, task, arguments | {"seeds": seeds}, (OURS,))
        for name, (task, arguments, sizes) in series.items()
        for seeds in sizes
    ]


def _planning() -> list[Case]:
    sides = OURS, Side("quantecon")
    return [
        Case("planning", "value iteration", side**2, "solve_grid", GRID | {"side": side}, sides)
        for side in (32, 100, 316, 500, 1000)
    ]


def _growth() -> list[Case]:
    return [
        *(_dqn("growth", "dqn's steps", x, {"steps": x}, (OURS,)) for x in (10**5, 10**6)),
        *(
            _dqn("growth", "dqn's replay", x, {"steps": 600_000, "buffer_size": x}, (OURS,))
            for x in (50_000, 500_000)
        ),
    ]


def _whole() -> list[Case]:
    peers = REJAX, Side("stable-baselines3")

    def case(env: str, sides: tuple[Side, ...], repeats: int) -> Case:
        arguments = {"name": env, "steps": None}  # each library uses its own number
        return Case("whole", env, None, "learn_task", arguments, sides, repeats=repeats)

    # On these two tasks, another library takes several minutes per agent.
    slow = [case(env, (OURS, *peers), 2) for env in ("mountain-car", "acrobot")]
    return [case("cartpole", (OURS, AGAIN, *peers), 3), *slow]


def _dqn(
    section: str, series: str, size: int | None, changes: dict[str, Any], sides: tuple[Side, ...]
) -> Case:
    shape = DQN | changes
    flops = FORWARD + (3 * FORWARD + BACKWARD) * shape["batch_size"] / shape["num_envs"]
    return Case(section, series, size, "train_dqn", shape, sides, flops)
