"""Small builders for the figures that several kinds of experiment share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from savh_jax.studies.findings import Panel, Series
from savh_jax.studies.summaries import interval

__all__ = ["mean_series", "panel_over"]


def mean_series(label: str, x: Sequence[float], repeats: Any) -> Series:
    """The mean of `(repeats, len(x))` values, with 95% intervals."""
    mean, half = interval(repeats)
    error = half.tolist() if len(repeats) > 1 else None
    return Series(label=label, x=list(x), y=mean.tolist(), error=error)


def panel_over(x: Sequence[float], **fields: Any) -> Panel:
    """A panel whose horizontal axis is logarithmic if `x` is nearer geometric than even."""
    steps = np.diff(np.sort(x))
    if min(x) <= 0 or len(x) < 3 or _unevenness(np.diff(np.log(np.sort(x)))) >= _unevenness(steps):
        return Panel(**fields)
    return Panel(x_scale="log", x_ticks={f"{value:g}": value for value in x}, **fields)


def _unevenness(steps: np.ndarray) -> float:
    return float(steps.std() / steps.mean())
