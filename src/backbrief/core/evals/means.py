"""Means with their error, and the interval of a paired difference."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

from backbrief.schemas.eval import Mean

_CONFIDENCE = 0.95


def mean_of(values: Sequence[float]) -> Mean:
    error = stdev(values) / math.sqrt(len(values)) if len(values) > 1 else None
    return Mean(n=len(values), mean=fmean(values) if values else None, standard_error=error)


def interval_of(mean: Mean) -> tuple[float, float] | None:
    if mean.mean is None or mean.standard_error is None:
        return None
    reach = t_critical(mean.n - 1) * mean.standard_error
    return mean.mean - reach, mean.mean + reach


def t_critical(freedom: int, confidence: float = _CONFIDENCE) -> float:
    """The t within which that share of the distribution lies, found by halving the angle atan(t / √freedom)."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if _share_within(middle, freedom) < confidence else (low, middle)
    return math.sqrt(freedom) * math.tan(low)


def _share_within(angle: float, freedom: int) -> float:
    """Returns the share of the t distribution within an angle, as a finite series in its cosine."""
    odd, cosine = freedom % 2, math.cos(angle)
    total, term = 0.0, cosine if odd else 1.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total
