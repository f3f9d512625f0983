"""Training cohorts as tasks on a Ray cluster. Nothing is shared with a worker but its arguments."""

import atexit
import contextlib
import dataclasses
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
from jaxrl.backend import Layout
from jaxrl.config import user_code
from jaxrl.config.experiment import Experiment
from jaxrl.config.request import Request
from jaxrl.config.serialization import SerializedExperiment, resolve_files
from jaxrl.core.errors import InputError, RunError
from jaxrl.core.extras import require
from jaxrl.runs.results import Arrays, stage_of
from jaxrl.runs.signals import StopRequest
from jaxrl.runs.spec import RunSpec
from jaxrl.runs.stages import populations
from jaxrl.runs.store import checkpoints, migrations
from jaxrl.runs.store.directory import versions

RETRIES = 10  # A task is run again this often if its worker or its node dies.
TASKS_PER_WORKER = 4


class Cluster:
    """The workers of a cluster. Each has one accelerator if there are any, and otherwise one core.

    Attributes:
        count: The number of workers.
        capacity: The most tasks to queue at one time, and the fewest to split a stage into.
    """

    def __init__(self, job: Any, stop: StopRequest) -> None:
        self._ray = ray = require("ray")
        resources = ray.cluster_resources()
        kind = next((kind for kind in ("GPU", "TPU") if resources.get(kind)), "CPU")
        self.count = max(1, int(resources.get(kind, 0)))
        self.capacity = TASKS_PER_WORKER * self.count
        needs: Any = {"GPU": {"num_gpus": 1}, "TPU": {"resources": {"TPU": 1}}, "CPU": {}}[kind]
        remote = ray.remote(num_cpus=1, max_retries=RETRIES, **needs)
        self._cohort_size, self._train = remote(_cohort_size), remote(_train)
        self._job, self._stop = ray.put(job), stop

    def cohort_size(self, population: engine.Population, members: int) -> tuple[str, int]:
        """Asks a worker for its kind of device, and how many of `members` it trains at once."""
        task = self._cohort_size.remote(self._job, population.name, min(population.points), members)
        return self.wait([task])[1]

    def submit(self, population: engine.Population, members: range, state: Arrays | None) -> Any:
        """Starts a task that trains a cohort, from a checkpoint's `state` if it has one.

        Its result is the finished members and None, or else the next checkpoint's state and curves.
        """
        points = np.unique(population.identify(members)[0]).tolist()
        first = members.start % len(population.seeds)
        own = range(first, first + len(members))
        return self._train.remote(self._job, population.name, points, own, state)

    def wait(self, tasks: list[Any]) -> tuple[Any, Any]:
        """Returns the first of these tasks to finish, and its result."""
        while not (done := self._ray.wait(tasks, timeout=0.5)[0]):
            self._stop.check()
        try:
            return done[0], self._ray.get(done[0])
        except self._ray.exceptions.RayError as error:
            cause = getattr(error, "cause", error)
            problem = InputError if isinstance(cause, InputError) else RunError
            raise problem(f"On a worker: {cause}") from error


@contextlib.contextmanager
def connect(address: str, experiment: Experiment, stop: StopRequest) -> Iterator[Cluster]:
    """Joins a running cluster, and sends it the experiment. It never starts a cluster."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if address != "auto" and not (host and port.isdecimal()):
        raise InputError(
            f"{address!r} is not the address of a Ray cluster. Give HOST:PORT or auto."
        )
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    serialized = SerializedExperiment(experiment)
    files = serialized.files | user_code.modules(experiment)
    job = json.dumps(serialized.document), tuple(files.items()), versions()["jaxrl"]
    ray = require("ray")
    with contextlib.ExitStack() as stack:
        if not ray.is_initialized():  # The script may have joined a cluster itself.
            # Without this, Ray would look for a route to the outside to learn its own address.
            local = {"_node_ip_address": host} if host.startswith("127.") else {}
            try:
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **local)
            except ConnectionError:
                raise InputError(
                    f"No Ray cluster answers at {address}. Start one with `ray start`."
                ) from None
            stack.callback(ray.shutdown)
        yield Cluster(job, stop)


# All that follows runs on a worker.


class _DeadlineError(Exception):
    """Ends a task, since a checkpoint is due."""


@dataclasses.dataclass
class _Deadline(engine.Callbacks):
    due: float

    def before_chunk(self, cohort: engine.Cohort) -> None:
        if cohort.unsaved and time.monotonic() >= self.due:
            raise _DeadlineError


def _cohort_size(job: Any, name: str, point: int, members: int) -> tuple[str, int]:
    (population,) = populations(*_unpack(job), stage_of(name), [point])
    layout = Layout.choose(members, population.state_bytes, population.working_bytes, devices=1)
    return jax.local_devices()[0].device_kind, layout.size


def _train(job: Any, name: str, points: list[int], members: range, state: Arrays | None) -> Any:
    experiment, spec = _unpack(job)
    (population,) = populations(experiment, spec, stage_of(name), points)
    population.layout = Layout(tuple(jax.local_devices()[:1]), len(members))
    started, asked = time.monotonic(), experiment.settings.checkpoint_seconds
    cohort = engine.Cohort(population, members, engine.Timer(), migrations.snapshot_reader(state))
    # What a checkpoint costs here is the time that the next task takes to start.
    seconds = checkpoints.interval(asked, time.monotonic() - started)
    try:
        return migrations.encode_members(cohort.train(_Deadline(time.monotonic() + seconds))), None
    except _DeadlineError:
        return migrations.encode_snapshot(cohort.snapshot()), cohort.curves()


@functools.lru_cache(maxsize=1)
def _unpack(job: Any) -> tuple[Experiment, RunSpec]:
    document, files, version = job
    if version != versions()["jaxrl"]:
        raise InputError(f"jaxrl is {versions()['jaxrl']} here, not {version}. Install the same.")
    folder = tempfile.mkdtemp(prefix="jaxrl-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for name, content in files:
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content)
    sys.path.insert(0, folder)
    experiment = Experiment(Request(**resolve_files(json.loads(document), Path(folder))))
    return experiment, RunSpec.of(experiment)
