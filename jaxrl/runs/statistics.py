"""Intervals over seeds, at 95%."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import special

_QUANTILE = 0.975


def t_interval(scores: NDArray[np.float64]) -> tuple[float, float] | None:
    """Student's interval for the mean, or None for fewer than two scores."""
    if len(scores) < 2:
        return None
    error = scores.std(ddof=1) / math.sqrt(len(scores))
    margin = special.stdtrit(len(scores) - 1, _QUANTILE) * error
    return float(scores.mean() - margin), float(scores.mean() + margin)


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """Wilson's interval for a share. Unlike Student's, it is not empty when all seeds agree."""
    z = float(special.ndtri(_QUANTILE))
    centre = successes + z**2 / 2
    margin = z * math.sqrt(successes * (trials - successes) / trials + z**2 / 4)
    scale = trials + z**2
    return max(0.0, (centre - margin) / scale), min(1.0, (centre + margin) / scale)
