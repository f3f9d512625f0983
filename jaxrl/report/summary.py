"""A run's summary as a table for the terminal."""

import statistics
from typing import Any

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from jaxrl.report import numbers
from jaxrl.runs.run import DISTANCES


def render_summary(summary: dict[str, Any]) -> Group:
    """One row for each point, then the time and the device."""
    points = summary["points"]
    rows = [_row(point, summary["rank_by"].replace("_", " ")) for point in points]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    for heading in headings:
        table.add_column(Text(heading), justify="right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(row.get(heading, "")) for heading in headings))

    members = sum(len(point["scores"]) for point in points)
    seconds = ", ".join(f"{phase} {value:.1f} s" for phase, value in summary["seconds"].items())
    lines = [
        "",
        f"{members:,} member{'s' * (members > 1)} on {summary['devices']} x {summary['device']} "
        f"at {numbers.rate(summary['steps_per_second'])}",
        seconds,
    ]
    if diverged := sum(point["diverged"] for point in points):
        lines.append(f"{diverged:,} diverged and have no score. Try a lower learning rate.")
    return Group(table, *map(Text, lines))


def _row(point: dict[str, Any], score_name: str) -> dict[str, str]:
    short = {key: key.rpartition(".")[2] for key in point["values"]}
    clear = len(set(short.values()) - {"steps"}) == len(short)
    row = {short[key] if clear else key: numbers.setting(x) for key, x in point["values"].items()}
    row["steps"] = f"{point['steps']:,}"
    row[score_name] = numbers.score(point["mean"])
    row["95% interval"] = " to ".join(map(numbers.score, point["interval"] or [None]))
    seeds = len(point["scores"])
    if solved := point["solved"]:
        low, high = solved["interval"]
        row["solved"] = f"{solved['count']}/{seeds} ({low:.0%} to {high:.0%})"
    for name in DISTANCES:
        if point[name]:
            row[name.replace("_", " ")] = _distance(point, name)
    if point["diverged"]:
        row["diverged"] = f"{point['diverged']}/{seeds}"
    return row


def _distance(point: dict[str, Any], name: str) -> str:
    """The mean over the seeds that did not diverge, or for how many of them it is not finite."""
    values = [x for x, score in zip(point[name], point["scores"], strict=True) if score is not None]
    if None in values:
        return f"unbounded for {values.count(None)}"
    return numbers.score(round(statistics.fmean(values), 12) if values else None)
