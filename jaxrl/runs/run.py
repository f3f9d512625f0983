"""What `train`, `resume` and `load` give back."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl import engine
from jaxrl.core import InputError, Policy
from jaxrl.runs import statistics
from jaxrl.runs.experiment import Experiment
from jaxrl.runs.outline import Outline, plain
from jaxrl.runs.results import Arrays, Results, Stage, under
from jaxrl.runs.summary import summarise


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

    def policy(self, point: int = 0, seed: int = 0) -> Policy:
        """The final policy of one member, by the index of its point and of its seed.

        The fresh seeds of a point that was confirmed follow those of the sweep.
        """
        stage: Stage = "sweep" if seed < self.outline.seeds else "confirm"
        rows = np.flatnonzero(self.members.of(stage, point).get("seed", np.empty(0)) == seed)
        if not len(rows):
            raise InputError(f"This run has no finished member with point {point} and seed {seed}.")
        return jax.tree.map(lambda x: jnp.asarray(x[rows[0]]), self.stacked_policies(point, stage))

    def stacked_policies(self, point: int, stage: Stage = "sweep") -> Policy:
        if not (arrays := self.members.of(stage, point)):
            raise InputError(f"Point {point} has no finished member.")
        _, env, agent, plan = self.experiment.points[point]
        like = engine.policy_like(plan.budget, (env, agent))
        return jax.tree.map_with_path(
            lambda path, _: arrays[f"policy/{engine.leaf_name(path)}"], like
        )

    def evaluate(self, point: int | None = None, episodes: int | None = None) -> dict[str, Any]:
        """Grades a point's policies again: by default the best, on its fresh seeds if any.

        They play their episodes. Only with a model, and without `episodes`, the exact scores stand.
        """
        if episodes is not None:
            engine.Evaluation(episodes=episodes)
        point, stage = self._chosen(point)
        arrays, scores = (
            self.members.of(stage, point),
            self.outline.scores(self.members, stage, point),
        )
        if not arrays:
            raise InputError(f"Point {point} has no finished member. Resume the run first.")
        if self.outline.rank_by == "training_reward" and episodes:
            raise InputError("This run's score is the reward of training, so it plays no episodes.")
        exact = "result/optimality_gap" in arrays and not episodes
        if not exact and self.outline.rank_by != "training_reward":
            played = engine.play_members(
                self.experiment.points[point].env,
                self.stacked_policies(point, stage),
                np.uint32(self.experiment.settings.seed),
                arrays["seed"],
                episodes or self.experiment.evaluation.episodes,
                self.outline.gamma,
            )
            scores = np.where(arrays["diverged"], np.nan, np.float64(played[self.outline.rank_by]))
        finite = scores[~np.isnan(scores)]
        figures = {
            "mean": finite.mean() if len(finite) else None,
            "interval": statistics.t_interval(finite),
        }
        described = {
            "point": point,
            "stage": stage,
            "values": self.outline.values[point],
            "rank_by": self.outline.rank_by,
        }
        return dict(plain({"scores": scores} | figures | described))

    def _chosen(self, point: int | None) -> tuple[int, Stage]:
        count, best = len(self._points), self.summary["best"]
        if point is None and count > 1:
            if not best or len(set(self.outline.groups)) > 1:
                reason = "has no single best point" if self.finished else "has not finished"
                raise InputError(f"This run {reason}. Name a point from 0 to {count - 1}.")
            point = best[0]["point"]
        if (point := point or 0) not in self._points:
            raise InputError(f"There is no point {point}. They go from 0 to {count - 1}.")
        return point, "confirm" if self.members.of("confirm", point) else "sweep"

    @property
    def _points(self) -> range:
        return range(len(self.outline.values))

    def __repr__(self) -> str:
        state = "" if self.finished else ", unfinished"
        return f"Run({len(self._points)} points x {self.outline.seeds} seeds{state})"
