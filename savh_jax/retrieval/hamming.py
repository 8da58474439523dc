"""Exact Hamming search as pure functions."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int32, UInt8

__all__ = ["MISSING", "nearest"]

MISSING = 2**31 - 1


def nearest(
    query_codes: UInt8[Array, "q bytes"], database_codes: UInt8[Array, "n bytes"], k: int
) -> tuple[Int32[Array, "q k"], Int32[Array, "q k"]]:
    """Return the distances and rows of each query's `k` nearest codes; ties go to the lower row."""
    database = jnp.asarray(database_codes).T

    def one(query: Array) -> tuple[Array, Array]:
        distances = lax.population_count(query[:, None] ^ database).sum(0, dtype=jnp.int32)
        top = lax.top_k(-distances.astype(jnp.float32), min(k, len(distances)))
        values, ids = lax.optimization_barrier(top)
        spare = (0, k - len(ids))
        return (
            jnp.pad((-values).astype(jnp.int32), spare, constant_values=MISSING),
            jnp.pad(ids, spare, constant_values=-1),
        )

    return lax.map(one, jnp.asarray(query_codes))
