"""The course of a run: the sweep, the baseline, and the leaders again on fresh seeds."""

import functools
from collections.abc import Callable

from jaxrl.config.experiment import Experiment
from jaxrl.runs import batches as batching
from jaxrl.runs.batches import Batch, batches
from jaxrl.runs.keeper import Keeper, Saving
from jaxrl.runs.outline import Outline
from jaxrl.runs.store import migrations

# Trains the unfinished members of some batches, and hands them to the keeper.
Trainer = Callable[[list[Batch]], None]


def run_stages(
    experiment: Experiment, outline: Outline, sweep: list[Batch], keeper: Keeper, train: Trainer
) -> None:
    """Skips whatever the keeper has already."""
    meter, results = keeper.meter, keeper.results

    def counted(stage: list[Batch], name: str) -> None:
        steps = [batch.population.plan.budget.steps for batch in stage]
        left = [int(batch.unfinished(results).sum()) for batch in stage]
        total = sum(x * batch.population.size for x, batch in zip(steps, stage, strict=True))
        meter.begin(name, total, total - sum(x * y for x, y in zip(steps, left, strict=True)))
        train(stage)

    keeper.note(compilations=len(sweep))
    counted(sweep, "train")
    with meter.aside("evaluate"):
        train(
            batches(experiment, outline, "baseline", batching.baseline_points(experiment, outline))
        )

    leaders = [point for contest in outline.contests for point in outline.leaders(results, contest)]
    confirm = batches(experiment, outline, "confirm", leaders)
    swept = {point: batch.population for batch in sweep for point in batch.points}
    reused = sum(batch.population.share_program(swept[batch.points[0]]) for batch in confirm)
    keeper.note(compilations=len(sweep) + len(confirm) - reused)
    counted(confirm, "confirm")


def local_trainer(keeper: Keeper) -> Trainer:
    """Trains here, cohort by cohort."""

    def train(stage: list[Batch]) -> None:
        for batch in stage:
            population = batch.population
            for members in keeper.cohorts(batch, population.layout.size):
                keeper.stop_if_told()
                pauses = Saving(keeper, batch, members)
                stored = keeper.snapshot(batch, members)
                restore = functools.partial(migrations.decode_snapshot, stored) if stored else None
                trained = population.train(members, keeper.meter, pauses, restore)
                keeper.note(devices=max(keeper.costs["devices"], len(population.layout.devices)))
                keeper.add(batch, members, batch.flatten(members, trained))

    return train
