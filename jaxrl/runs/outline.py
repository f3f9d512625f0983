"""A run's plan in plain values, so that reading its results needs none of the user's code."""

import collections
import dataclasses
import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxrl import engine
from jaxrl.config.experiment import Experiment
from jaxrl.core import Env
from jaxrl.runs import verdict
from jaxrl.runs.results import Results, Stage, under

FEWEST_FRESH_SEEDS = 16
_DIRECTIONS = {"longer": 1, "shorter": -1, None: 0}


@dataclasses.dataclass(frozen=True)
class Outline:
    """The lists have an entry for each point."""

    unit: str  # "steps" or "iterations"
    rank_by: str
    direction: int  # 1 if a higher score is better and -1 if a lower; 0 if nothing competes by it
    gamma: float
    seeds: int
    confirm_points: int
    confirm_seeds: int
    values: list[dict[str, Any]]
    plans: list[engine.Plan]
    groups: list[int]  # the first point with the same environment: those compete
    thresholds: list[float | None]  # the scores that count as solved

    @classmethod
    def of(cls, experiment: Experiment) -> "Outline":
        settings, evaluation, points = experiment.settings, experiment.evaluation, experiment.points
        first: dict[Env, int] = {}
        return cls(
            experiment.unit,
            str(evaluation.rank_by),
            _DIRECTIONS[evaluation.better] if evaluation.rank_by == "episode_length" else 1,
            float(evaluation.gamma or 0),
            settings.seeds,
            settings.confirm_points,
            settings.confirm_seeds or max(settings.seeds, FEWEST_FRESH_SEEDS),
            values=[plain(point.values) for point in points],
            plans=[point.plan for point in points],
            groups=[first.setdefault(point.env, index) for index, point in enumerate(points)],
            thresholds=[
                point.env.solved_at if point.env.default_score == evaluation.rank_by else None
                for point in points
            ],
        )

    def plan(self, point: int) -> engine.Plan:
        return self.plans[point]

    @functools.cached_property
    def contests(self) -> list[list[int]]:
        """The groups of two or more points."""
        groups = collections.defaultdict(list)
        for point, group in enumerate(self.groups):
            groups[group].append(point)
        return [points for points in groups.values() if len(points) > 1]

    def scores(self, results: Results, stage: Stage, point: int) -> NDArray[np.float64]:
        """Of the members that have finished."""
        return results.of(stage, point).get(f"result/{self.rank_by}", np.empty(0))

    def merits(self, results: Results, stage: Stage, point: int) -> NDArray[np.float64]:
        """The scores, with the sign that makes a higher one better."""
        return (self.direction or 1) * self.scores(results, stage, point)

    def describes(self, results: Results, summarised: list[dict[str, Any]]) -> bool:
        """Whether these are all of its members, and have the scores of any summary's points."""
        for point in range(len(self.plans)):
            arrays = results.of("sweep", point)
            scores = self.scores(results, "sweep", point)
            shapes = {x.shape for x in under("curve", arrays).values()}
            if len(scores) != self.seeds or shapes != {(self.seeds, self.plan(point).curve_points)}:
                return False
            if point < len(summarised) and plain(scores) != summarised[point]["scores"]:
                return False
        return not results.of("sweep", len(self.plans))

    def leaders(self, results: Results, contest: list[int]) -> list[int]:
        """The points to confirm, once the sweep has finished; none if every member diverged."""
        scores = {point: self.merits(results, "sweep", point) for point in contest}
        if all(np.isnan(each).all() for each in scores.values()):
            return []
        return verdict.ranking(scores)[: self.confirm_points]


def plain(value: Any) -> Any:
    """A value as JSON has it: lists and Python numbers, with None for those that are not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int | str | None) else str(value)  # such as a map
