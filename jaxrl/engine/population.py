"""The members that share a compiled program, and how they are spread over the devices."""

import dataclasses
import functools
from concurrent.futures import Future
from typing import Any

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jaxrl import backend
from jaxrl.backend import Layout
from jaxrl.core import Agent, Env, InputError, Transition
from jaxrl.engine import programs
from jaxrl.engine.checks import check_shapes
from jaxrl.engine.evaluation import Evaluation
from jaxrl.engine.plan import Plan
from jaxrl.planning.evaluation import ExactEvaluator, SolvedModels

SPARE_STEPS = 10**8  # Running this many for nothing on each device takes as long as compiling.
# An exact evaluation costs up to states x time limit. By default each point of the curves may
# spend this much, so small models are evaluated at every point and large ones at fewer.
EVALUATION_WORK = 10**6


def use_all_cores() -> None:
    """Makes each usable CPU core a JAX device, so that members spread over all of them.

    Call it before JAX computes anything. It does nothing if `JAX_NUM_CPU_DEVICES` is set.

    Raises:
        InputError: If JAX has already started.
    """
    if jax.config.values["jax_num_cpu_devices"] < 0:
        try:
            jax.config.update("jax_num_cpu_devices", backend.usable_cores())
        except RuntimeError:
            raise InputError(
                "use_all_cores comes too late: JAX has started. Call it first, in a new process."
            ) from None


@dataclasses.dataclass(eq=False)
class Population:
    """Points that share a program, each with the same seeds. A `Cohort` trains some of them.

    Members are numbered by point, and then by seed.

    Attributes:
        name: What tells this population from the others of its run.
        points: The environment and the agent of each point, by the point's index in its run.
        plan: How long each member trains.
        evaluation: How each member is evaluated. Its `gamma` must be set.
        seeds: The seed indices of each point.
        seed: The run's seed.
        data: Fixed `[samples]` transitions to learn from, in place of the environment.
        check_observations: Whether an invalid observation stops training.
        chunk_rollouts: The number of rollouts that fill a chunk, as the latest cohort measured it.
    """

    name: str
    points: dict[int, tuple[Env, Agent]]
    plan: Plan
    evaluation: Evaluation
    seeds: range
    seed: int = 0
    data: Transition | None = None
    check_observations: bool = True
    chunk_rollouts: float = 0.0

    def __post_init__(self) -> None:
        self._indices = np.array(list(self.points))
        self.env, self.agent = self.points[min(self.points)]  # The others have the same shapes.
        check_shapes(self.env)
        self.size = len(self.points) * len(self.seeds)
        self._signature = programs.signature((self.env, self.agent))
        shapes = programs.shapes_of(self.plan.budget, self._signature)
        self.state_bytes, self.policy_bytes = map(programs.nbytes, shapes)
        self._is_drawn = self.env.is_drawn
        self._longest_episode = max(env.step_limit or 1 for env, _ in self.points.values())
        self._solve = functools.lru_cache(maxsize=1)(SolvedModels.of)  # Cohorts often share them.

    @functools.cached_property
    def layout(self) -> Layout:
        """The devices and the width of its cohorts."""
        return Layout.choose(self.size, self.state_bytes, self.working_bytes)

    @functools.cached_property
    def working_bytes(self) -> int:
        """What a member holds on its device while it runs. On an accelerator, this compiles."""
        needed, memory = self.state_bytes, backend.device_memory(jax.local_devices()[0])
        if needed <= memory:
            needed = backend.working_bytes(
                self.size, needed, lambda x: self.compile(x).device_bytes
            )
        if needed > memory:
            raise InputError(
                f"One member needs {needed / 1e9:.1f} GB and the device has "
                f"{memory / 1e9:.1f} GB. Lower num_envs, or the agent's buffer or network."
            )
        return needed

    def compile(self, layout: Layout) -> programs.Programs:
        """Returns the compiled programs for cohorts with this layout."""
        compiling = self.start_compiling(layout)
        if any(x.exception() for x in compiling):
            programs.compiling.cache_clear()  # The cause, such as a lack of memory, may pass.
        return programs.Programs(*(x.result() for x in compiling))

    def start_compiling(self, layout: Layout) -> list[Future[Any]]:
        """Traces those programs, and leaves them compiling in the background."""
        signatures = self._signature, programs.signature(self.data)
        return programs.compiling(layout, self.plan.budget, self.evaluation.episodes, *signatures)

    def reuse_program(self, other: "Population") -> bool:
        """Takes the layout of a population like this one, unless compiling its own is cheaper.

        Returns:
            Whether the two now run the same program.
        """
        spare = (other.layout.width - self.layout.width) * self.plan.steps
        narrow = other.layout.size < self.layout.size and self.size * self.plan.steps > SPARE_STEPS
        if spare <= SPARE_STEPS and not narrow:
            self.layout = other.layout
        return self.layout == other.layout

    def identify(self, members: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        """Returns the point index and the seed index of each of these members."""
        positions, seeds = np.divmod(members, len(self.seeds))
        return self._indices[positions], seeds + self.seeds.start

    def stack(self, points: NDArray[Any]) -> tuple[Env, Agent]:
        """Returns the environments and the agents of these points, stacked on a leading axis."""
        distinct, rows = np.unique(points, return_inverse=True)
        pairs = [self.points[point] for point in distinct]
        return jax.tree.map(lambda *leaves: programs.as_32_bit(np.stack(leaves))[rows], *pairs)

    def exact_evaluator(self, members: range, envs: Env, keys: Array) -> ExactEvaluator:
        """Returns the evaluator of a cohort. Members with equal environments share one model.

        Args:
            members: The members of the cohort.
            envs: Their stacked environments, which may be followed by padding.
            keys: The key that each of `envs` draws its problem with.
        """
        points, rows = np.unique(self.identify(members)[0], return_inverse=True)
        pairs, gamma = [self.points[point] for point in points], float(self.evaluation.gamma or 0)
        if self._is_drawn:
            models, model = SolvedModels.drawn(envs, keys, len(members)), np.arange(len(members))
        else:
            distinct: dict[Env, int] = {}
            model = np.array([distinct.setdefault(env, len(distinct)) for env, _ in pairs])[rows]
            models = self._solve(tuple(distinct))
        gammas = np.array([getattr(agent, "gamma", gamma) for _, agent in pairs])[rows]
        limits = np.array([env.step_limit for env, _ in pairs])[rows]
        return ExactEvaluator(models, model, gamma, gammas, None if limits[0] is None else limits)

    def exact_interval(self, states: int) -> int:
        """Returns the default for `evaluation.every`, where the model has this many states."""
        return -(-states * min(self._longest_episode, 100 * states) // EVALUATION_WORK)
