"""Which point of a sweep is best, and whether that is more than luck.

The sweep's scores only choose the leaders, since the highest of many is too high. All that is
claimed comes from their fresh seeds.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxrl.runs import statistics

Scores = NDArray[np.float64]  # There is one for each seed, and it is NaN if the member diverged.

# The level of each two-sided test is half of the promised 5%, to leave room for skewed scores.
LEVEL = 0.025
NEGLIGIBLE = 1e-9  # A relative difference this small is rounding.


class Comparison(NamedTuple):
    """The outcome of comparing the leaders of a sweep.

    Attributes:
        ranking: The leaders, best first.
        interval: The interval of the best one's mean, widened for its selection among them.
        clear_winner: Whether the best one is significantly better than each of the others.
    """

    ranking: list[int]
    interval: tuple[float, float] | None
    clear_winner: bool


def rank(scores: Mapping[int, Scores]) -> list[int]:
    """Returns the points, best first. Diverged members count before the mean score does."""

    def order(point: int) -> tuple[Any, ...]:
        finite = scores[point][~np.isnan(scores[point])]
        return len(scores[point]) - len(finite), -finite.mean() if len(finite) else 0, point

    return sorted(scores, key=order)


def compare(swept: Mapping[int, Scores], fresh: Mapping[int, Scores]) -> Comparison:
    """Compares the leaders, given their scores in the sweep and on the fresh seeds.

    The winner is clear if it beats each other leader in a t-test that is paired by seed. It must
    do so on the fresh seeds, and on all seeds together, since the sweep's may hold a failure.
    """
    best, *_ = order = rank(fresh)
    finite = fresh[best][~np.isnan(fresh[best])]
    interval = statistics.t_interval(finite, statistics.ALPHA / len(fresh))
    together = {point: np.concatenate([swept[point], fresh[point]]) for point in fresh}
    return Comparison(order, interval, _beats_all(best, fresh) and _beats_all(best, together))


def _beats_all(best: int, scores: Mapping[int, Scores]) -> bool:
    if np.isnan(scores[best]).any():
        return False
    everything = np.array(list(scores.values()))
    lowest, size = np.nanmin(everything), np.nanmax(np.abs(everything))
    floor = lowest - (np.nanmax(everything) - lowest or size or 1)  # It stands for divergence.
    leads = (
        statistics.t_interval(scores[best] - np.nan_to_num(each, nan=floor), LEVEL)
        for point, each in scores.items()
        if point != best
    )
    return all(lead and lead[0] > NEGLIGIBLE * size for lead in leads)
