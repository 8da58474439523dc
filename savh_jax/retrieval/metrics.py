"""Scores of a ranking, as pure functions."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Integer, UInt8

from savh_jax.encoders.bits import unpack_bits

__all__ = ["average_precision", "code_statistics", "relevance"]


def relevance(
    query_labels: Integer[Array, "q w"],
    database_labels: Integer[Array, "n w"],
    ids: Int[Array, "q k"],
) -> Bool[Array, "q k"]:
    """Say which results share a label with their query. Labels come from `pack_labels`."""
    query, found = jnp.asarray(query_labels)[:, None], jnp.asarray(database_labels)[ids]
    if query.dtype == jnp.uint32:
        return ((query & found) != 0).any(-1) & (ids >= 0)
    query, found = query[..., None], found[..., None, :]
    return ((query == found) & (query >= 0)).any((-1, -2)) & (ids >= 0)


def average_precision(hits: Bool[Array, "*q k"]) -> Float[Array, "*q"]:
    """Return the mean precision at each query's hits; a query with no hit scores 0."""
    found = jnp.cumsum(hits, axis=-1)
    precision = found / jnp.cumsum(jnp.ones_like(found), axis=-1)
    return jnp.where(hits, precision, 0).sum(-1) / jnp.maximum(hits.sum(-1), 1)


def code_statistics(codes: UInt8[Array, "n bytes"], n_bits: int) -> dict[str, Array]:
    """Return the number of `distinct_codes` and the `bit_balance` (1 even, 0 constant)."""
    ordered = codes[jnp.lexsort(codes.T)]
    ones = unpack_bits(codes, n_bits).mean(0)
    return {
        "distinct_codes": 1 + (ordered[1:] != ordered[:-1]).any(1).sum(),
        "bit_balance": 1 - jnp.abs(2 * ones - 1).mean(),
    }
