"""Finding the columns that would drown the others, such as a timestamp, an id or a price in cents.

Sizes are held as logarithms, so that features of any magnitude can be compared in float32.
The code runs on NumPy and on JAX arrays alike.
"""

import math
from typing import Any

import numpy as np
from jaxtyping import Array, Bool, Float

from savh_jax.checks import dense_rows
from savh_jax.linalg.rows import sample_rows

__all__ = ["is_ordinary", "outsized_columns"]

_SAMPLE_ROWS = 1024
_MOST_COLUMNS = 16
# As multiples of the spread of all the ordinary columns together. No column of DINOv2 features,
# SIFT histograms, tags or topics reaches 1 in either.
_SPREAD_LIMIT, _OFFSET_LIMIT = 2, 30
_HISTOGRAM_LIMIT = 10  # one bin often holds every blank patch, and the square root will tame it
_TYPICAL_LIMIT = 20  # as a multiple of one ordinary column's spread, which decides if they are few
_LOG_ZERO = -1e3


def is_ordinary(matrix: Any, rows: np.ndarray) -> bool:
    """Say on the host that some rows have no outsized column, which saves a second of compiling."""
    sample: Any = dense_rows(matrix, rows[sample_rows(len(rows), _SAMPLE_ROWS)])
    offset, gains = outsized_columns(sample, histograms=False)  # the stricter of the two limits
    return not offset.any() and bool((gains == 1).all())


def outsized_columns(
    features: Float[Array, "n d"], *, histograms: Bool[Array, ""] | bool
) -> tuple[Float[Array, " d"], Float[Array, " d"]]:
    """An offset and a gain for each column, which are exactly 0 and 1 for an ordinary one.

    A few columns, at most 16 and at most half, are shrunk to the spread of a typical one if each
    spreads much farther than all the rest together. These, and any column that stays very far from
    zero, are shifted so that their value nearest to zero becomes zero.
    """
    xp, sample = features.__array_namespace__(), features[sample_rows(len(features), _SAMPLE_ROWS)]
    present = xp.any(sample != 0, axis=1, keepdims=True)
    spreads = _log_spreads(sample, present)
    varying = spreads > _LOG_ZERO

    # Try each of the widest columns as the last outsized one. The lowest that passes sets the cut.
    cuts = xp.sort(spreads)[-_MOST_COLUMNS:]
    below = varying[None, :] & (spreads[None, :] < cuts[:, None])
    n_below = below.sum(axis=1, dtype=cuts.dtype)
    margins = xp.maximum(
        xp.log(xp.where(histograms, _HISTOGRAM_LIMIT, _SPREAD_LIMIT)),
        math.log(_TYPICAL_LIMIT) - _log(n_below) / 2,
    )
    passes = (cuts > _log_norm(spreads[None, :], below) + margins) & (2 * n_below >= varying.sum())
    wide = varying & (spreads >= xp.where(passes, cuts, xp.inf).min())

    ordinary = varying & ~wide
    together = _log_norm(spreads, ordinary)
    typical = together - _log(ordinary.sum(dtype=spreads.dtype)) / 2
    low = xp.where(present, sample, xp.inf).min(axis=0)
    high = xp.where(present, sample, -xp.inf).max(axis=0)
    nearest = xp.where(low > 0, low, xp.where(high < 0, high, 0))
    far = ordinary.any() & (_log(xp.abs(nearest)) > together + math.log(_OFFSET_LIMIT))
    return xp.where(wide | far, nearest, 0), xp.exp(xp.where(wide, typical - spreads, 0))


def _log_spreads(sample: Float[Array, "m d"], present: Bool[Array, "m 1"]) -> Float[Array, " d"]:
    """About each column's standard deviation, from the gaps between random pairs of rows.

    Gaps that are not zero are averaged by their square roots, so one wild row counts for little.
    """
    xp = sample.__array_namespace__()
    order = np.random.RandomState(0).permutation(len(sample))
    partners = np.roll(order, 1)[order.argsort()]
    gaps = xp.where(present & present[partners], xp.abs(sample / 2 - sample[partners] / 2), 0)
    n_gaps = xp.sum(gaps > 0, axis=0, dtype=sample.dtype)
    mean_root = xp.where(gaps > 0, xp.sqrt(xp.where(gaps > 0, gaps, 1)), 0).sum(
        axis=0
    ) / xp.maximum(n_gaps, 1)
    share = n_gaps / xp.maximum(present.sum(dtype=sample.dtype), 1)
    return 2 * _log(mean_root) + _log(2 * share) / 2


def _log_norm(logs: Array, among: Array) -> Array:
    xp = logs.__array_namespace__()
    logs = xp.where(among, logs, _LOG_ZERO)
    largest = logs.max(axis=-1, keepdims=True)
    return largest[..., 0] + xp.log(xp.exp(2 * (logs - largest)).sum(axis=-1)) / 2


def _log(x: Array) -> Array:
    """A logarithm that is finite at 0, with a finite derivative."""
    xp = x.__array_namespace__()
    return xp.where(x > 0, xp.log(xp.where(x > 0, x, 1)), _LOG_ZERO)
