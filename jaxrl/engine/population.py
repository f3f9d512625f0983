"""The host loop: trains a population cohort by cohort, and each cohort chunk by chunk."""

import collections
from collections.abc import Sequence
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
        cohorts = []
        for first in range(0, self.size, self.layout.size):
            members = np.arange(first, min(first + self.layout.size, self.size))
            with meter.phase("train"):
                cohort = _Cohort(self, compiled, stacked, members, meter)
                cohorts.append(cohort.train(evaluation))
            del cohort  # or its state would stay in memory beside the next one's
        return jax.tree.map(lambda *parts: np.concatenate(parts), *cohorts)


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
        self._running: collections.deque[tuple[int, int, Tally]] = collections.deque()
        self._totals: dict[int, Tally] = {}  # by point of the curves

    def train(self, evaluation: Evaluation) -> Trained:
        last, grades = self._plan.curve_points - 1, {}
        for point, chunks in enumerate(self._plan.chunks()):
            for rollouts in chunks:
                self._members, tally = self._programs.advance(
                    np.int32(rollouts), *self._points, self._members
                )
                self._running.append((point, rollouts, tally))
                self._collect(leave=1)  # the devices work on that one meanwhile
            if point == last or (evaluation.every and (point + 1) % evaluation.every == 0):
                self._collect(leave=0)
                with self._meter.phase("evaluate"):
                    gamma = np.float32(evaluation.gamma)
                    graded = self._programs.grade(gamma, *self._points, self._members)
                    policies, grades[point] = self._fetch(graded)

        tally = jax.tree.map(lambda *points: np.stack(points, axis=1), *self._totals.values())
        curves = tally.means()
        for name in grades[last]:
            curves[f"evaluation_{name}"] = curve = np.full((self._count, last + 1), np.nan)
            for point, grade in grades.items():
                curve[:, point] = grade[name]
        training_reward = tally.reward.sum(axis=1) / self._plan.budget.steps
        results = grades[last] | {"training_reward": training_reward}
        diverged = self._fetch(self._members.diverged) | ~np.isfinite([*results.values()]).all(0)
        return Trained(
            policies,
            {name: np.where(diverged, np.nan, np.float64(x)) for name, x in results.items()},
            {name: curve.astype(np.float32) for name, curve in curves.items()},
            diverged,
        )

    def _collect(self, leave: int) -> None:
        """Waits for all but the last `leave` chunks, and books what they did."""
        while len(self._running) > leave:
            point, rollouts, on_device = self._running.popleft()
            tally = jax.tree.map(lambda x: x.astype(np.float64), self._fetch(on_device))
            values = tally.means()[self._metric]
            values = values[np.isfinite(values)]
            steps = rollouts * self._plan.rollout_steps * self._count
            self._meter.report(steps, self._metric, values.mean() if len(values) else np.nan)
            if point in self._totals:
                tally = jax.tree.map(np.add, self._totals[point], tally)
            self._totals[point] = tally

    def _fetch(self, tree: Any) -> Any:
        return jax.tree.map(lambda x: x[: self._count].copy(), jax.device_get(tree))
