"""What a run consists of, in plain values, so that reading it needs none of the user's code."""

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
from jaxrl.runs import comparison
from jaxrl.runs.results import Results, Stage, select_group

FEWEST_FRESH_SEEDS = 16
_DIRECTIONS = {"longer": 1, "shorter": -1, None: 0}


@dataclasses.dataclass(frozen=True)
class RunSpec:
    """The points of a run and how they are scored. The lists have an entry for each point.

    Attributes:
        unit: What the curves count: `"steps"`, or `"iterations"` after `fit`.
        rank_by: The name of the score.
        direction: 1 if a higher score is better, -1 if a lower one is, and 0 if that is not known.
        gamma: The discount factor of the evaluation.
        seeds: The number of members of each point.
        confirm_points: The number of leaders that train again on fresh seeds.
        confirm_seeds: The number of those fresh seeds.
        values: The swept values by key.
        plans: How long the members train.
        groups: The first point with the same environment. Only such points are compared.
        thresholds: The score that counts as solved, if there is one.
    """

    unit: str
    rank_by: str
    direction: int
    gamma: float
    seeds: int
    confirm_points: int
    confirm_seeds: int
    values: list[dict[str, Any]]
    plans: list[engine.Plan]
    groups: list[int]
    thresholds: list[float | None]

    @classmethod
    def of(cls, experiment: Experiment) -> "RunSpec":
        """Describes an experiment."""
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
            values=[to_json(point.values) for point in points],
            plans=[point.plan for point in points],
            groups=[first.setdefault(point.env, index) for index, point in enumerate(points)],
            thresholds=[
                point.env.solved_at if point.env.default_score == evaluation.rank_by else None
                for point in points
            ],
        )

    @property
    def points(self) -> range:
        """The indices of the points."""
        return range(len(self.plans))

    @functools.cached_property
    def rivals(self) -> list[list[int]]:
        """The groups of two or more points that share an environment, and so are compared."""
        groups = collections.defaultdict(list)
        for point, group in enumerate(self.groups):
            groups[group].append(point)
        return [points for points in groups.values() if len(points) > 1]

    def scores(self, results: Results, stage: Stage, point: int) -> NDArray[np.float64]:
        """Returns the scores of a point's finished members."""
        return results.of(stage, point).get(f"result/{self.rank_by}", np.empty(0))

    def signed_scores(self, results: Results, stage: Stage, point: int) -> NDArray[np.float64]:
        """Returns the scores with the sign that makes a higher one better."""
        return (self.direction or 1) * self.scores(results, stage, point)

    def describes(self, results: Results, summarized: list[dict[str, Any]]) -> bool:
        """Returns whether `results` has exactly this run's members, with the summarized scores."""
        for point in self.points:
            arrays = results.of("sweep", point)
            scores = self.scores(results, "sweep", point)
            shapes = {x.shape for x in select_group("curve", arrays).values()}
            if len(scores) != self.seeds or shapes != {
                (self.seeds, self.plans[point].curve_points)
            }:
                return False
            if point < len(summarized) and to_json(scores) != summarized[point]["scores"]:
                return False
        return not results.of("sweep", len(self.plans))

    def leaders(self, results: Results, rivals: list[int]) -> list[int]:
        """Returns the best of some points, to confirm; there are none if every member diverged."""
        scores = {point: self.signed_scores(results, "sweep", point) for point in rivals}
        if all(np.isnan(each).all() for each in scores.values()):
            return []
        return comparison.rank(scores)[: self.confirm_points]


def to_json(value: Any) -> Any:
    """Converts a value to lists and Python numbers, with None for a number that is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: to_json(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(entry) for entry in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int | str | None) else str(value)  # A map becomes text.
