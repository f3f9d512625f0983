"""Which point of a sweep is best, and whether that is more than luck.

The sweep's scores only choose the leaders, since the highest of many is too high. All that is
claimed comes from their fresh seeds.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxrl.runs import statistics

Scores = NDArray[np.float64]  # by seed; NaN for a member that diverged

# For each two-sided test. Half of the 5% that is promised, to leave room for skewed scores.
LEVEL = 0.025
NEGLIGIBLE = 1e-9  # a relative difference that is rounding


class Verdict(NamedTuple):
    ranking: list[int]  # the leaders, best first
    interval: tuple[float, float] | None  # of the best; wider, for having been picked among them
    clear_winner: bool


def ranking(scores: Mapping[int, Scores]) -> list[int]:
    """Best first. A point with a diverged member comes below every point without one."""

    def order(point: int) -> tuple[Any, ...]:
        finite = scores[point][~np.isnan(scores[point])]
        return len(scores[point]) - len(finite), -finite.mean() if len(finite) else 0, point

    return sorted(scores, key=order)


def judge(fresh: Mapping[int, Scores]) -> Verdict:
    """The winner is clear if it beats each other leader in a t-test that is paired by seed."""
    best, *others = order = ranking(fresh)
    finite = fresh[best][~np.isnan(fresh[best])]
    interval = statistics.t_interval(finite, statistics.MISS / len(fresh))
    if len(finite) < len(fresh[best]):
        return Verdict(order, interval, clear_winner=False)
    everything = np.array(list(fresh.values()))
    lowest, size = np.nanmin(everything), np.nanmax(np.abs(everything))
    floor = lowest - (np.nanmax(everything) - lowest or size or 1)  # stands for having diverged
    leads = [
        statistics.t_interval(finite - np.nan_to_num(fresh[other], nan=floor), LEVEL)
        for other in others
    ]
    return Verdict(order, interval, all(lead and lead[0] > NEGLIGIBLE * size for lead in leads))
