"""Keeping a run's progress: in memory, and in its directory if it has one."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

from jaxrl import engine
from jaxrl.runs.batches import Batch
from jaxrl.runs.checkpoints import Checkpoint
from jaxrl.runs.directory import Directory
from jaxrl.runs.results import Arrays, Results

CHECKPOINT_SECONDS = 60
TRAINING_FOR_A_CHECKPOINT = 50  # times the time that the last one took


class Keeper:
    def __init__(
        self,
        directory: Directory | None,
        results: Results,
        costs: dict[str, Any],
        meter: engine.Meter,
        checkpoint_seconds: float | None,
    ) -> None:
        self.directory, self.results, self.meter, self._costs = directory, results, meter, costs
        self._asked_seconds, self._took = checkpoint_seconds, 0.0
        self._saved, self._stopping = time.monotonic(), False
        meter.seconds |= costs["seconds"]

    @property
    def costs(self) -> dict[str, Any]:
        return self._costs | {"seconds": dict(self.meter.seconds)}

    def note(self, **costs: Any) -> None:
        self._costs |= costs

    def add(self, batch: Batch, members: range, arrays: Arrays) -> None:
        """Takes members that have finished."""
        if self.directory:
            with self.meter.phase("save"):
                self.directory.save_part(batch.name, members.start, arrays)
                self.directory.save_costs(self.costs)
        self.results.add(batch.name, arrays)
        self._saved = time.monotonic()

    def pause(self, batch: Batch, members: range, cohort: engine.Cohort) -> None:
        """Between two chunks: saves a checkpoint if one is due, and stops if it was told to."""
        interval = self._asked_seconds
        if interval is None:
            interval = max(CHECKPOINT_SECONDS, TRAINING_FOR_A_CHECKPOINT * self._took)
        started = time.monotonic()
        if (
            self.directory
            and cohort.progressed
            and (self._stopping or started - self._saved >= interval)
        ):
            with self.meter.phase("save"):
                checkpoint = Checkpoint(batch.name, members, cohort.snapshot())
                points = {"point": batch.identify(members)[0]} if batch.stage == "sweep" else {}
                self.directory.checkpoints.save(checkpoint, points and points | cohort.curves())
                self.directory.save_costs(self.costs)
            self._saved = time.monotonic()
            self._took = self._saved - started
        self.stop_if_told()

    def stop_if_told(self) -> None:
        if self._stopping:
            raise KeyboardInterrupt

    @contextlib.contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Makes Ctrl-C and SIGTERM wait for the next pause. A second Ctrl-C does not wait."""

        def handle(number: int, _: Any) -> None:
            if self._stopping and number == signal.SIGINT:
                raise KeyboardInterrupt
            self._stopping = True

        possible = self.directory and threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if possible else ()
        previous = {number: signal.signal(number, handle) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler or signal.SIG_DFL)
