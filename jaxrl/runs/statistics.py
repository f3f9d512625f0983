"""Means and 95% confidence intervals over seeds.

These formulas are also in `scipy.stats`, but importing that would delay every run by most of a
second.
"""

import math
from typing import Any

import numpy as np
import scipy  # Its submodules load on first use.
from numpy.typing import NDArray

ALPHA = 0.05


def finite_mean(scores: NDArray[Any]) -> float | None:
    """Returns the mean over the members that have a score, or None if none has."""
    finite = scores[~np.isnan(scores)]
    return float(finite.mean()) if len(finite) else None


def t_interval(scores: NDArray[np.float64], alpha: float = ALPHA) -> tuple[float, float] | None:
    """Returns Student's interval for the mean, or None for fewer than two scores."""
    if len(scores) < 2:
        return None
    error = scores.std(ddof=1) / math.sqrt(len(scores))
    margin = scipy.special.stdtrit(len(scores) - 1, 1 - alpha / 2) * error
    return float(scores.mean() - margin), float(scores.mean() + margin)


def band(curves: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Returns the mean of the finite `[seeds, points]` values, and its interval's half-width."""
    known = np.isfinite(curves)
    count = known.sum(axis=0)
    with np.errstate(all="ignore"):  # A mean needs one seed, and an interval two.
        mean = np.where(known, curves, 0).sum(axis=0, dtype=float) / count
        variance = (np.where(known, curves - mean, 0) ** 2).sum(axis=0) / (count - 1)
        return mean, scipy.special.stdtrit(count - 1, 1 - ALPHA / 2) * np.sqrt(variance / count)


def interquartile_mean(scores: NDArray[np.float64]) -> float | None:
    """Returns the mean without the lowest and the highest quarter of the scores."""
    cut = len(scores) // 4
    return float(np.sort(scores)[cut : len(scores) - cut].mean()) if len(scores) else None


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """Returns Wilson's interval for a proportion, which is not empty even if all seeds agree."""
    z = float(scipy.special.ndtri(1 - ALPHA / 2))
    centre = successes + z**2 / 2
    margin = z * math.sqrt(successes * (trials - successes) / trials + z**2 / 4)
    scale = trials + z**2
    return max(0.0, (centre - margin) / scale), min(1.0, (centre + margin) / scale)
