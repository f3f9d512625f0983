"""The result of `train`, `fit`, `resume` and `load`."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl import engine
from jaxrl.config.experiment import Experiment
from jaxrl.core import Env, InputError, Policy
from jaxrl.interop.gymnasium_evaluation import evaluate_in_gymnasium
from jaxrl.runs import statistics
from jaxrl.runs.results import Arrays, Results, Stage, select_group
from jaxrl.runs.spec import RunSpec, to_json
from jaxrl.runs.store import migrations
from jaxrl.runs.summary import summarize

_STAGES: tuple[Stage, Stage] = "sweep", "confirm"


class TrainedMember(NamedTuple):
    """One trained member of a run.

    Attributes:
        point: The index of its point.
        seed: The index of its seed.
        score: Its score.
        env: Its environment. If that draws a problem for each member, it is fixed to this one's.
        policy: Its final greedy policy.
    """

    point: int
    seed: int
    score: float
    env: Env
    policy: Policy


@dataclasses.dataclass(frozen=True, repr=False)
class Run:
    """A trained population. Its lists have one entry for each point, in the sweep's order.

    In an unfinished run, they hold the members that have finished.

    Attributes:
        spec: The run's points and how they are scored, in plain values.
        members: The stored arrays of the finished members.
        costs: The device, the seconds of each phase and the number of compilations.
        finished: Whether every member has been trained.
        directory: The run directory, or None if the run lives in memory.
    """

    spec: RunSpec
    members: Results
    costs: dict[str, Any]
    finished: bool
    directory: Path | None
    _experiment: Callable[[], Experiment]

    @functools.cached_property
    def experiment(self) -> Experiment:
        """The environment and the agent of each point. This imports a user's own classes."""
        return self._experiment()

    @functools.cached_property
    def summary(self) -> dict[str, Any]:
        """The scores and their statistics as plain JSON values, the same as in summary.json."""
        return dict(summarize(self.spec, self.members, self.costs, self.finished))

    @functools.cached_property
    def results(self) -> list[Arrays]:
        """Every kind of score, gap and error by name, as `[seeds]`."""
        return [
            select_group("result", self.members.of("sweep", point)) for point in self.spec.points
        ]

    @functools.cached_property
    def curves(self) -> list[Arrays]:
        """Each curve by name as `[seeds, curve_points]`, and `steps` as `[curve_points]`.

        After `fit` the latter is `iterations`.
        """
        return [
            {self.spec.unit: self.spec.plans[point].curve_steps}
            | select_group("curve", self.members.of("sweep", point))
            for point in self.spec.points
        ]

    @functools.cached_property
    def policies(self) -> list[Policy]:
        """The final policies, with the seeds stacked on a leading axis for `vmap`."""
        return [self._stacked_policies(point) for point in self.spec.points]

    def policy(self, point: int | None = None, seed: int | None = None) -> Policy:
        """Returns the final greedy policy of one member.

        Args:
            point: The index of the point. By default it is the best point.
            seed: The index of the seed. By default it is the first that did not diverge. The fresh
                seeds of a point that was confirmed follow those of the sweep.

        Returns:
            The policy, which is called as `policy(observation, mask, key)`.

        Raises:
            InputError: If there is no such finished member, or no single best point.
        """
        point = self._resolve_point(point)[0] if point is None else point
        seed = self._scored_seed(point, None)[0] if seed is None else seed
        stage: Stage = "sweep" if seed < self.spec.seeds else "confirm"
        rows = np.flatnonzero(self.members.of(stage, point).get("seed", np.empty(0)) == seed)
        if not len(rows):
            raise InputError(f"This run has no finished member with point {point} and seed {seed}.")
        return jax.tree.map(lambda x: jnp.asarray(x[rows[0]]), self._stacked_policies(point, stage))

    def _stacked_policies(self, point: int, stage: Stage = "sweep") -> Policy:
        if not (arrays := self.members.of(stage, point)):
            raise InputError(f"Point {point} has no finished member.")
        _, env, agent, plan = self.experiment.points[point]
        _, like = engine.shapes_of(plan.budget, engine.signature((env, agent)))
        return migrations.decode_policies(arrays, like)

    def evaluate(
        self, point: int | None = None, episodes: int | None = None, gymnasium: str | None = None
    ) -> dict[str, Any]:
        """Evaluates the policies of one point again, on its fresh seeds if it has any.

        If the environment has a model and neither `episodes` nor `gymnasium` is given, the result
        has the exact scores.

        Args:
            point: The index of the point. By default it is the best point.
            episodes: The number of episodes for each member. By default it is the run's own.
            gymnasium: The ID of a Gymnasium environment to run the episodes in.

        Returns:
            The `scores` by seed, their `mean` and its 95% `interval`, with the `point`, its
                `stage` and `values`, and the score's name in `rank_by`. All are plain JSON values.

        Raises:
            InputError: If there is no such point or no single best one, or if the episodes cannot
                be run as asked.
        """
        if episodes is not None:
            engine.Evaluation(episodes=episodes)
        point, stage = self._resolve_point(point)
        arrays, rank_by = self.members.of(stage, point), self.spec.rank_by
        scores = self.spec.scores(self.members, stage, point)
        if rank_by == "training_reward" and (episodes or gymnasium):
            raise InputError("This run's score is the reward of training, so it has no episodes.")
        exact = "result/optimality_gap" in arrays and not (episodes or gymnasium)
        if not exact and rank_by != "training_reward":
            elsewhere = gymnasium and functools.partial(evaluate_in_gymnasium, gymnasium)
            means = (elsewhere or engine.evaluate_members)(
                self.experiment.points[point].env,
                self._stacked_policies(point, stage),
                np.uint32(self.experiment.settings.seed),
                arrays["seed"],
                episodes or self.experiment.evaluation.episodes,
                self.spec.gamma,
            )
            scores = np.where(arrays["diverged"], np.nan, np.asarray(means[rank_by], float))
        figures = {
            "scores": scores,
            "mean": statistics.finite_mean(scores),
            "interval": statistics.t_interval(scores[~np.isnan(scores)]),
        }
        described = {"point": point, "stage": stage, "values": self.spec.values[point]}
        return dict(to_json(figures | described | {"rank_by": rank_by}))

    def member(self, point: int | None = None, seed: int | None = None) -> TrainedMember:
        """Returns one member's policy with its score and its environment.

        Args:
            point: The index of the point. By default it is the best point.
            seed: The index of the seed. By default it is the first that did not diverge.

        Returns:
            A named tuple of `point`, `seed`, `score`, `env` and `policy`.

        Raises:
            InputError: If the member does not exist or has diverged, or there is no single best
                point.
        """
        point, _ = self._resolve_point(point)
        seed, score = self._scored_seed(point, seed)
        streams = engine.Streams.of(engine.member_key(self.experiment.settings.seed, seed))
        env = self.experiment.points[point].env.fixed(streams.problem)
        return TrainedMember(point, seed, score, env, self.policy(point, seed))

    def _scored_seed(self, point: int, seed: int | None) -> tuple[int, float]:
        scores = np.concatenate([self.spec.scores(self.members, x, point) for x in _STAGES])
        seeds = np.concatenate([self.members.of(x, point).get("seed", []) for x in _STAGES])
        scored = {int(x): float(y) for x, y in zip(seeds, scores, strict=True) if not np.isnan(y)}
        if (seed := min(scored, default=0) if seed is None else seed) not in scored:
            raise InputError(f"Seed {seed} of point {point} has diverged, or does not exist.")
        return seed, scored[seed]

    def _resolve_point(self, point: int | None) -> tuple[int, Stage]:
        count, best = len(self.spec.points), self.summary["best"]
        if point is None and count > 1:
            if not best or len(set(self.spec.groups)) > 1:
                reason = "has no single best point" if self.finished else "has not finished"
                raise InputError(f"This run {reason}. Name a point from 0 to {count - 1}.")
            point = best[0]["point"]
        if (point := point or 0) not in self.spec.points:
            raise InputError(f"There is no point {point}. They go from 0 to {count - 1}.")
        if not self.members.of("sweep", point):
            raise InputError(f"Point {point} has no finished member. Resume the run first.")
        return point, "confirm" if self.members.of("confirm", point) else "sweep"

    def __repr__(self) -> str:
        state = "" if self.finished else ", unfinished"
        return f"Run({len(self.spec.points)} points x {self.spec.seeds} seeds{state})"
