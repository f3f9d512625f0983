"""Grouping the points of a stage by compiled program."""

import collections
import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxrl import engine
from jaxrl.agents import Random
from jaxrl.config.experiment import Experiment, Point
from jaxrl.core import InputError
from jaxrl.runs.outline import Outline
from jaxrl.runs.results import Arrays, Results, Stage
from jaxrl.runs.store import migrations

BASELINE_STEPS = 1000  # at most, where the score is the reward of training


@dataclasses.dataclass(frozen=True)
class Batch:
    """The members of one stage that share a program. They go by point, then seed."""

    stage: Stage
    number: int
    points: list[int]
    population: engine.Population

    @property
    def name(self) -> str:
        return f"{self.stage}-{self.number}"

    def identify(self, members: range) -> tuple[NDArray[Any], NDArray[Any]]:
        """The point and the seed index of each."""
        positions, seeds = self.population.identify(np.array(members))
        return np.array(self.points)[positions], seeds

    def flatten(self, members: range, trained: engine.Trained) -> Arrays:
        return migrations.encode_members(trained, *self.identify(members))

    def unfinished(self, results: Results) -> NDArray[np.bool_]:
        points, seeds = self.identify(range(self.population.size))
        done = results.batches.get(self.name, {"point": np.empty(0, int), "seed": np.empty(0, int)})
        return ~np.isin(points * 2**32 + seeds, done["point"] * 2**32 + done["seed"])


def batches(
    experiment: Experiment, outline: Outline, stage: Stage, chosen: list[int]
) -> list[Batch]:
    points = {index: experiment.points[index] for index in sorted(chosen)}
    seeds, data, settings = range(outline.seeds), experiment.data, experiment.settings
    if stage == "confirm":
        seeds = range(outline.seeds, outline.seeds + outline.confirm_seeds)
    if stage == "baseline":
        points, data = {index: _at_random(x, outline.rank_by) for index, x in points.items()}, None
    groups = collections.defaultdict(list)
    for index, point in points.items():
        groups[point.plan, engine.signature((point.env, point.agent))].append(index)
    made: list[Batch] = []
    for (plan, _), group in groups.items():
        pairs = [(points[index].env, points[index].agent) for index in group]
        population = engine.Population(
            pairs,
            plan,
            settings.seed,
            seeds,
            experiment.evaluation,
            data,
            settings.check_observations,
        )
        made.append(Batch(stage, len(made), group, population))
    return made


def baseline_points(experiment: Experiment, outline: Outline) -> list[int]:
    """A point for each environment that can be played at random."""
    points = []
    if experiment.evaluation.baseline and any(x.agent != Random() for x in experiment.points):
        for point in dict.fromkeys(outline.groups):
            try:
                Random().check_env(experiment.points[point].env)
            except InputError:
                continue
            points.append(point)
    return points


def spans(flags: NDArray[np.bool_], size: int) -> list[range]:
    """The runs of true flags, cut into pieces of at most `size`."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()
    return [
        range(x, min(x + size, stop)) for start, stop in edges for x in range(start, stop, size)
    ]


def _at_random(point: Point, rank_by: str) -> Point:
    steps = min(point.plan.budget.steps, BASELINE_STEPS) if rank_by == "training_reward" else 1
    return point._replace(agent=Random(), plan=engine.Plan(steps, 1, 1, 1))
