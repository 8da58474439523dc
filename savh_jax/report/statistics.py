"""Means over repeats with their intervals, and paired tests."""

from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

__all__ = ["format_interval", "holm", "interval", "p_value"]

_SAME = 1e-9


def _standard_error(values: np.ndarray) -> float:
    """NaN where the repeats show no variation: one run done three times is still one run."""
    if not np.ptp(values) > _SAME:
        return np.nan
    return values.std(ddof=1) / len(values) ** 0.5


def interval(values: Any) -> tuple[float, float]:
    """The mean of some repeats, and half the width of its 95% Student interval.

    For a paired comparison, pass the differences. The half-width is NaN if all are equal.
    """
    values = np.asarray(values, float)
    return values.mean(), stdtrit(len(values) - 1, 0.975) * _standard_error(values)


def p_value(differences: Any) -> float:
    """The two-sided paired t-test. It is NaN if all the differences are equal."""
    values = np.asarray(differences, float)
    return 2 * stdtr(len(values) - 1, -abs(values.mean()) / _standard_error(values))


def holm(p_values: Any) -> np.ndarray:
    """Correct p-values for their number, by Holm's step-down method. A NaN is no test."""
    corrected = np.array(p_values, float)
    order = np.argsort(corrected)[: np.count_nonzero(~np.isnan(corrected))]
    scaled = corrected[order] * np.arange(len(order), 0, -1)
    corrected[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return corrected


def format_interval(values: Any, *, digits: int = 3, signed: bool = False) -> str:
    """`mean ± half-width`; the mean alone if the values are equal; "failed" if any is NaN."""
    mean, half = interval(values)
    if np.isnan(mean):
        return "failed"
    text = f"{mean:{'+' if signed else ''}.{digits}f}"
    # A half-width is never rounded down to 0, which would claim that nothing varied.
    return text if np.isnan(half) else f"{text} ± {max(half, 10**-digits):.{digits}f}"
