"""Adaptive-neighbour graphs: rows of weights that lie on the probability simplex."""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float

from savh_jax.graphs.neighbors import Neighbors, nearest_neighbors
from savh_jax.linalg.basics import unit_rows

__all__ = ["adaptive_weights", "paired_candidates", "project_rows_on_simplex"]

_SMALLEST_TOTAL = 1e-12
_TIE_ROUNDINGS = 32


def paired_candidates(
    image: Float[Array, "n d"], text: Float[Array, "n e"] | None, k: int
) -> tuple[Neighbors, Neighbors]:
    """Each row's `k + 1` nearest others by picture and by text, each row standardised on its own.

    A row with no text takes its picture's list for both, and is the last choice of other texts.
    Otherwise the first few such rows would be the neighbours of nearly everything.
    """
    by_image, _ = _candidates(image, k)
    if text is None:
        return by_image, by_image
    by_text, present = _candidates(text, k)
    return by_image, jax.tree.map(lambda t, i: jnp.where(present, t, i), by_text, by_image)


def _candidates(features: Float[Array, "n d"], k: int) -> tuple[Neighbors, Bool[Array, "n 1"]]:
    present = jnp.ptp(features, axis=1, keepdims=True) > 0
    directions = unit_rows(jnp.where(present, features - features.mean(axis=1, keepdims=True), 0))
    points = jnp.concatenate([directions, 2 * (~present).astype(features.dtype)], axis=1)
    distances, ids = nearest_neighbors(points, k + 1)
    return Neighbors((features.shape[1] - 1) * distances, ids), present


def adaptive_weights(
    distances: Float[Array, "n k+1"],
    pull: Float[Array, "n k+1"] | None = None,
    *,
    sort: bool = False,
) -> Float[Array, "n k+1"]:
    """Weigh each candidate by how much less it costs than the last, which gets 0.

    The cost is the squared distance less `pull`. Where all tie, the first `k` share equally.

    Args:
        distances: squared, rising along each row.
        pull: if it makes some candidate cost more than the last, the row sums to more than 1.
        sort: compare with the costliest candidate instead, so that every row sums to 1.
    """
    k = distances.shape[1] - 1
    gaps = distances[:, -1:] - distances
    # Tag vectors often tie exactly, and rounding must not choose among them.
    rounding = _TIE_ROUNDINGS * jnp.finfo(distances.dtype).eps * distances[:, -1:]
    gaps = jnp.where(gaps > rounding, gaps, 0)
    if pull is not None:
        gaps += pull - pull[:, -1:]
    if sort:
        gaps -= gaps.min(axis=1, keepdims=True)
    total = gaps.sum(axis=1, keepdims=True)
    tied = jnp.abs(total) < _SMALLEST_TOTAL
    equal = (jnp.arange(k + 1)[None, :] < k).astype(gaps.dtype) / k
    return jnp.where(tied, equal, jnp.maximum(gaps / jnp.where(tied, 1, total), 0))


def project_rows_on_simplex(
    values: Float[Array, "n k"], support: Bool[Array, "n k"]
) -> Float[Array, "n k"]:
    """The nearest rows that are non-negative, sum to 1, and are zero outside `support`."""
    largest = jnp.max(values, axis=1, keepdims=True, where=support, initial=-jnp.inf)
    # Whatever lies 1 or more below a row's largest entry gets nothing.
    shifted = jnp.where(support, jnp.maximum(values - largest, -2), -2)
    return jax.vmap(optax.projections.projection_simplex)(shifted)
