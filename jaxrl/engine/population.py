"""The host loop: trains a population cohort by cohort, and each cohort chunk by chunk."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import jax
import numpy as np
from numpy.typing import NDArray

from jaxrl.core import Agent, Env, Policy, Score, Transition
from jaxrl.engine import programs
from jaxrl.engine.devices import Layout
from jaxrl.engine.evaluation import Evaluation
from jaxrl.engine.examiner import Examiner
from jaxrl.engine.meter import Meter
from jaxrl.engine.pace import Pace
from jaxrl.engine.plan import Plan
from jaxrl.engine.shapes import check_shapes
from jaxrl.engine.tally import Tally
from jaxrl.planning import Answers


class Trained(NamedTuple):
    """What is kept of trained members. Every leaf has a leading member axis."""

    policies: Policy
    results: dict[str, NDArray[Any]]  # the scores, gaps and errors; NaN for a member that diverged
    curves: dict[str, NDArray[Any]]  # [members, curve_points]; NaN where nothing was measured
    diverged: NDArray[np.bool_]


class Population:
    """Points that share a program, each with the same seeds. Members go by point, then seed.

    With `data` they learn from that, and the plan's rollouts are iterations.
    """

    def __init__(
        self,
        points: Sequence[tuple[Env, Agent]],
        plan: Plan,
        seed: int,
        seeds: int,
        data: Transition | None = None,
    ) -> None:
        self.points, self.plan, self.seed, self.seeds, self.data = points, plan, seed, seeds, data
        check_shapes(points[0][0])
        self.size = len(points) * seeds
        self.layout = Layout.choose(self.size, programs.member_bytes(plan.budget, points[0]))

    def train(self, evaluation: Evaluation, meter: Meter) -> Trained:
        """Trains and grades every member. `evaluation.gamma` must be set."""
        assert evaluation.gamma is not None
        with meter.phase("compile"):
            compiled = programs.compiled(
                self.layout, self.plan.budget, evaluation.episodes, self.points[0], self.data
            )
        exact = isinstance(compiled.grade.out_info[1], Answers)
        examiner = Examiner(self.points, evaluation.gamma) if exact else None
        stacked = jax.tree.map(lambda *leaves: programs.narrow(np.stack(leaves)), *self.points)
        cohorts, pace = [], Pace()
        for first in range(0, self.size, self.layout.size):
            members = np.arange(first, min(first + self.layout.size, self.size))
            with meter.phase("train"):
                cohort = _Cohort(self, compiled, stacked, members, meter, examiner)
                cohorts.append(cohort.train(evaluation, pace))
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
        examiner: Examiner | None,
    ) -> None:
        self._plan, self._programs, self._meter = population.plan, compiled, meter
        self._count = len(members)
        # Copies fill up a cohort that is not full; `_fetch` drops them.
        points, seeds = np.divmod(np.resize(members, population.layout.size), population.seeds)
        self._points, indices = jax.device_put(
            (jax.tree.map(lambda x: x[points], stacked_points), seeds.astype(np.uint32)),
            population.layout.sharding,
        )
        self._members = compiled.init(np.uint32(population.seed), *self._points, indices)
        _, tally = compiled.advance.out_info
        sums = np.zeros((self._count, self._plan.curve_points, len(tally.names)))
        self._tally, self._data = Tally(sums, tally.names), population.data
        self._metric = "reward" if population.points[0][0].step_limit is None else "return"
        if self._data is not None:
            self._metric = tally.names[0]

        self._grader, self._default_every = None, 0
        if examiner:
            with meter.phase("evaluate"):
                keys = self._members.streams.problem
                self._grader = examiner.grader(points[: self._count], self._points[0], keys)
            self._default_every = examiner.every(compiled.grade.out_info[1].probabilities.shape[1])

    def train(self, evaluation: Evaluation, pace: Pace) -> Trained:
        points, grades = self._plan.curve_points, {}
        every = (self._default_every if evaluation.every is None else evaluation.every) or points
        for leg, stretches in itertools.groupby(self._plan.stretches(), lambda s: s[0] // every):
            for chunk in pace.chunks(stretches):
                self._advance(*chunk.T)
            with self._meter.phase("evaluate"):
                gamma = np.float32(evaluation.gamma)
                policies, said = self._fetch(
                    self._programs.grade(gamma, *self._points, self._members)
                )
                results = self._grader(said) if self._grader else said
            grades[min(points, (leg + 1) * every) - 1] = results

        curves = self._tally.curves()
        for name in results:
            curve = np.full((self._count, points), np.nan)
            curve[:, list(grades)] = np.transpose([graded[name] for graded in grades.values()])
            curves[f"evaluation_{name}" if name in get_args(Score) else name] = curve
        if self._data is None:
            results["training_reward"] = self._tally["reward"].sum(axis=1) / self._plan.budget.steps
        scores = [results[name] for name in get_args(Score) if name in results]
        diverged = self._fetch(self._members.diverged) | ~np.isfinite(np.array(scores)).all(axis=0)
        return Trained(
            policies,
            {name: np.where(diverged, np.nan, np.float64(x)) for name, x in results.items()},
            {name: curve.astype(np.float32) for name, curve in curves.items()},
            diverged,
        )

    def _advance(self, points: NDArray[np.int32], stretches: NDArray[np.int32]) -> None:
        """Trains one chunk, and books each of its stretches to its point of the curves."""
        padded = np.pad(stretches, (0, programs.STRETCHES - len(stretches)))
        self._members, tally = self._programs.advance(
            (padded, self._data), *self._points, self._members
        )
        sums = self._fetch(tally.sums)
        for index, point in enumerate(points):
            self._tally.sums[:, point] += sums[:, index]
        latest = sums[:, len(points) - 1]
        latest = latest[np.isfinite(Tally(latest, tally.names)[self._metric])].sum(axis=0)
        steps = int(stretches.sum()) * self._plan.rollout_steps * self._count
        self._meter.report(
            steps, self._metric, float(Tally(latest, tally.names).mean(self._metric))
        )

    def _fetch(self, tree: Any) -> Any:
        return jax.tree.map(lambda x: x[: self._count].copy(), jax.device_get(tree))
