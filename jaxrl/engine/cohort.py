"""The host loop, which trains the members that are on the devices at one time, chunk by chunk."""

import contextlib
import functools
import itertools
import logging
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, get_args

import jax
import numpy as np
from numpy.typing import NDArray

from jaxrl.backend import idle_cores
from jaxrl.core import Policy, Score
from jaxrl.engine.backlog import Backlog
from jaxrl.engine.evaluation import rounds_for
from jaxrl.engine.member.loop import Member
from jaxrl.engine.member.metrics import MetricSums
from jaxrl.engine.member.observations import InvalidObservation
from jaxrl.engine.population import Population
from jaxrl.engine.programs import CHUNK_SEGMENTS
from jaxrl.engine.progress import Timer
from jaxrl.planning.evaluation import PolicyOutputs

# A chunk is long enough to hide its dispatch, and short enough for progress reports and Ctrl-C.
# It is a whole number of segments, so its length changes no result.
CHUNK_SECONDS = 0.25
EVALUATION_THREADS = 4  # Each exact evaluation that is under way holds its own Markov chains.

logger = logging.getLogger("jaxrl")


class Snapshot(NamedTuple):
    """The whole state of a cohort, as NumPy arrays that do not depend on its layout.

    Attributes:
        members: The members, as `[members]`, with each random key as its two words.
        sums: The sums of their metrics, as `[members, curve_points]`.
        evaluations: The results of their evaluations by name, as `[members, curve_points]`.
        segments: The number of segments that are done.
    """

    members: Member
    sums: MetricSums
    evaluations: dict[str, NDArray[Any]]
    segments: int


class Trained(NamedTuple):
    """What is kept of trained members. Every leaf has a leading member axis.

    Attributes:
        points: The index of each member's point.
        seeds: The index of each member's seed.
        policies: The final greedy policies.
        results: The scores, gaps and errors by name. They are NaN for a member that diverged.
        curves: The curves by name, as `[members, curve_points]`, NaN where nothing was measured.
        diverged: Whether each member diverged.
    """

    points: NDArray[Any]
    seeds: NDArray[Any]
    policies: Policy
    results: dict[str, NDArray[Any]]
    curves: dict[str, NDArray[Any]]
    diverged: NDArray[np.bool_]


class Callbacks:
    """The moments at which the caller may take a snapshot of a cohort, or stop it by raising."""

    def before_chunk(self, cohort: "Cohort") -> None:
        """Is called before each chunk."""

    def around_evaluation(self, cohort: "Cohort") -> contextlib.AbstractContextManager[None]:
        """Surrounds each evaluation, which changes no member and so may be cut short anywhere."""
        return contextlib.nullcontext()


class Cohort:
    """Some members of a population, on their devices. Copies of them fill any spare places.

    Args:
        population: The population that the members belong to.
        members: Their numbers. There are usually at most `population.layout.size`, but a snapshot
            may come from a larger machine.
        timer: What counts the time, and is told of progress.
        restore: Returns the snapshot to resume from, given one that has the shapes of a single
            member and the names of the sums. By default the members start untrained.

    Attributes:
        unsaved: Whether the cohort has trained since it started, or since its latest snapshot.
    """

    def __init__(
        self,
        population: Population,
        members: range,
        timer: Timer,
        restore: Callable[[Snapshot], Snapshot] | None = None,
    ) -> None:
        self.population, self.members, self.unsaved = population, members, False
        self._plan, self._timer, self._warned = population.plan, timer, False
        with timer.phase("compile"):
            self._layout = layout = population.layout.holding(len(members))
            self._programs = population.compile(layout)
            jax.device_get(layout.replicate(0))  # A GPU's first use is slow, and is not training.
        with timer.phase("train"):
            points, seeds = population.identify(np.resize(members, layout.size))
            self._points = jax.device_put(population.stack(points), layout.sharding)
            self._data = layout.replicate(population.data)
            sums = self._programs.advance.out_info[1]
            shape = len(members), self._plan.curve_points, len(sums.names)
            self._sums = sums.replace(values=np.zeros(shape, order="F"))  # Members are contiguous.
            self._evaluations: dict[str, NDArray[Any]] = {}
            self._segments = 0
            if restore:
                self._state = self._restore(restore)
            else:
                seeds = jax.device_put(seeds.astype(np.uint32), layout.sharding)
                self._state = self._programs.init(np.uint32(population.seed), *self._points, seeds)
        self._backlog = Backlog(min(idle_cores(), EVALUATION_THREADS))
        self._exact, every = None, population.evaluation.every
        if isinstance(outputs := self._programs.evaluate.out_info[1], PolicyOutputs):
            with timer.phase("evaluate"):
                keys = self._state.streams.problem
                self._exact = population.exact_evaluator(members, self._points[0], keys)
            if every is None:
                every = population.exact_interval(outputs.probabilities.shape[1])
        self._every = every or self._plan.curve_points

    def train(self, callbacks: Callbacks) -> Trained:
        """Trains the members to the end, and evaluates them at every nth point of the curves."""
        # A snapshot may be from just before an evaluation, so the interval that it lies in or ends
        # is always evaluated.
        segments = itertools.islice(self._plan.segments(), max(0, self._segments - 1), None)
        done = min(1, self._segments)
        with self._timer.phase("train"):
            for interval, within in itertools.groupby(segments, lambda x: x[0] // self._every):
                remaining = itertools.islice(within, done, None)
                while chunk := list(self._next_chunk(remaining)):
                    callbacks.before_chunk(self)
                    self._advance(*np.array(chunk, np.int32).T)
                done, point = 0, min(self._plan.curve_points, (interval + 1) * self._every) - 1
                with callbacks.around_evaluation(self), self._timer.phase("evaluate"):
                    policies = self._evaluate(point)
            return self._trained(self._fetch(policies))

    def snapshot(self) -> Snapshot:
        """Returns the state from which the cohort can resume."""
        self._backlog.finish()
        self.unsaved = False
        members = self._fetch(_without_keys(self._state))
        return Snapshot(members, self._sums, self._evaluations, self._segments)

    def curves(self) -> dict[str, NDArray[Any]]:
        """Returns the `[members, curve_points]` curves, which are NaN beyond what is trained."""
        reached = self._sums["steps"] > 0
        curves = {name: np.where(reached, x, np.nan) for name, x in self._sums.curves().items()}
        for name, values in self._evaluations.items():
            curves[f"evaluation_{name}" if name in get_args(Score) else name] = values
        return {name: curve.astype(np.float32) for name, curve in curves.items()}

    def _next_chunk(self, segments: Iterator[tuple[int, int]]) -> Iterator[tuple[int, int]]:
        rollouts = 0
        for segment in itertools.islice(segments, CHUNK_SEGMENTS):
            yield segment
            if (rollouts := rollouts + segment[1]) >= self.population.chunk_rollouts:
                return

    def _advance(self, points: NDArray[np.int32], rollouts: NDArray[np.int32]) -> None:
        """Trains one chunk, and adds the sums of each of its segments to their curve point."""
        started, total = time.perf_counter(), int(rollouts.sum())
        shared = np.pad(rollouts, (0, CHUNK_SEGMENTS - len(rollouts))), self._data
        self._state, sums, invalid = self._programs.advance(shared, *self._points, self._state)
        values, invalid = self._fetch((sums.values, invalid))
        for index, point in enumerate(points):
            self._sums.values[:, point] += values[:, index]
        self._segments, self.unsaved = self._segments + len(rollouts), True
        if self.population.check_observations and invalid.found.any():
            self._report_invalid(invalid)

        metric = "reward" if self.population.env.step_limit is None else "return"
        metric = metric if self._data is None else sums.names[0]
        latest = sums.replace(values=values[:, len(points) - 1])
        latest = sums.replace(values=latest.values[np.isfinite(latest[metric])].sum(axis=0))
        steps = total * self._plan.rollout_steps * len(self.members)
        self._timer.report(steps, metric, float(latest.mean(metric)))
        self.population.chunk_rollouts = total * CHUNK_SECONDS / (time.perf_counter() - started)

    def _report_invalid(self, invalid: InvalidObservation) -> None:
        diverged, envs = self._fetch((self._state.diverged, self._points[0]))
        fatal = np.asarray(invalid.is_fatal(diverged, self._sums["reward"].sum(axis=1)))
        row = np.argmax(fatal if fatal.any() else invalid.found)
        first, env = jax.tree.map(lambda x: x[row], (invalid, envs))
        if fatal.any():
            raise first.error(env)
        if not self._warned:
            logger.warning("A member has diverged, and %s", first.describe(env))
            self._warned = True

    def _evaluate(self, point: int) -> Policy:
        """Records an evaluation at a point of the curves, and returns the policies."""
        policies, outputs = self._run_evaluation(0)
        record = functools.partial(self._record, point)
        if self._exact:
            self._backlog.add(functools.partial(self._exact, self._fetch(outputs)), record)
        else:
            record(self._mean_scores(outputs))
        if point == self._plan.curve_points - 1:
            self._backlog.finish()
        return policies

    def _record(self, point: int, results: dict[str, Any]) -> None:
        for name, values in results.items():
            if name not in self._evaluations:
                self._evaluations[name] = np.full(self._sums.values.shape[:2], np.nan)
            self._evaluations[name][:, point] = values

    def _mean_scores(self, first_round: Any) -> dict[str, Any]:
        """Runs each further round of episodes as a call of its own, so that signals are heard."""
        episodes, totals = self.population.evaluation.episodes, dict.fromkeys(first_round, 0.0)
        for index in range(rounds_for(episodes)):
            scores = self._fetch(self._run_evaluation(index)[1] if index else first_round)
            for name, x in scores.items():
                totals[name] += x[:, : episodes - index * x.shape[1]].sum(axis=1, dtype=float)
        return {name: total / episodes for name, total in totals.items()}

    def _run_evaluation(self, index: int) -> Any:
        shared = np.float32(self.population.evaluation.gamma), np.int32(index)
        return self._programs.evaluate(shared, *self._points, self._state)

    def _trained(self, policies: Policy) -> Trained:
        diverged = self._fetch(self._state.diverged)
        results = {name: values[:, -1] for name, values in self._evaluations.items()}
        if self._data is None:
            results["training_reward"] = self._sums["reward"].sum(axis=1) / self._plan.steps
        scores = np.array([results[name] for name in get_args(Score) if name in results])
        diverged |= ~np.isfinite(scores).all(axis=0)
        results = {name: np.where(diverged, np.nan, values) for name, values in results.items()}
        points, seeds = self.population.identify(self.members)
        return Trained(points, seeds, policies, results, self.curves(), diverged)

    def _restore(self, restore: Callable[[Snapshot], Snapshot]) -> Member:
        def place(like: Any, stored: Any) -> Any:
            leaf = stored[np.arange(self._layout.size) % len(stored)]
            leaf = jax.random.wrap_key_data(leaf, impl="threefry2x32") if _is_key(like) else leaf
            return jax.device_put(leaf, self._layout.sharding)

        like = self._programs.init.out_info
        shapes = jax.eval_shape(_without_keys, like)
        single = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), shapes)
        members, sums, evaluations, self._segments = restore(Snapshot(single, self._sums, {}, 0))
        self._sums.values[...] = sums.values
        self._evaluations = {name: np.array(values) for name, values in evaluations.items()}
        done = sum(x for _, x in itertools.islice(self._plan.segments(), self._segments))
        self._timer.restored_steps += done * self._plan.rollout_steps * len(self.members)
        return jax.tree.map(place, like, members)

    def _fetch(self, tree: Any) -> Any:
        """Copies the rows of the real members to the host."""
        return jax.tree.map(lambda x: x[: len(self.members)].copy(), jax.device_get(tree))


def _without_keys(tree: Any) -> Any:
    return jax.tree.map(lambda x: jax.random.key_data(x) if _is_key(x) else x, tree)


def _is_key(leaf: Any) -> bool:
    return bool(jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key))
