"""What `train`, `resume` and `load` give back."""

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
from jaxrl.engine.streams import Streams
from jaxrl.interop.playing import play_in_gymnasium
from jaxrl.runs import statistics
from jaxrl.runs.outline import Outline, plain
from jaxrl.runs.results import Arrays, Results, Stage, under
from jaxrl.runs.store import migrations
from jaxrl.runs.summary import summarise

_STAGES: tuple[Stage, Stage] = "sweep", "confirm"


class Chosen(NamedTuple):
    """One member, with the problem that it faced."""

    point: int
    seed: int
    score: float
    env: Env
    policy: Policy


@dataclasses.dataclass(frozen=True, repr=False)
class Run:
    """A trained population. Its lists have one entry for each point, in the sweep's order.

    Of an unfinished run, they hold the members that have finished.
    """

    outline: Outline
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
        """The results as plain JSON values; docs/runs.md describes them."""
        return dict(summarise(self.outline, self.members, self.costs, self.finished))

    @functools.cached_property
    def results(self) -> list[Arrays]:
        """Every kind of score, gap and error by name, as `[seeds]`."""
        return [under("result", self.members.of("sweep", point)) for point in self._points]

    @functools.cached_property
    def curves(self) -> list[Arrays]:
        """Each curve by name as `[seeds, curve_points]`, and `steps` as `[curve_points]`.

        After `fit` the latter is `iterations`.
        """
        return [
            {self.outline.unit: self.outline.plan(point).curve_steps}
            | under("curve", self.members.of("sweep", point))
            for point in self._points
        ]

    @functools.cached_property
    def policies(self) -> list[Policy]:
        """The final policies, with the seeds stacked on a leading axis for `vmap`."""
        return [self.stacked_policies(point) for point in self._points]

    def policy(self, point: int | None = None, seed: int | None = None) -> Policy:
        """The final policy of one member, by the index of its point and of its seed.

        By default it is that of the best point, and of its first seed that did not diverge. The
        fresh seeds of a point that was confirmed follow those of the sweep.
        """
        point = self._chosen(point)[0] if point is None else point
        seed = self._scored_seed(point, None)[0] if seed is None else seed
        stage: Stage = "sweep" if seed < self.outline.seeds else "confirm"
        rows = np.flatnonzero(self.members.of(stage, point).get("seed", np.empty(0)) == seed)
        if not len(rows):
            raise InputError(f"This run has no finished member with point {point} and seed {seed}.")
        return jax.tree.map(lambda x: jnp.asarray(x[rows[0]]), self.stacked_policies(point, stage))

    def stacked_policies(self, point: int, stage: Stage = "sweep") -> Policy:
        if not (arrays := self.members.of(stage, point)):
            raise InputError(f"Point {point} has no finished member.")
        _, env, agent, plan = self.experiment.points[point]
        return migrations.decode_policies(arrays, engine.policy_like(plan.budget, (env, agent)))

    def evaluate(
        self, point: int | None = None, episodes: int | None = None, gymnasium: str | None = None
    ) -> dict[str, Any]:
        """Grades a point's policies again: by default the best, on its fresh seeds if any.

        They play their episodes, here or in the Gymnasium environment of that ID. Only with a
        model, and with neither of the two arguments, the exact scores stand.
        """
        if episodes is not None:
            engine.Evaluation(episodes=episodes)
        point, stage = self._chosen(point)
        arrays, rank_by = self.members.of(stage, point), self.outline.rank_by
        scores = self.outline.scores(self.members, stage, point)
        if rank_by == "training_reward" and (episodes or gymnasium):
            raise InputError("This run's score is the reward of training, so it plays no episodes.")
        exact = "result/optimality_gap" in arrays and not (episodes or gymnasium)
        if not exact and rank_by != "training_reward":
            play = (
                functools.partial(play_in_gymnasium, gymnasium)
                if gymnasium
                else engine.play_members
            )
            played = play(
                self.experiment.points[point].env,
                self.stacked_policies(point, stage),
                np.uint32(self.experiment.settings.seed),
                arrays["seed"],
                episodes or self.experiment.evaluation.episodes,
                self.outline.gamma,
            )
            scores = np.where(arrays["diverged"], np.nan, np.asarray(played[rank_by], float))
        figures = {
            "scores": scores,
            "mean": statistics.finite_mean(scores),
            "interval": statistics.t_interval(scores[~np.isnan(scores)]),
        }
        described = {"point": point, "stage": stage, "values": self.outline.values[point]}
        return dict(plain(figures | described | {"rank_by": rank_by}))

    def member(self, point: int | None = None, seed: int | None = None) -> "Chosen":
        """One member: by default of the best point, and its first seed that did not diverge."""
        point, _ = self._chosen(point)
        seed, score = self._scored_seed(point, seed)
        env = self.experiment.points[point].env
        env = env.fixed(Streams.of(engine.member_key(self.experiment.settings.seed, seed)).problem)
        return Chosen(point, seed, score, env, self.policy(point, seed))

    def _scored_seed(self, point: int, seed: int | None) -> tuple[int, float]:
        scores = np.concatenate([self.outline.scores(self.members, x, point) for x in _STAGES])
        seeds = np.concatenate([self.members.of(x, point).get("seed", []) for x in _STAGES])
        scored = {int(x): float(y) for x, y in zip(seeds, scores, strict=True) if not np.isnan(y)}
        if (seed := min(scored, default=0) if seed is None else seed) not in scored:
            raise InputError(f"Seed {seed} of point {point} has diverged, or does not exist.")
        return seed, scored[seed]

    def _chosen(self, point: int | None) -> tuple[int, Stage]:
        count, best = len(self._points), self.summary["best"]
        if point is None and count > 1:
            if not best or len(set(self.outline.groups)) > 1:
                reason = "has no single best point" if self.finished else "has not finished"
                raise InputError(f"This run {reason}. Name a point from 0 to {count - 1}.")
            point = best[0]["point"]
        if (point := point or 0) not in self._points:
            raise InputError(f"There is no point {point}. They go from 0 to {count - 1}.")
        if not self.members.of("sweep", point):
            raise InputError(f"Point {point} has no finished member. Resume the run first.")
        return point, "confirm" if self.members.of("confirm", point) else "sweep"

    @property
    def _points(self) -> range:
        return range(len(self.outline.values))

    def __repr__(self) -> str:
        state = "" if self.finished else ", unfinished"
        return f"Run({len(self._points)} points x {self.outline.seeds} seeds{state})"
