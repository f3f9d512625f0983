"""Keeping a run's progress: in memory, and in its directory if it has one."""

import contextlib
import dataclasses
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from jaxrl import engine
from jaxrl.runs.batches import Batch, spans
from jaxrl.runs.results import Arrays, Results
from jaxrl.runs.store import migrations
from jaxrl.runs.store.directory import Directory

CHECKPOINT_SECONDS = 60
TRAINING_FOR_A_CHECKPOINT = 50  # times the time that the last one took

Listener = Callable[[engine.Progress], None]


class Keeper:
    def __init__(
        self,
        directory: Directory | None,
        results: Results,
        costs: dict[str, Any],
        listener: Listener | None,
        checkpoint_seconds: float | None,
    ) -> None:
        self.directory, self.results, self._costs = directory, results, costs
        self.meter = engine.Meter(self._patient(listener) if directory and listener else listener)
        self.meter.seconds |= costs["seconds"]
        self.asked_seconds, self._took = checkpoint_seconds, 0.0
        self._saved = time.monotonic()
        self._stop: BaseException | None = None  # to be raised, once the run is saved
        self._stoppable = False  # whether that need not wait for a pause

    @property
    def costs(self) -> dict[str, Any]:
        return self._costs | {"seconds": dict(self.meter.seconds)}

    def note(self, **costs: Any) -> None:
        self._costs |= costs

    def cohorts(self, batch: Batch, size: int) -> list[range]:
        """The unfinished members: first those that share a checkpoint, then `size` at a time."""
        left, saved = batch.unfinished(self.results), []
        for members in self.directory.checkpoints.cohorts(batch.name) if self.directory else ():
            if members.stop <= len(left) and left[members].all():
                saved.append(members)
                left[members] = False
        return saved + spans(left, size)

    def snapshot(self, batch: Batch, members: range) -> Arrays | None:
        return self.directory.checkpoints.latest(batch.name, members) if self.directory else None

    def add(self, batch: Batch, members: range, arrays: Arrays) -> None:
        """Takes members that have finished."""
        if self.directory:
            with self.meter.phase("save"):
                self.directory.save_part(batch.name, members.start, arrays)
                self.directory.save_costs(self.costs)
                self.directory.checkpoints.discard(batch.name, members)
        self.results.add(batch.name, arrays)
        self._saved = time.monotonic()

    def checkpoint(self, batch: Batch, members: range, state: Arrays, curves: Arrays) -> None:
        if self.directory:
            curves = {"point": batch.identify(members)[0]} | curves
            self.directory.checkpoints.save(batch.name, members, state, curves)
            self.directory.save_costs(self.costs)

    def pause(self, batch: Batch, members: range, cohort: engine.Cohort, now: bool = False) -> None:
        """Saves a checkpoint if one is due or wanted `now`, and stops if it was told to."""
        started, due = time.monotonic(), seconds_between_checkpoints(self.asked_seconds, self._took)
        stop = self._stop
        if self.directory and cohort.progressed and (now or stop or started - self._saved >= due):
            with self.meter.phase("save"):
                self.checkpoint(
                    batch, members, migrations.encode_snapshot(cohort.snapshot()), cohort.curves()
                )
            self._saved = time.monotonic()
            self._took = self._saved - started
        if stop:  # a signal that has come since is for the next pause, which saves first
            raise stop

    def stop_if_told(self) -> None:
        if self._stop:
            raise self._stop

    @contextlib.contextmanager
    def stoppable(self) -> Iterator[None]:
        """Inside, a signal does not wait for a pause."""
        try:
            self._stoppable = True
            self.stop_if_told()
            yield
        finally:
            self._stoppable = False

    @contextlib.contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Makes Ctrl-C, SIGTERM and a hang-up wait for a pause. A second Ctrl-C does not wait."""

        def handle(number: int, _: Any) -> None:
            at_once = self._stoppable or (self._stop is not None and number == signal.SIGINT)
            self._stop, self._stoppable = KeyboardInterrupt(), False
            if at_once:
                raise self._stop

        numbers = [signal.SIGINT, signal.SIGTERM]
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
            numbers.append(signal.SIGHUP)  # unless nohup has said to ignore it
        possible = self.directory and threading.current_thread() is threading.main_thread()
        previous = {number: signal.signal(number, handle) for number in numbers if possible}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler or signal.SIG_DFL)

    def _patient(self, listener: Listener) -> Listener:
        """What the listener raises, as for a closed pipe, waits for a checkpoint too."""

        def listen(progress: engine.Progress) -> None:
            try:
                listener(progress)
            except (Exception, SystemExit) as error:
                self._stop = error

        return listen


@dataclasses.dataclass(frozen=True)
class Saving(engine.Pauses):
    """The pauses of a cohort that trains in this process."""

    keeper: Keeper
    batch: Batch
    members: range

    def between_chunks(self, cohort: engine.Cohort) -> None:
        self.keeper.pause(self.batch, self.members, cohort)

    @contextlib.contextmanager
    def grading(self, cohort: engine.Cohort) -> Iterator[None]:
        self.between_chunks(cohort)
        try:
            with self.keeper.stoppable():
                yield
        except BaseException:
            self.keeper.pause(self.batch, self.members, cohort, now=True)
            raise


def seconds_between_checkpoints(asked: float | None, took: float) -> float:
    return max(CHECKPOINT_SECONDS, TRAINING_FOR_A_CHECKPOINT * took) if asked is None else asked
