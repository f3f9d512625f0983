"""The runner, which takes an experiment through its stages and saves what it has done."""

import contextlib
import itertools
import logging
import os
import shlex
import time
from collections.abc import Iterator
from concurrent import futures
from pathlib import Path

import jax
import numpy as np

from jaxrl import engine
from jaxrl.config.experiment import Experiment
from jaxrl.config.serialization import SerializedExperiment
from jaxrl.core.errors import InputError, RunError
from jaxrl.engine import Cohort, Listener, Population
from jaxrl.runs import cluster, stages
from jaxrl.runs.estimate import Estimate
from jaxrl.runs.results import Arrays, Results
from jaxrl.runs.run import Run
from jaxrl.runs.signals import StopRequest
from jaxrl.runs.spec import RunSpec
from jaxrl.runs.store import checkpoints, migrations
from jaxrl.runs.store.directory import Directory
from jaxrl.runs.store.lock import locked
from jaxrl.runs.summary import initial_costs, no_better_than_random

COMPILED_TOGETHER = 4  # populations

logger = logging.getLogger("jaxrl")


class Runner(engine.Callbacks):
    """Trains whichever members of a run are missing, so starting and resuming are one path.

    Making a runner checks a new run and finds out whether it fits, but trains and writes nothing.

    Args:
        experiment: What to train.
        out: The run directory. Without one, the run lives in memory.
        numbered: Whether a directory's name that is taken gets a number, and is not refused.
        resumed: What the directory holds, if the run began earlier. The caller holds its lock.

    Attributes:
        estimate: What a new run will need.
    """

    def __init__(
        self,
        experiment: Experiment,
        out: str | os.PathLike[str] | None = None,
        numbered: bool = False,
        resumed: Run | None = None,
    ) -> None:
        self._experiment, self._numbered = experiment, numbered
        self._directory = None if out is None else Directory(Path(out))
        self._spec = resumed.spec if resumed else RunSpec.of(experiment)
        self._results = resumed.members if resumed else Results()
        device = jax.local_devices()[0].device_kind
        self._costs = resumed.costs if resumed else initial_costs(device)
        self._timer, self._stop = engine.Timer(self._costs["seconds"]), StopRequest()
        self._cluster: cluster.Cluster | None = None
        self._saved_at, self._save_seconds = 0.0, 0.0
        self._serialized = None
        self._unstarted: list[Population] = []
        if self._directory and not resumed:
            self._serialized = SerializedExperiment(experiment)
            if not numbered:
                self._directory.check_new()
        with self._timer.phase("compile"):
            self._sweep = stages.sweep(experiment, self._spec)
            if not resumed:
                self.estimate = Estimate.of(self._spec, self._sweep)
                self.estimate.check(self._directory.path if self._directory else None)

    def run(self, progress: Listener | None = None, ray: str | None = None) -> Run:
        """Finishes the run, here or on the Ray cluster at the address `ray`."""
        if progress is not None and not callable(progress):
            raise InputError(f"progress should be a ProgressDisplay or a function, not {progress}.")
        self._timer.listener, experiment = progress, self._experiment
        with contextlib.ExitStack() as stack:
            if ray is not None:
                self._cluster = stack.enter_context(cluster.connect(ray, experiment, self._stop))
            if self._directory:
                stack.enter_context(self._storing(self._directory))
            self._run_stages()
            path = self._directory.path if self._directory else None
            run = Run(self._spec, self._results, self._costs, True, path, lambda: experiment)
            if self._directory:
                self._directory.finish(run)
        if remark := no_better_than_random(run.summary):
            logger.warning(remark)
        return run

    def _run_stages(self) -> None:
        """Trains the sweep, the random baseline, and then the leaders again on fresh seeds."""
        experiment, spec = self._experiment, self._spec
        self._costs["compilations"] = len(self._sweep)
        with self._timer.phase("evaluate"):
            points = stages.baseline_points(experiment, spec)
            baseline = stages.populations(experiment, spec, "baseline", points)
        self._unstarted = [x for x in self._sweep + baseline if self._results.missing(x).any()]
        self._train(self._sweep, "train")
        with self._timer.phase("evaluate"):
            self._train(baseline, "evaluate")
        leaders = [x for rivals in spec.rivals for x in spec.leaders(self._results, rivals)]
        confirm = stages.populations(experiment, spec, "confirm", leaders)
        swept = {point: population for population in self._sweep for point in population.points}
        for population in confirm:
            if not population.reuse_program(swept[min(population.points)]):
                self._costs["compilations"] += 1
        self._train(confirm, "confirm")

    def _train(self, populations: list[Population], phase: str) -> None:
        total = sum(x.plan.steps * x.size for x in populations)
        left = sum(x.plan.steps * int(self._results.missing(x).sum()) for x in populations)
        self._timer.begin(phase, total, total - left)
        if self._cluster:
            self._train_on(self._cluster, populations)
        else:
            self._train_here(populations)

    def _train_here(self, populations: list[Population]) -> None:
        for population in populations:
            if population in self._unstarted:
                self._compile_next()
            for members in self._cohorts(population, population.layout.size):
                self._stop.check()
                restore = migrations.snapshot_reader(self._checkpoint_of(population, members))
                trained = Cohort(population, members, self._timer, restore).train(self)
                self._costs["devices"] = max(self._costs["devices"], len(population.layout.devices))
                self._add(population, members, migrations.encode_members(trained))

    def _compile_next(self) -> None:
        """Compiles the programs of the next few populations side by side."""
        with self._timer.phase("compile"):
            started = [x.start_compiling(x.layout) for x in self._unstarted[:COMPILED_TOGETHER]]
            futures.wait(itertools.chain(*started))
        del self._unstarted[:COMPILED_TOGETHER]

    def _train_on(self, workers: cluster.Cluster, populations: list[Population]) -> None:
        """Trains each cohort as a chain of tasks, each of which ends at a checkpoint."""
        most = -(-sum(x.size for x in populations) // workers.capacity)
        waiting: list[tuple[Population, range]] = []
        for population in populations:
            if self._results.missing(population).any():
                device, size = workers.cohort_size(population, most)
                self._costs |= {"device": device, "devices": workers.count}
                waiting += [(population, members) for members in self._cohorts(population, size)]
        waiting.reverse()
        running: dict[object, tuple[Population, range]] = {}
        with self._timer.phase("train"):
            while waiting or running:
                while waiting and len(running) < workers.capacity:
                    cohort = waiting.pop()
                    running[workers.submit(*cohort, self._checkpoint_of(*cohort))] = cohort
                task, (arrays, curves) = workers.wait(list(running))
                population, members = cohort = running.pop(task)
                if curves is None:
                    self._add(*cohort, {name: np.array(x) for name, x in arrays.items()})
                    self._timer.report(len(members) * population.plan.steps, "", np.nan)
                else:
                    running[workers.submit(*cohort, arrays)] = cohort
                    self._save_checkpoint(*cohort, arrays, curves)
                self._stop.check()

    def _cohorts(self, population: Population, size: int) -> list[range]:
        """Returns the missing members: those that share a checkpoint, then `size` at a time."""
        missing, cohorts = self._results.missing(population), []
        saved = self._directory.checkpoints.cohorts(population.name) if self._directory else []
        for members in saved:
            if members.stop <= len(missing) and missing[members].all():
                cohorts.append(members)
                missing[members] = False
        edges = np.flatnonzero(np.diff(missing, prepend=False, append=False))
        for start, stop in edges.reshape(-1, 2).tolist():
            cohorts += [range(x, min(x + size, stop)) for x in range(start, stop, size)]
        return cohorts

    def before_chunk(self, cohort: Cohort, save: bool = False) -> None:
        """Saves a checkpoint if one is due or wanted, and stops if that has been requested."""
        started, stop = time.monotonic(), self._stop.error
        asked = self._experiment.settings.checkpoint_seconds
        due = started - self._saved_at >= checkpoints.interval(asked, self._save_seconds)
        if self._directory and cohort.unsaved and (save or stop or due):
            with self._timer.phase("save"):
                state = migrations.encode_snapshot(cohort.snapshot())
                self._save_checkpoint(cohort.population, cohort.members, state, cohort.curves())
            self._saved_at = time.monotonic()
            self._save_seconds = self._saved_at - started
        if stop:  # A request that has come since then is for the next call, which saves first.
            raise stop

    @contextlib.contextmanager
    def around_evaluation(self, cohort: Cohort) -> Iterator[None]:
        """Lets a signal cut an evaluation short, and then saves the training before it."""
        self.before_chunk(cohort)
        try:
            with self._stop.immediate():
                yield
        except BaseException:
            self.before_chunk(cohort, save=True)
            raise

    @contextlib.contextmanager
    def _storing(self, directory: Directory) -> Iterator[None]:
        """Makes and locks a new run's directory, and has any stop wait for a checkpoint."""
        if self._numbered:
            self._directory = directory = Directory.claim(directory.path)
        with locked(directory.path) if self._serialized else contextlib.nullcontext():
            if self._serialized:
                directory.begin(self._serialized, self._spec, self._costs)
            if self._timer.listener:
                self._timer.listener = self._stop.catching_errors(self._timer.listener)
            self._saved_at = time.monotonic()
            try:
                with self._stop.catching_signals():
                    yield
            except (KeyboardInterrupt, RunError) as error:
                error.add_note(f"Resume with: jaxrl resume {shlex.quote(str(directory.path))}")
                raise

    def _checkpoint_of(self, population: Population, members: range) -> Arrays | None:
        directory = self._directory
        return directory.checkpoints.latest(population.name, members) if directory else None

    def _save_checkpoint(
        self, population: Population, members: range, state: Arrays, curves: Arrays
    ) -> None:
        if self._directory:
            curves = {"point": population.identify(members)[0]} | curves
            self._directory.checkpoints.save(population.name, members, state, curves)
            self._directory.save_costs(self._costs)

    def _add(self, population: Population, members: range, arrays: Arrays) -> None:
        """Keeps members that have finished."""
        if self._directory:
            with self._timer.phase("save"):
                self._directory.save_part(population.name, members, arrays, self._costs)
        self._results.add(population.name, arrays)
        self._saved_at = time.monotonic()
