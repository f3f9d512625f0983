"""Benchmark results as Markdown tables. Each figure is the median of a library's samples."""

import itertools
import math
from collections.abc import Iterator
from statistics import fmean, median
from typing import Any

from benchmarks.pages import markdown
from jaxrl import envs
from jaxrl.report import numbers

Row = tuple[str, ...]

# The recorded runs identify cases and sides by name, so clearer labels are applied only here.
LABELS = {
    "jaxrl, again": "jaxrl, warm cache",
    "the same, batch 128": "dqn, 1,024 instances, batch 128",
    "the same, graded 50 times": "q-learning x 4,096, 50 evaluations",
    "dqn's steps": "dqn steps",
    "dqn's replay": "dqn replay buffer size",
}


def parts(results: dict[str, Any]) -> dict[str, str]:
    """Returns, by name, each table for which the results have at least one case."""
    tables = {
        "learning": _learning(results),
        "stepping": _sizes(section(results, "stepping"), "Instances", "steps"),
        "resets": _resets(section(results, "resets")),
        "members": _sizes(section(results, "members"), "Members", "steps"),
        "planning": _sizes(section(results, "planning"), "States", "backups"),
        "growth": _growth(results),
        "compiling": _compiling(results),
        "whole": _whole(section(results, "whole")),
    }
    listed = {name: list(map(_labeled, rows)) for name, rows in tables.items()}
    filled = {name: markdown(_trimmed(rows)) for name, rows in listed.items() if rows[1:]}
    return {"machine": _machine(results)} | filled


def section(results: dict[str, Any], name: str) -> list[dict[str, Any]]:
    return [case for case in results["cases"] if case["section"] == name]


def rates(side: dict[str, Any]) -> list[float]:
    return [steps / seconds for steps, seconds in zip(side["steps"], side["seconds"], strict=True)]


def _machine(results: dict[str, Any]) -> str:
    machine, ours = results["hardware"], results["cases"][0]["sides"]["jaxrl"]["setup"]
    processor = machine["processor"] + " with AVX-512" * machine["avx512"]
    device = "" if ours["device"] == "cpu" else f"{ours['device']}, on a host with "
    text = f"{device}{machine['cores']} cores of an {processor}, on {results['date']}. "
    text += f"Python {ours['python']} and JAX {ours['jax']}."
    if peak := _peak(results):
        text += f"\nThe measured peak of float32 matrix products is {peak / 1e9:,.0f} GFLOP/s."
    return text


def _peak(results: dict[str, Any]) -> float | None:
    return max((max(rates(x["sides"]["jaxrl"])) for x in section(results, "peak")), default=None)


def _learning(results: dict[str, Any]) -> Iterator[Row]:
    yield "Case", "Library", "Speed", "Range", "jaxrl's speedup", "Of peak", "Compile", "Memory"
    peak = _peak(results)
    for case in section(results, "learning"):
        ours = median(rates(case["sides"]["jaxrl"]))
        for name, side in case["sides"].items():
            if name.endswith("again"):
                continue
            rate, cores = median(rates(side)), name.endswith("cores")
            lead = f"({rate / ours:.2f} x one core)" if cores else _times(ours / rate)
            fraction = peak and case["flops"] and rate * case["flops"] / peak
            yield (
                case["name"] * (name == "jaxrl"),
                name,
                numbers.rate(rate, "steps"),
                _range(rates(side)),
                lead * (name != "jaxrl"),
                f"{fraction:.{0 if fraction > 0.1 else 1}%}" if fraction and not cores else "",
                _seconds(side["compile_seconds"]),
                _memory(side),
            )


def _sizes(cases: list[dict[str, Any]], size: str, unit: str) -> Iterator[Row]:
    peers = list(dict.fromkeys(x for case in cases for x in case["sides"] if x != "jaxrl"))
    yield (
        "Case",
        size,
        "jaxrl",
        "Range",
        "Memory",
        *(y for x in peers for y in (x, "jaxrl's speedup")),
    )
    for case in cases:
        ours = case["sides"]["jaxrl"]
        rate = median(rates(ours))
        row = [case["series"], f"{case['size']:,}", numbers.rate(rate, unit)]
        row += _range(rates(ours)), _memory(ours)
        for peer in peers:
            theirs = peer in case["sides"] and median(rates(case["sides"][peer]))
            row += (numbers.rate(theirs, unit), _times(rate / theirs)) if theirs else ("", "")
        yield tuple(row)


def _resets(cases: list[dict[str, Any]]) -> Iterator[Row]:
    yield "Agent", "Members", "Trivial reset", "1 ms reset", "Slowdown"
    for (agent, size), pair in itertools.groupby(
        cases, lambda x: (x["arguments"]["agent"], x["size"])
    ):
        speeds = [median(rates(x["sides"]["jaxrl"])) for x in pair]
        if len(speeds) == 2:
            shown = (numbers.rate(x, "steps") for x in speeds)
            yield agent, str(size), *shown, _times(speeds[0] / speeds[1])


def _growth(results: dict[str, Any]) -> Iterator[Row]:
    yield "Quantity", "From", "To", "Time ratio", "Memory before", "Memory after"
    labels = {"members": "{} members", "growth": "{}", "planning": "states (time per iteration)"}
    for name, label in labels.items():
        for small, large in itertools.combinations(section(results, name), 2):
            tenfold = math.isclose(large["size"], 10 * small["size"], rel_tol=0.03)
            if tenfold and small["series"] == large["series"]:
                sides = small["sides"]["jaxrl"], large["sides"]["jaxrl"]
                times = [median(x["seconds"]) / x["check"][0].get("sweeps", 1) for x in sides]
                row = label.format(small["series"]), f"{small['size']:,}", f"{large['size']:,}"
                yield *row, _times(times[1] / times[0]), *map(_memory, sides)


def _compiling(results: dict[str, Any]) -> Iterator[Row]:
    yield "Case", "Cold cache", "Warm cache", "Ratio"
    for case in section(results, "learning"):
        if again := case["sides"].get("jaxrl, again"):
            cold, warm = case["sides"]["jaxrl"]["compile_seconds"], again["compile_seconds"]
            yield case["name"], _seconds(cold), _seconds(warm), f"{median(warm) / median(cold):.0%}"


def _whole(cases: list[dict[str, Any]]) -> Iterator[Row]:
    yield "Task", "Library", "Agents", "Time", "Range", "Compile", "Solved", "Mean return", "Memory"
    for case in cases:
        threshold = envs.REGISTRY[case["series"]]().solved_at
        for name, side in case["sides"].items():
            returns = [x for check in side["check"] for x in check["returns"]]
            yield (
                case["series"] * (name == "jaxrl"),
                name,
                f"{len(side['check'][0]['returns']):,}",
                _seconds(side["seconds"]),
                _range(side["seconds"]),
                _seconds(side["compile_seconds"]),
                f"{sum(x >= threshold for x in returns)} of {len(returns)}",
                numbers.score(fmean(returns)),
                _memory(side),
            )


def _labeled(row: Row) -> Row:
    return tuple(LABELS.get(cell, cell) for cell in row)


def _trimmed(rows: list[Row]) -> Iterator[Row]:
    """Drops the columns that have only a heading."""
    return zip(*(x for x in zip(*rows, strict=True) if any(x[1:])), strict=True)


def _times(ratio: float) -> str:
    return f"{ratio:,.0f} x" if ratio >= 100 else f"{ratio:#.3g} x"


def _range(samples: list[float]) -> str:
    low, high = (pick(samples) / median(samples) - 1 for pick in (min, max))
    return f"{low:+z.0%} to {high:+z.0%}" if len(samples) > 1 else ""


def _seconds(samples: list[float]) -> str:
    seconds = median(samples)
    return f"{seconds:.{2 if seconds < 10 else 1}f} s" if seconds else ""


def _memory(side: dict[str, Any]) -> str:
    return f"{median(side['peak_bytes']) / 1e9:.2f} GB"
