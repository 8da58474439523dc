"""Taking out the mean, exactly enough that a constant column becomes 0."""

import jax.numpy as jnp
from jaxtyping import Array, Float

__all__ = ["center"]


def center(
    rows: Float[Array, "n d"], *, words: bool = False
) -> tuple[Float[Array, " d"], Float[Array, "n d"]]:
    """The mean, and the rows less it. Among `words`, an empty row is missing: it stays 0."""
    present = jnp.any(rows != 0, axis=1, keepdims=True) if words else jnp.ones((len(rows), 1), bool)
    n_present = jnp.maximum(present.sum(dtype=rows.dtype), 1)
    mean = jnp.zeros_like(rows[:1])
    # The second pass takes out the first one's rounding, which would make a constant column vary.
    for _ in range(2):
        mean += jnp.where(present, rows - mean, 0).sum(axis=0, keepdims=True) / n_present
    return mean[0], jnp.where(present, rows - mean, 0)
