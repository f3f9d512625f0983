"""The course of a run: the sweep, the baseline, and the leaders again on fresh seeds."""

import functools
from collections.abc import Callable
from typing import Any

from jaxrl.runs import batches as batching
from jaxrl.runs.batches import Batch, batches, spans
from jaxrl.runs.experiment import Experiment
from jaxrl.runs.keeper import Keeper
from jaxrl.runs.outline import Outline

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
    """Trains here, cohort by cohort, beginning with the one that has a checkpoint."""
    saved = keeper.directory.checkpoints.latest() if keeper.directory else None

    def train_cohort(batch: Batch, members: range, state: Any = None) -> None:
        keeper.stop_if_told()
        pause = functools.partial(keeper.pause, batch, members)
        trained = batch.population.train(members, keeper.meter, pause, state)
        keeper.note(devices=max(keeper.costs["devices"], len(batch.population.layout.devices)))
        keeper.add(batch, members, batch.flatten(members, trained))
        if keeper.directory and saved is None:  # or a later batch has yet to use it
            keeper.directory.checkpoints.clear()

    def train(stage: list[Batch]) -> None:
        nonlocal saved
        for batch in stage:
            if saved and saved.batch == batch.name:
                checkpoint, saved = saved, None
                if batch.unfinished(keeper.results)[checkpoint.members].all():
                    train_cohort(batch, checkpoint.members, checkpoint.state)
                del checkpoint  # or its state would stay in memory beside the next cohort's
            for members in spans(batch.unfinished(keeper.results), batch.population.layout.size):
                train_cohort(batch, members)

    return train
