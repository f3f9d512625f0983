"""Timing a run and telling the caller how far it is."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

PHASES = ("compile", "train", "evaluate", "confirm", "save")


class Progress(NamedTuple):
    """The state of a stage after a chunk. Steps are summed over all members."""

    stage: str  # "train", or "confirm" for the leaders of a sweep on fresh seeds
    steps: int
    total_steps: int
    steps_per_second: float
    metric: str  # "return"; "reward" where there are no episodes; the agent's own with fixed data
    value: float  # its latest mean over the cohort; NaN if no episode ended


class Meter:
    """Adds up the seconds of each phase, and the steps done in the current stage."""

    def __init__(self, listener: Callable[[Progress], None] | None = None) -> None:
        self.seconds = dict.fromkeys(PHASES, 0.0)
        self._listener = listener
        self._phase: str | None = None
        self._aside: str | None = None
        self._since = time.perf_counter()
        self.begin("train", 0, 0)

    def begin(self, stage: str, total_steps: int, done: int) -> None:
        """From here on, training is booked to `stage`."""
        self._stage, self._total_steps, self._earlier, self._steps = stage, total_steps, done, 0
        self._earlier_seconds = self.seconds[stage]

    def skip(self, steps: int) -> None:
        """Records steps that a checkpoint had done."""
        self._earlier += 0 if self._aside else steps

    @contextlib.contextmanager
    def phase(self, phase: str) -> Iterator[None]:
        """Books the time inside to `phase`, and to no outer one. The caller awaits the device."""
        outer = self._switch(self._aside or (self._stage if phase == "train" else phase))
        try:
            yield
        finally:
            self._switch(outer)

    @contextlib.contextmanager
    def aside(self, phase: str) -> Iterator[None]:
        """Books all phases inside to this one, and counts no steps."""
        self._aside = phase
        try:
            with self.phase(phase):
                yield
        finally:
            self._aside = None

    def report(self, steps: int, metric: str, value: float) -> None:
        """Records that `steps` more are done."""
        if self._listener and not self._aside:
            self._steps += steps
            self._switch(self._phase)
            rate = self._steps / (self.seconds[self._stage] - self._earlier_seconds)
            done = self._earlier + self._steps
            self._listener(Progress(self._stage, done, self._total_steps, rate, metric, value))

    def _switch(self, phase: str | None) -> str | None:
        previous, now = self._phase, time.perf_counter()
        if previous:
            self.seconds[previous] += now - self._since
        self._phase, self._since = phase, now
        return previous
