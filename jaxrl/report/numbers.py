"""Formats numbers for display."""

import json
import math
from typing import Any


def rate(per_second: float, unit: str = "steps") -> str:
    """Formats a throughput with an SI prefix, as in `2.5 M steps/s`."""
    for scale, prefix in ((1e9, "G "), (1e6, "M "), (1e3, "k ")):
        if per_second >= 0.9995 * scale:
            return f"{per_second / scale:.3g} {prefix}{unit}/s"
    return f"{per_second:.3g} {unit}/s"


def score(value: float | None, spread: float = 0.0) -> str:
    """Formats a score, with extra digits if needed to distinguish values `spread` apart."""
    if value is None:
        return "none"
    if abs(value) * 1e-9 < spread < abs(value) / 100 and spread < 10:
        return f"{value:,.{2 - math.floor(math.log10(spread))}f}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def spread_of(points: list[dict[str, Any]]) -> float:
    """Returns the range covered by the means, intervals and baselines of a summary's points."""
    values = [x for y in points for x in (y["mean"], y.get("baseline"), *(y["interval"] or ()))]
    known = [x for x in values if x is not None]
    return max(known, default=0.0) - min(known, default=0.0)


def setting(value: Any) -> str:
    """Formats a field's value as it would be written in a config."""
    return "unset" if value is None else json.dumps(value, default=str, ensure_ascii=False)


def interval(ends: list[float] | None, spread: float = 0.0) -> str:
    """Formats a confidence interval, with the precision that `score` uses for `spread`."""
    if ends and ends[0] == ends[1]:
        return "all seeds alike"  # An interval of zero width would suggest certainty.
    return " to ".join(score(x, spread) for x in ends) if ends else "none"


def counted(count: int, noun: str) -> str:
    """Formats a count with its noun in the singular or plural, as in `3 points`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def size(count: int) -> str:
    """Formats a number of bytes in kB, MB, GB or TB."""
    for scale, unit in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB")):
        if count >= 0.9995 * scale:
            return f"{count / scale:.3g} {unit}"
    return f"{count / 1e3:.3g} kB"
