"""The host loop: trains a population cohort by cohort, and each cohort chunk by chunk."""

import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jaxrl.core import Agent, Env, Fields, Policy, Score, field
from jaxrl.engine import programs
from jaxrl.engine.devices import Layout
from jaxrl.engine.meter import Meter
from jaxrl.engine.plan import Plan
from jaxrl.engine.tally import Tally

# Long enough to hide the dispatch, short enough for progress and Ctrl-C. A chunk is a whole number
# of stretches, so its length changes no result.
CHUNK_SECONDS = 0.25


class Evaluation(Fields):
    """How each member's final greedy policy is graded."""

    episodes: int = field(100, ge=1, le=1_000_000, help="Fresh episodes for each member.")
    gamma: float | None = field(
        None, ge=0, le=1, help="Discount for grading. By default the largest agent.gamma, or 0.99."
    )
    rank_by: Score | None = field(None, help="The score. By default the environment's own.")
    every: int = field(
        0, ge=0, help="Also grade at every this many points of the curves. 0 means never."
    )


class Trained(NamedTuple):
    """What is kept of trained members. Every leaf has a leading member axis."""

    policies: Policy
    results: dict[str, NDArray[Any]]  # each kind of score; NaN for a member that diverged
    curves: dict[str, NDArray[Any]]  # [members, curve_points]; NaN where nothing was measured
    diverged: NDArray[np.bool_]


class Population:
    """Points that share a program, each with the same seeds. Members go by point, then seed."""

    def __init__(
        self, points: Sequence[tuple[Env, Agent]], plan: Plan, seed: int, seeds: int
    ) -> None:
        self.points, self.plan, self.seed, self.seeds = points, plan, seed, seeds
        self.size = len(points) * seeds
        self.layout = Layout.choose(self.size, programs.member_bytes(plan.budget, points[0]))

    def train(self, evaluation: Evaluation, meter: Meter) -> Trained:
        """Trains and grades every member. `evaluation.gamma` must be set."""
        with meter.phase("compile"):
            compiled = programs.compiled(
                self.layout, self.plan.budget, evaluation.episodes, self.points[0]
            )
        stacked = jax.tree.map(lambda *leaves: programs.narrow(np.stack(leaves)), *self.points)
        cohorts, pace = [], _Pace()
        for first in range(0, self.size, self.layout.size):
            members = np.arange(first, min(first + self.layout.size, self.size))
            with meter.phase("train"):
                cohort = _Cohort(self, compiled, stacked, members, meter)
                cohorts.append(cohort.train(evaluation, pace))
            del cohort  # or its state would stay in memory beside the next one's
        return jax.tree.map(lambda *parts: np.concatenate(parts), *cohorts)


class _Pace:
    """Sizes each chunk by how long the one before it took."""

    def __init__(self) -> None:
        self._rollouts = 0.0

    def chunks(self, stretches: Iterable[tuple[int, int]]) -> Iterator[NDArray[np.int32]]:
        """Groups stretches into `[stretches, 2]` arrays, timing what the caller does with each."""
        remaining = iter(stretches)
        while True:
            chunk, rollouts = [], 0
            for stretch in itertools.islice(remaining, programs.STRETCHES):
                chunk.append(stretch)
                rollouts += stretch[1]
                if rollouts >= self._rollouts:
                    break
            if not chunk:
                return
            started = time.perf_counter()
            yield np.array(chunk, np.int32)
            self._rollouts = rollouts * CHUNK_SECONDS / (time.perf_counter() - started)


class _Cohort:
    """The members that are on the devices at one time."""

    def __init__(
        self,
        population: Population,
        compiled: programs.Programs,
        stacked_points: tuple[Env, Agent],
        members: NDArray[Any],
        meter: Meter,
    ) -> None:
        self._plan, self._programs, self._meter = population.plan, compiled, meter
        self._count = len(members)
        self._metric = "reward" if population.points[0][0].step_limit is None else "return"
        # Copies fill up a cohort that is not full; `_fetch` drops them.
        points, seeds = np.divmod(np.resize(members, population.layout.size), population.seeds)
        self._points, indices = jax.device_put(
            (jax.tree.map(lambda x: x[points], stacked_points), seeds.astype(np.uint32)),
            population.layout.sharding,
        )
        self._members = compiled.init(np.uint32(population.seed), *self._points, indices)
        _, tally = compiled.advance.out_info
        sums = np.zeros((self._count, self._plan.curve_points, len(tally.names)))
        self._tally = Tally(sums, tally.names)

    def train(self, evaluation: Evaluation, pace: _Pace) -> Trained:
        points = self._plan.curve_points
        every, grades = evaluation.every or points, {}
        for leg, stretches in itertools.groupby(self._plan.stretches(), lambda s: s[0] // every):
            for chunk in pace.chunks(stretches):
                self._advance(*chunk.T)
            with self._meter.phase("evaluate"):
                gamma = np.float32(evaluation.gamma)
                policies, grade = self._fetch(
                    self._programs.grade(gamma, *self._points, self._members)
                )
            grades[min(points, (leg + 1) * every) - 1] = grade

        curves = self._tally.means()
        for name in grade:
            curves[f"evaluation_{name}"] = curve = np.full((self._count, points), np.nan)
            curve[:, list(grades)] = np.transpose([graded[name] for graded in grades.values()])
        training_reward = self._tally["reward"].sum(axis=1) / self._plan.budget.steps
        results = grade | {"training_reward": training_reward}
        diverged = self._fetch(self._members.diverged) | ~np.isfinite([*results.values()]).all(0)
        return Trained(
            policies,
            {name: np.where(diverged, np.nan, np.float64(x)) for name, x in results.items()},
            {name: curve.astype(np.float32) for name, curve in curves.items()},
            diverged,
        )

    def _advance(self, points: NDArray[np.int32], stretches: NDArray[np.int32]) -> None:
        """Trains one chunk, and books each of its stretches to its point of the curves."""
        padded = np.pad(stretches, (0, programs.STRETCHES - len(stretches)))
        self._members, tally = self._programs.advance(padded, *self._points, self._members)
        sums = self._fetch(tally.sums)
        for index, point in enumerate(points):
            self._tally.sums[:, point] += sums[:, index]
        latest = sums[np.isfinite(sums).all(axis=(1, 2)), len(points) - 1].sum(axis=0)
        steps = int(stretches.sum()) * self._plan.rollout_steps * self._count
        self._meter.report(
            steps, self._metric, float(Tally(latest, tally.names).mean(self._metric))
        )

    def _fetch(self, tree: Any) -> Any:
        return jax.tree.map(lambda x: x[: self._count].copy(), jax.device_get(tree))
