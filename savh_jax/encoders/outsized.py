"""Finding the columns that would drown the others, such as a timestamp, an id or a price in cents.

Sizes are held as logarithms, so that features of any magnitude can be compared in float32.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from savh_jax.linalg.basics import largest_columns, signed_root
from savh_jax.linalg.rows import sample_rows

__all__ = ["outsized_columns"]

_SAMPLE_ROWS = 1024
_MOST_COLUMNS = 16
# As multiples of the spread of all the ordinary columns together. No column of DINOv2 features,
# SIFT histograms, tags or topics reaches 1 in either.
_SPREAD_LIMIT, _OFFSET_LIMIT = 2, 30
_HISTOGRAM_LIMIT = 10  # one bin often holds every blank patch, and the square root will tame it
_TYPICAL_LIMIT = 20  # as a multiple of one ordinary column's spread, which decides if they are few
_LOG_ZERO = -1e3


def outsized_columns(
    features: Float[Array, "n d"], *, histograms: Bool[Array, ""] | bool
) -> tuple[Float[Array, " d"], Float[Array, " d"]]:
    """An offset and a gain for each column, which are exactly 0 and 1 for an ordinary one.

    A few columns, at most 16 and at most half, are shrunk to the spread of a typical one if each
    spreads much farther than all the rest together. These, and any column that stays very far from
    zero, are shifted so that their value nearest to zero becomes zero.
    """
    sample = features[sample_rows(len(features), _SAMPLE_ROWS)]
    present = jnp.any(sample != 0, axis=1, keepdims=True)
    spreads = _log_spreads(sample, present)
    varying = spreads > _LOG_ZERO

    # Try each of the widest columns as the last outsized one. The lowest that passes sets the cut.
    cuts = spreads[largest_columns(spreads[None, :], min(_MOST_COLUMNS, len(spreads)))[0]]
    below = varying[None, :] & (spreads[None, :] < cuts[:, None])
    n_below = below.sum(axis=1, dtype=cuts.dtype)
    margins = jnp.maximum(
        jnp.log(jnp.where(histograms, _HISTOGRAM_LIMIT, _SPREAD_LIMIT)),
        math.log(_TYPICAL_LIMIT) - _log(n_below) / 2,
    )
    passes = (cuts > _log_norm(spreads[None, :], below) + margins) & (2 * n_below >= varying.sum())
    wide = varying & (spreads >= jnp.where(passes, cuts, jnp.inf).min())

    ordinary = varying & ~wide
    together = _log_norm(spreads, ordinary)
    typical = together - _log(ordinary.sum(dtype=spreads.dtype)) / 2
    low = jnp.where(present, sample, jnp.inf).min(axis=0)
    high = jnp.where(present, sample, -jnp.inf).max(axis=0)
    nearest = jnp.where(low > 0, low, jnp.where(high < 0, high, 0))
    far = ordinary.any() & (_log(jnp.abs(nearest)) > together + math.log(_OFFSET_LIMIT))
    return jnp.where(wide | far, nearest, 0), jnp.exp(jnp.where(wide, typical - spreads, 0))


def _log_spreads(sample: Float[Array, "m d"], present: Bool[Array, "m 1"]) -> Float[Array, " d"]:
    """About each column's standard deviation, from the gaps between random pairs of rows.

    Gaps that are not zero are averaged by their square roots, so one wild row counts for little.
    """
    order = np.random.RandomState(0).permutation(len(sample))
    partners = np.roll(order, 1)[order.argsort()]
    gaps = jnp.where(present & present[partners], jnp.abs(sample / 2 - sample[partners] / 2), 0)
    n_gaps = jnp.sum(gaps > 0, axis=0, dtype=sample.dtype)
    mean_root = signed_root(gaps).sum(axis=0) / jnp.maximum(n_gaps, 1)
    share = n_gaps / jnp.maximum(present.sum(dtype=sample.dtype), 1)
    return 2 * _log(mean_root) + _log(2 * share) / 2


def _log_norm(logs: Array, among: Array) -> Array:
    return jax.nn.logsumexp(2 * jnp.where(among, logs, _LOG_ZERO), axis=-1) / 2


def _log(x: Array) -> Array:
    """A logarithm that is finite at 0, with a finite derivative."""
    return jnp.where(x > 0, jnp.log(jnp.where(x > 0, x, 1)), _LOG_ZERO)
