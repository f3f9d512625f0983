"""Describes a run's results as text and table rows, for both the terminal and the HTML report."""

import functools
import statistics
from typing import Any

from jaxrl.report import numbers
from jaxrl.runs import comparison
from jaxrl.runs.run import Run
from jaxrl.runs.store.directory import best_configs
from jaxrl.runs.summary import DISTANCES


class Ranking:
    """A ranking orders the points of a run and formats their labels, rows and verdicts."""

    def __init__(self, run: Run) -> None:
        self._run, spec = run, run.spec
        self.summary, self.score_name = run.summary, spec.rank_by.replace("_", " ")
        spread = numbers.spread_of(self.summary["points"])
        self.score = functools.partial(numbers.score, spread=spread)
        self.interval = functools.partial(numbers.interval, spread=spread)
        self.keys = list(dict.fromkeys(key for values in spec.values for key in values))
        short = [key.rpartition(".")[2] if not key.endswith(".name") else key for key in self.keys]
        clear = len(set(short)) == len(short)
        self.headings = dict(zip(self.keys, short if clear else self.keys, strict=True))

    def ranked(self, points: list[int]) -> list[int]:
        """Returns the points from best to worst, followed by those with no finished member."""
        scores = {x: self._run.spec.signed_scores(self._run.members, "sweep", x) for x in points}
        started = {point: each for point, each in scores.items() if len(each)}
        return comparison.rank(started) + [point for point in points if point not in started]

    def order(self) -> list[int]:
        """Returns all points, grouped by environment and ranked within each group."""
        groups = self._run.spec.groups
        return sorted(self.ranked(list(range(len(groups)))), key=groups.__getitem__)

    def label(self, point: int) -> str:
        """Returns a short label for a point, made of its name and its swept values."""
        values = self._run.spec.values[point]
        parts = [
            f"{self.headings[key]}={numbers.setting(x)}"
            for key, x in values.items()
            if key != "name"
        ]
        if "name" in values:
            return f"{values['name']} ({', '.join(parts)})" if parts else str(values["name"])
        return ", ".join(parts) or "the agent"

    def rows(self, points: list[dict[str, Any]]) -> tuple[list[str], list[list[str]]]:
        """Returns the table headings and rows for the given points of the summary."""
        rows = [self._row(point) for point in points]
        start = [*["point"] * bool(self.keys), *self.headings.values()]
        headings = list(dict.fromkeys([*start, *(heading for row in rows for heading in row)]))
        return headings, [[row.get(heading, "") for heading in headings] for row in rows]

    def verdicts(self) -> list[str]:
        """Returns a paragraph about the best point of each group of competing points."""
        names = best_configs(self.summary)
        return [self._verdict(*pair) for pair in zip(self.summary["best"], names, strict=True)]

    def _verdict(self, best: dict[str, Any], config: str) -> str:
        label = self.label(best["point"])
        if best["mean"] is None:
            return f"No winner: every member diverged{' on fresh seeds' * best['confirmed']}."
        saved = f" Its config is {self._run.directory / config}." if self._run.directory else ""
        score = f"{self.score_name} {self.score(best['mean'])}"
        if not best["confirmed"]:
            return f"Not confirmed: {label} leads with {score}, which may be noise.{saved}"
        swept = self.score(self.summary["points"][best["point"]]["mean"])
        figures = (
            f"{score} on {len(best['scores'])} fresh seeds (95% interval, adjusted for selection: "
            f"{self.interval(best['interval'])}), after {swept} in the sweep"
        )
        if best["clear_winner"]:
            return f"Clear winner: {label}, with {figures}.{saved}"
        second = best["runners_up"][0]
        reason = f"The runner-up, {self.label(second['point'])}, has {self.score(second['mean'])}."
        if best["diverged"]:
            reason = f"But {best['diverged']} of those seeds diverged."
        return f"No clear winner. The best point is {label}, with {figures}. {reason}{saved}"

    def _row(self, point: dict[str, Any]) -> dict[str, str]:
        row = {"point": str(point["point"])} if self.keys else {}
        row |= {
            self.headings[x]: y if isinstance(y, str) else numbers.setting(y)
            for x, y in point["values"].items()
        }
        row[self._run.spec.unit] = f"{point['steps']:,}"
        seeds = len(point["scores"])
        if not self.summary["finished"]:
            row["seeds done"] = f"{seeds}/{self._run.spec.seeds}"
        row[self.score_name] = self.score(point["mean"])
        row["95% interval"] = self.interval(point["interval"])
        if point.get("baseline") is not None:
            row["random"] = self.score(point["baseline"])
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
    """Formats a metric's mean over non-diverged seeds, or the count of its non-finite values."""
    values = [x for x, score in zip(point[name], point["scores"], strict=True) if score is not None]
    if None in values:
        return f"unbounded for {values.count(None)}"
    return numbers.score(statistics.fmean(values) if values else None)
