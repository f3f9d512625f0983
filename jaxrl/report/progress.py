"""Displays the progress of a run on standard error."""

import datetime
import math
import time
from typing import Self

from rich import progress as bars
from rich.console import Console

from jaxrl.engine import Progress
from jaxrl.report.numbers import rate

SECONDS_BETWEEN_LINES = 2.0


class ProgressDisplay:
    """A progress callback that shows a bar on a terminal and prints plain lines elsewhere.

    Use it as `with ProgressDisplay() as display: train(..., progress=display)`.

    Args:
        console: The Rich console to write to. The default writes to standard error.
    """

    def __init__(self, console: Console | None = None) -> None:
        self._console = console or Console(stderr=True)
        self._bar = bars.Progress(
            bars.BarColumn(bar_width=20),
            bars.TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
        )
        self._task = self._bar.add_task("compiling", total=None)
        self._latest = ""  # The last finite mean is kept, because not every chunk ends an episode.
        self._printed = -math.inf

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._console.is_interactive:
            self._bar.stop()

    def __call__(self, progress: Progress) -> None:
        """Shows the fraction completed, the throughput, the time left and the latest metric.

        Args:
            progress: The current progress of the run.
        """
        if math.isfinite(progress.value):
            self._latest = f"  {progress.metric} {progress.value:.4g}"
        remaining = progress.total_steps - progress.steps
        left = datetime.timedelta(seconds=math.ceil(remaining / progress.steps_per_second))
        fraction = progress.steps / progress.total_steps
        line = f"{fraction:4.0%}  {rate(progress.steps_per_second)}  {left} left{self._latest}"
        line += "  (the leaders, on fresh seeds)" * (progress.stage == "confirm")
        if self._console.is_interactive:
            self._bar.update(self._task, description=line, completed=fraction, total=1.0)
        elif not remaining or time.monotonic() - self._printed >= SECONDS_BETWEEN_LINES:
            self._console.out(line, highlight=False)
            self._printed = time.monotonic()
