"""Intervals over seeds, at 95%."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

MISS = 0.05  # how often an interval may miss


def finite_mean(scores: NDArray[Any]) -> float | None:
    """Over the members that have a score."""
    finite = scores[~np.isnan(scores)]
    return float(finite.mean()) if len(finite) else None


def t_interval(scores: NDArray[np.float64], miss: float = MISS) -> tuple[float, float] | None:
    """Student's interval for the mean, or None for fewer than two scores."""
    if len(scores) < 2:
        return None
    error = scores.std(ddof=1) / math.sqrt(len(scores))
    margin = special.stdtrit(len(scores) - 1, 1 - miss / 2) * error
    return float(scores.mean() - margin), float(scores.mean() + margin)


def band(curves: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean over the finite of `[seeds, points]`, and the margin of Student's interval."""
    known = np.isfinite(curves)
    count = known.sum(axis=0)
    with np.errstate(all="ignore"):  # no seed gives no mean, and one no margin
        mean = np.where(known, curves, 0).sum(axis=0, dtype=float) / count
        variance = (np.where(known, curves - mean, 0) ** 2).sum(axis=0) / (count - 1)
        return mean, special.stdtrit(count - 1, 1 - MISS / 2) * np.sqrt(variance / count)


def interquartile_mean(scores: NDArray[np.float64]) -> float | None:
    """The mean without the lowest and the highest quarter, as `scipy.stats.trim_mean` has it."""
    cut = len(scores) // 4
    return float(np.sort(scores)[cut : len(scores) - cut].mean()) if len(scores) else None


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """Wilson's interval for a share. Unlike Student's, it is not empty when all seeds agree."""
    z = float(special.ndtri(1 - MISS / 2))
    centre = successes + z**2 / 2
    margin = z * math.sqrt(successes * (trials - successes) / trials + z**2 / 4)
    scale = trials + z**2
    return max(0.0, (centre - margin) / scale), min(1.0, (centre + margin) / scale)
