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


def judge(swept: Mapping[int, Scores], fresh: Mapping[int, Scores]) -> Verdict:
    """The winner is clear if it beats each other leader in a t-test that is paired by seed.

    It must do so on the fresh seeds, and on all seeds together: the sweep's may hold a failure.
    """
    best, *_ = order = ranking(fresh)
    finite = fresh[best][~np.isnan(fresh[best])]
    interval = statistics.t_interval(finite, statistics.MISS / len(fresh))
    together = {point: np.concatenate([swept[point], fresh[point]]) for point in fresh}
    return Verdict(order, interval, _beats_all(best, fresh) and _beats_all(best, together))


def _beats_all(best: int, scores: Mapping[int, Scores]) -> bool:
    if np.isnan(scores[best]).any():
        return False
    everything = np.array(list(scores.values()))
    lowest, size = np.nanmin(everything), np.nanmax(np.abs(everything))
    floor = lowest - (np.nanmax(everything) - lowest or size or 1)  # stands for having diverged
    leads = (
        statistics.t_interval(scores[best] - np.nan_to_num(each, nan=floor), LEVEL)
        for point, each in scores.items()
        if point != best
    )
    return all(lead and lead[0] > NEGLIGIBLE * size for lead in leads)
