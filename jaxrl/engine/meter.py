"""Timing a run and telling the caller how far it is."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

Phase = Literal["compile", "train", "evaluate"]


class Progress(NamedTuple):
    """The state of a run after a chunk. Steps are summed over all members."""

    steps: int
    total_steps: int
    steps_per_second: float
    metric: str  # "return"; "reward" where there are no episodes; the agent's own with fixed data
    value: float  # its latest mean over the cohort; NaN if no episode ended


class Meter:
    """Adds up the seconds of each phase and the steps done, over all the populations of a run."""

    def __init__(self, total_steps: int, listener: Callable[[Progress], None] | None) -> None:
        self.seconds: dict[Phase, float] = {"compile": 0.0, "train": 0.0, "evaluate": 0.0}
        self.steps = 0
        self._total_steps, self._listener = total_steps, listener
        self._phase: Phase | None = None
        self._since = time.perf_counter()

    @contextlib.contextmanager
    def phase(self, phase: Phase) -> Iterator[None]:
        """Books the time inside to `phase`, and to no outer one. The caller awaits the device."""
        outer = self._switch(phase)
        try:
            yield
        finally:
            self._switch(outer)

    def report(self, steps: int, metric: str, value: float) -> None:
        """Records that `steps` more are done."""
        self.steps += steps
        self._switch(self._phase)
        if self._listener:
            rate = self.steps / self.seconds["train"]
            self._listener(Progress(self.steps, self._total_steps, rate, metric, value))

    def _switch(self, phase: Phase | None) -> Phase | None:
        previous, now = self._phase, time.perf_counter()
        if previous:
            self.seconds[previous] += now - self._since
        self._phase, self._since = phase, now
        return previous
