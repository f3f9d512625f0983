"""Timing a run, and telling the caller how far it has come."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

PHASES = ("compile", "train", "evaluate", "confirm", "save")


class Progress(NamedTuple):
    """How far a run has come. The `progress` callback of `train` gets one a few times a second.

    Attributes:
        stage: `"train"`, or `"confirm"` while the leaders of a sweep train again on fresh seeds.
        steps: The steps done in this stage, summed over all of its members.
        total_steps: The steps that the stage will have done when it ends.
        steps_per_second: The mean speed of training in this stage, since the run began or resumed.
        metric: The name of `value`. It is `"return"`, or `"reward"` where there are no episodes,
            or the agent's first metric when it learns from fixed data.
        value: The latest mean of the metric over the members that are training. It is NaN if no
            episode has just ended.
    """

    stage: str
    steps: int
    total_steps: int
    steps_per_second: float
    metric: str
    value: float


Listener = Callable[[Progress], None]


class Timer:
    """Adds up the seconds of each phase of a run, and the steps done in its current stage.

    Attributes:
        seconds: The time spent in each of the `PHASES`.
        listener: The callback that is told of progress, if there is one.
        restored_steps: The steps of this stage that were done before the run resumed.
    """

    def __init__(self, seconds: dict[str, float] | None = None) -> None:
        self.seconds = seconds or dict.fromkeys(PHASES, 0.0)
        self.listener: Listener | None = None
        self._phase: str | None = None
        self._since = time.perf_counter()
        self.begin("train", 0, 0)

    def begin(self, stage: str, total_steps: int, restored_steps: int) -> None:
        """Starts a stage, which is the name of the phase that its training counts as.

        In the stage `"evaluate"` all phases count as that one, and no progress is reported.
        """
        self._stage, self._total_steps, self.restored_steps = stage, total_steps, restored_steps
        self._steps, self._earlier_seconds = 0, self.seconds[stage]

    @contextlib.contextmanager
    def phase(self, phase: str) -> Iterator[None]:
        """Counts the time inside as `phase`, and as no outer one. The caller awaits the device."""
        as_stage = phase == "train" or self._stage == "evaluate"
        outer = self._switch(self._stage if as_stage else phase)
        try:
            yield
        finally:
            self._switch(outer)

    def report(self, steps: int, metric: str, value: float) -> None:
        """Records that `steps` more are done, and tells the listener."""
        if self.listener and self._stage != "evaluate":
            self._steps += steps
            self._switch(self._phase)
            rate = self._steps / (self.seconds[self._stage] - self._earlier_seconds)
            done = self.restored_steps + self._steps
            self.listener(Progress(self._stage, done, self._total_steps, rate, metric, value))

    def _switch(self, phase: str | None) -> str | None:
        previous, now = self._phase, time.perf_counter()
        if previous:
            self.seconds[previous] += now - self._since
        self._phase, self._since = phase, now
        return previous
