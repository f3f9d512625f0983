"""Rewrites the tables and the plots of docs/benchmarks.md from the recorded runs."""

import argparse
import itertools
import json
from pathlib import Path
from statistics import median
from typing import Any

from matplotlib.figure import Figure

from benchmarks import kernels, tables
from benchmarks.pages import DOCS, filled

RESULTS, PAGE = Path(__file__).parent / "results.json", DOCS / "benchmarks.md"
GPU_RESULTS = RESULTS.with_name("results_gpu.json")
COLORS = {"jaxrl": "C0", "gymnax": "C1", "gymnasium": "C2", "quantecon": "C3"}
AXES = {
    "stepping": ("instances", "steps per second"),
    "members": ("members", "steps per second"),
    "planning": ("states", "backups per second"),
}


def text() -> str:
    cpu, gpu = (tables.parts(json.loads(x.read_text())) for x in (RESULTS, GPU_RESULTS))
    cpu["kernels"] = kernels.table(json.loads(kernels.RESULTS.read_text()))
    return filled(PAGE, cpu | {f"gpu_{name}": part for name, part in gpu.items()})


def plot(results: dict[str, Any], section: str) -> Figure:
    """Draws one panel per series, with the median and the range of each library's samples."""
    cases = tables.section(results, section)
    across, up = AXES[section]
    series = [list(group) for _, group in itertools.groupby(cases, lambda case: case["series"])]
    figure = Figure((2.8 * len(series) + 0.6, 2.9), layout="constrained")
    panels = figure.subplots(1, len(series), sharey=True, squeeze=False)[0]
    for panel, group in zip(panels, series, strict=True):
        sizes = [case["size"] for case in group]
        for name in group[0]["sides"]:
            runs = [tables.rates(case["sides"][name]) for case in group]
            low, middle, high = ([pick(x) for x in runs] for pick in (min, median, max))
            panel.loglog(sizes, middle, "o-", color=COLORS[name], label=name, markersize=4)
            panel.fill_between(sizes, low, high, color=COLORS[name], alpha=0.2, linewidth=0)
        panel.set(title=group[0]["series"], xlabel=across)
        panel.grid(alpha=0.3)
    panels[0].set_ylabel(up)
    panels[0].legend(frameon=False)
    return figure


def main() -> None:
    argparse.ArgumentParser(prog="python -m benchmarks.page", description=__doc__).parse_args()
    PAGE.write_text(text(), encoding="utf-8")
    for name in AXES:
        plot(json.loads(RESULTS.read_text()), name).savefig(DOCS / f"speed_{name}.png", dpi=90)


if __name__ == "__main__":
    main()
