"""The host loop: the members that are on the devices at one time, chunk by chunk."""

import collections
import contextlib
import itertools
import logging
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, get_args

import jax
import numpy as np
from numpy.typing import NDArray

from jaxrl.core import Agent, Env, Policy, Score, Transition
from jaxrl.engine import programs
from jaxrl.engine.devices import Layout
from jaxrl.engine.evaluation import Evaluation, rounds_for
from jaxrl.engine.member import Member
from jaxrl.engine.meter import Meter
from jaxrl.engine.pace import Pace
from jaxrl.engine.plan import Plan
from jaxrl.engine.strays import Stray
from jaxrl.engine.tally import Tally
from jaxrl.planning import Grader

logger = logging.getLogger("jaxrl")


class Snapshot(NamedTuple):
    """The whole state of a cohort. It does not depend on the layout."""

    members: Member
    sums: Tally
    evaluations: dict[str, NDArray[Any]]
    segments: int


class Trained(NamedTuple):
    """What is kept of trained members. Every leaf has a leading member axis."""

    policies: Policy
    results: dict[str, NDArray[Any]]  # the scores, gaps and errors; NaN for a member that diverged
    curves: dict[str, NDArray[Any]]  # [members, curve_points]; NaN where nothing was measured
    diverged: NDArray[np.bool_]


class Pauses:
    """Where the caller may take a snapshot of a cohort, or stop it by raising."""

    def between_chunks(self, cohort: "Cohort") -> None:
        """Comes before each chunk."""

    def grading(self, cohort: "Cohort") -> contextlib.AbstractContextManager[None]:
        """Surrounds each grading. That changes no member, so it can be cut short anywhere."""
        return contextlib.nullcontext()


class Cohort:
    """`points` has a row for each place of the layout. Only the first `count` are real members."""

    def __init__(
        self,
        compiled: programs.Programs,
        layout: Layout,
        plan: Plan,
        data: Transition | None,
        points: tuple[Env, Agent],
        count: int,
        meter: Meter,
    ) -> None:
        self._programs, self._layout, self._plan = compiled, layout, plan
        self._points, self._data = jax.device_put(points, layout.sharding), layout.share(data)
        self._count, self._meter = count, meter
        names = compiled.advance.out_info[1].names
        sums = np.zeros((count, plan.curve_points, len(names)), order="F")  # members side by side
        self._tally = compiled.advance.out_info[1].replace(sums=sums)
        self._grades: dict[str, NDArray[Any]] = {}  # [count, curve_points]
        episodic = points[0].step_limit is not None
        self._metric = names[0] if data is not None else "return" if episodic else "reward"
        self._stretches = 0  # that are done
        self._warned = False
        self.checks_observations = True
        self.grader: Grader | None = None
        self.progressed = False  # since it started, or its latest snapshot

    def start(
        self, seed: int, seeds: NDArray[Any], restore: Callable[[Snapshot], Snapshot] | None
    ) -> None:
        if restore is None:
            indices = jax.device_put(seeds.astype(np.uint32), self._layout.sharding)
            self._members = self._programs.init(np.uint32(seed), *self._points, indices)
            return

        def one(like: Any) -> Any:
            if _is_key(like):
                return jax.ShapeDtypeStruct((*like.shape[1:], 2), np.uint32)
            return jax.ShapeDtypeStruct(like.shape[1:], like.dtype)

        def place(stored: Any, like: Any) -> Any:
            padded = stored[np.arange(self._layout.size) % self._count]
            leaf = (
                jax.random.wrap_key_data(padded, impl="threefry2x32") if _is_key(like) else padded
            )
            return jax.device_put(leaf, self._layout.sharding)

        likes = self._programs.init.out_info
        snapshot = restore(Snapshot(jax.tree.map(one, likes), self._tally, {}, 0))
        self._members = jax.tree.map(place, snapshot.members, likes)
        self._tally.sums[...] = snapshot.sums.sums
        self._grades = jax.tree.map(np.array, snapshot.evaluations)
        self._stretches = snapshot.segments
        done = sum(x for _, x in itertools.islice(self._plan.stretches(), self._stretches))
        self._meter.skip(done * self._plan.rollout_steps * self._count)

    def snapshot(self) -> Snapshot:
        self.progressed = False
        members = jax.tree.map(lambda x: jax.random.key_data(x) if _is_key(x) else x, self._members)
        return Snapshot(self._fetch(members), self._tally, self._grades, self._stretches)

    @property
    def problems(self) -> tuple[Env, Any]:
        """The stacked environments, and the keys that they draw their problems with."""
        return self._points[0], self._members.streams.problem

    def curves(self) -> dict[str, NDArray[Any]]:
        """As far as training has come."""
        reached = self._tally["steps"] > 0
        curves = {name: np.where(reached, x, np.nan) for name, x in self._tally.curves().items()}
        for name, grade in self._grades.items():
            curves[f"evaluation_{name}" if name in get_args(Score) else name] = grade
        return {name: curve.astype(np.float32) for name, curve in curves.items()}

    def train(self, evaluation: Evaluation, every: int, pace: Pace, pauses: Pauses) -> Trained:
        """Grades at every nth point of the curves.

        A snapshot may be from just before a grading, so the leg that it ends is graded again.
        """
        stretches = itertools.islice(self._plan.stretches(), max(0, self._stretches - 1), None)
        done = min(1, self._stretches)
        for leg, of_leg in itertools.groupby(stretches, lambda stretch: stretch[0] // every):
            for chunk in pace.chunks(itertools.islice(of_leg, done, None)):
                pauses.between_chunks(self)
                with pace.timing(chunk):
                    self._advance(*chunk.T)
            done, point = 0, min(self._plan.curve_points, (leg + 1) * every) - 1
            with pauses.grading(self), self._meter.phase("evaluate"):
                policies = self._grade(evaluation, point)

        results = {name: grade[:, -1] for name, grade in self._grades.items()}
        if self._data is None:
            results["training_reward"] = self._tally["reward"].sum(axis=1) / self._plan.budget.steps
        scores = np.array([results[name] for name in get_args(Score) if name in results])
        diverged = self._fetch(self._members.diverged) | ~np.isfinite(scores).all(axis=0)
        results = {name: np.where(diverged, np.nan, values) for name, values in results.items()}
        return Trained(policies, results, self.curves(), diverged)

    def _advance(self, points: NDArray[np.int32], stretches: NDArray[np.int32]) -> None:
        """Trains one chunk, and books each of its stretches to its point of the curves."""
        shared = np.pad(stretches, (0, programs.STRETCHES - len(stretches))), self._data
        self._members, tally, strays = self._programs.advance(shared, *self._points, self._members)
        sums, strays = self._fetch((tally.sums, strays))
        for index, point in enumerate(points):
            self._tally.sums[:, point] += sums[:, index]
        self._stretches, self.progressed = self._stretches + len(stretches), True
        if self.checks_observations and strays.found.any():
            self._report(strays)

        metric, latest = self._metric, sums[:, len(points) - 1]
        latest = latest[np.isfinite(Tally(latest, tally.names)[metric])].sum(axis=0)
        steps = int(stretches.sum()) * self._plan.rollout_steps * self._count
        self._meter.report(steps, metric, float(Tally(latest, tally.names).mean(metric)))

    def _report(self, strays: Stray) -> None:
        diverged, envs = self._fetch((self._members.diverged, self._points[0]))
        blamed = np.asarray(strays.is_to_blame(diverged, self._tally["reward"].sum(axis=1)))
        row = np.argmax(blamed if blamed.any() else strays.found)
        stray, env = jax.tree.map(lambda x: x[row], (strays, envs))
        if blamed.any():
            raise stray.error(env)
        if not self._warned:
            logger.warning("A member has diverged, and %s", stray.described(env))
            self._warned = True

    def _grade(self, evaluation: Evaluation, point: int) -> Policy:
        def graded(index: int) -> Any:
            shared = np.float32(evaluation.gamma), np.int32(index)
            return self._programs.grade(shared, *self._points, self._members)

        policies, said = self._fetch(graded(0))
        if self.grader:
            grades = self.grader(said)
        else:
            # A call for each round of episodes, so that a signal is heard between two.
            later = (self._fetch(graded(x)[1]) for x in range(1, rounds_for(evaluation.episodes)))
            grades = _means(itertools.chain([said], later), evaluation.episodes)
        for name, values in grades.items():
            if name not in self._grades:
                self._grades[name] = np.full(self._tally.sums.shape[:2], np.nan)
            self._grades[name][:, point] = values
        return policies

    def _fetch(self, tree: Any) -> Any:
        return jax.tree.map(lambda x: x[: self._count].copy(), jax.device_get(tree))


def _means(rounds: Iterable[Any], episodes: int) -> dict[str, Any]:
    """Over the first `episodes` of rounds of `[members, episodes]`, in float64."""
    totals: dict[str, Any] = collections.defaultdict(float)
    for index, results in enumerate(rounds):
        for name, values in results.items():
            totals[name] += values[:, : episodes - index * values.shape[1]].sum(axis=1, dtype=float)
    return {name: total / episodes for name, total in totals.items()}


def _is_key(leaf: Any) -> bool:
    return bool(jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key))
