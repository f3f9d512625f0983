"""Exports a run's curves to TensorBoard as means over seeds, with a directory for each point."""

import re
from pathlib import Path

import numpy as np

from jaxrl.core import InputError
from jaxrl.core.extras import require
from jaxrl.report.ranking import Ranking
from jaxrl.runs import statistics
from jaxrl.runs.run import Run
from jaxrl.runs.store import files


def write_tensorboard(run: Run, folder: Path) -> None:
    """Writes a run's curves as TensorBoard event files, replacing the contents of `folder`."""
    library = require("tensorboardX", "tensorboard")
    if not any(run.results):
        raise InputError("No member has finished, so there is nothing for TensorBoard yet.")
    ranking = Ranking(run)
    files.remove(folder)
    for point, curves in enumerate(run.curves):
        label = re.sub(r"[^\w.=-]+", "_", ranking.label(point))[:100]
        steps = curves[run.spec.unit]
        with library.SummaryWriter(str(folder / f"{point}_{label}")) as writer:
            for name in curves.keys() - {run.spec.unit}:
                mean, _ = statistics.band(curves[name])
                for index in np.flatnonzero(np.isfinite(mean)):
                    writer.add_scalar(name, mean[index], int(steps[index]))
