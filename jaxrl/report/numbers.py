"""Numbers as people like to read them."""

import json
from typing import Any


def rate(per_second: float, unit: str = "steps") -> str:
    for scale, prefix in ((1e9, "G "), (1e6, "M "), (1e3, "k ")):
        if per_second >= 0.9995 * scale:
            return f"{per_second / scale:.3g} {prefix}{unit}/s"
    return f"{per_second:.3g} {unit}/s"


def score(value: float | None) -> str:
    if value is None:
        return "none"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def setting(value: Any) -> str:
    """A field's value as one would write it in a config."""
    return "unset" if value is None else json.dumps(value, default=str, ensure_ascii=False)


def interval(ends: list[float] | None) -> str:
    if ends and ends[0] == ends[1]:
        return "all seeds alike"  # which is not certainty
    return " to ".join(map(score, ends)) if ends else "none"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def size(count: int) -> str:
    for scale, unit in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB")):
        if count >= 0.9995 * scale:
            return f"{count / scale:.3g} {unit}"
    return f"{count / 1e3:.3g} kB"
