"""Training cohorts as tasks on a Ray cluster. Nothing is shared with a worker but its arguments."""

import atexit
import contextlib
import functools
import json
import logging
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxrl import engine
from jaxrl.config import user_code
from jaxrl.config.experiment import Experiment
from jaxrl.config.recording import Recording, located
from jaxrl.config.request import Request
from jaxrl.core import InputError
from jaxrl.core.errors import RunError
from jaxrl.core.extras import require
from jaxrl.runs.batches import Batch, batches
from jaxrl.runs.keeper import Keeper, seconds_between_checkpoints
from jaxrl.runs.outline import Outline
from jaxrl.runs.results import Arrays, Stage
from jaxrl.runs.stages import Trainer
from jaxrl.runs.store import migrations
from jaxrl.runs.store.directory import versions

RETRIES = 10  # of a task whose worker or node died
TASKS_FOR_A_WORKER = 4  # at least, if there are the members; and at most, queued at one time


@contextlib.contextmanager
def joined(address: str, experiment: Experiment) -> Iterator[None]:
    """Joins a running cluster, and never starts one."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if address != "auto" and not (host and port.isdecimal()):
        raise InputError(
            f"{address!r} is not the address of a Ray cluster. Give HOST:PORT or auto."
        )
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    _job(experiment)  # to refuse early what cannot be sent
    ray = require("ray")
    if ray.is_initialized():  # the script has joined one itself
        yield
        return
    # Otherwise Ray would look for a route to the outside, to learn its own address.
    local: dict[str, Any] = {"_node_ip_address": host} if host.startswith("127.") else {}
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **local)
    except ConnectionError:
        raise InputError(
            f"No Ray cluster answers at {address}. Start one with `ray start`."
        ) from None
    try:
        yield
    finally:
        ray.shutdown()


def cluster_trainer(experiment: Experiment, keeper: Keeper) -> Trainer:
    """Each task has one accelerator if the cluster has any, and otherwise one core."""
    import ray

    resources = ray.cluster_resources()
    kind = next((kind for kind in ("GPU", "TPU") if resources.get(kind)), "CPU")
    workers = max(1, int(resources.get(kind, 0)))
    needs: Any = {"GPU": {"num_gpus": 1}, "TPU": {"resources": {"TPU": 1}}, "CPU": {}}[kind]
    remote = ray.remote(num_cpus=1, max_retries=RETRIES, **needs)
    describe, train_members = remote(_describe), remote(_train)
    job = ray.put(_job(experiment))

    def wait(tasks: list[Any]) -> tuple[Any, Any]:
        while not (done := ray.wait(tasks, timeout=0.5)[0]):
            keeper.stop_if_told()
        try:
            return done[0], ray.get(done[0])
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", error)
            problem = InputError if isinstance(cause, InputError) else RunError
            raise problem(f"On a worker: {cause}") from error

    def pieces(stage: list[Batch]) -> Iterator[tuple[Batch, range]]:
        share = -(-sum(batch.population.size for batch in stage) // (TASKS_FOR_A_WORKER * workers))
        for batch in stage:
            if batch.unfinished(keeper.results).any():
                _, (device, cohort) = wait(
                    [describe.remote(job, batch.stage, batch.points[0], share)]
                )
                keeper.note(device=device, devices=workers)
                yield from ((batch, members) for members in keeper.cohorts(batch, cohort))

    def submit(batch: Batch, members: range, snapshot: Arrays | None) -> Any:
        points = np.unique(batch.identify(members)[0]).tolist()
        first = members.start % len(batch.population.seeds)
        own = range(first, first + len(members))
        return train_members.remote(job, batch.stage, points, own, snapshot, keeper.asked_seconds)

    def train(stage: list[Batch]) -> None:
        waiting, running = list(pieces(stage))[::-1], dict[Any, tuple[Batch, range]]()
        with keeper.meter.phase("train"):
            while waiting or running:
                while waiting and len(running) < TASKS_FOR_A_WORKER * workers:
                    cohort = waiting.pop()
                    running[submit(*cohort, keeper.snapshot(*cohort))] = cohort
                task, (arrays, curves) = wait(list(running))
                batch, members = cohort = running.pop(task)
                if curves is None:
                    keeper.add(batch, members, {name: np.array(x) for name, x in arrays.items()})
                    steps = len(members) * batch.population.plan.budget.steps
                    keeper.meter.report(steps, "", np.nan)
                else:
                    running[submit(batch, members, arrays)] = cohort
                    keeper.checkpoint(batch, members, arrays, curves)
                keeper.stop_if_told()

    return train


class _PausedError(Exception):
    """Its arguments are a cohort's snapshot and its curves."""


class _UntilCheckpoint(engine.Pauses):
    """Ends a task when a checkpoint is due. What it took to start is that checkpoint's cost."""

    def __init__(self, asked_seconds: float | None) -> None:
        self._asked, self._started = asked_seconds, time.monotonic()
        self._due: float | None = None

    def between_chunks(self, cohort: engine.Cohort) -> None:
        now = time.monotonic()
        if self._due is None:
            self._due = now + seconds_between_checkpoints(self._asked, now - self._started)
        elif now >= self._due:
            raise _PausedError(migrations.encode_snapshot(cohort.snapshot()), cohort.curves())


def _job(experiment: Experiment) -> Any:
    recording = Recording(experiment)
    files = recording.files | user_code.modules(experiment)
    return json.dumps(recording.document), tuple(files.items()), versions()["jaxrl"]


def _describe(job: Any, stage: Stage, point: int, members: int) -> tuple[str, int]:
    """The worker's device, and how many of these members it should train at once."""
    (batch,) = batches(*_replayed(job), stage, [point])
    needs = batch.population.state_bytes, batch.population.working_bytes
    return jax.local_devices()[0].device_kind, engine.Layout.choose(members, *needs, devices=1).size


def _train(
    job: Any,
    stage: Stage,
    points: list[int],
    members: range,
    snapshot: Arrays | None,
    checkpoint_seconds: float | None,
) -> tuple[Arrays, Arrays | None]:
    """The finished members and None, or else their snapshot and their curves so far."""
    (batch,) = batches(*_replayed(job), stage, points)
    batch.population.layout = engine.Layout(tuple(jax.local_devices()[:1]), len(members))
    pauses = _UntilCheckpoint(checkpoint_seconds)
    restore = functools.partial(migrations.decode_snapshot, snapshot) if snapshot else None
    try:
        trained = batch.population.train(members, engine.Meter(), pauses, restore)
    except _PausedError as paused:
        return paused.args
    return batch.flatten(members, trained), None


@functools.lru_cache(maxsize=1)
def _replayed(job: Any) -> tuple[Experiment, Outline]:
    document, files, version = job
    if version != versions()["jaxrl"]:
        raise InputError(f"jaxrl is {versions()['jaxrl']} here, not {version}. Install the same.")
    folder = tempfile.mkdtemp(prefix="jaxrl-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for name, content in files:
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content)
    sys.path.insert(0, folder)
    experiment = Experiment(Request(**located(json.loads(document), Path(folder))))
    return experiment, Outline.of(experiment)
