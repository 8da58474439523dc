"""Ways to cut an epoch into batches of one shape."""

import jax
from jaxtyping import Array, Int, PRNGKeyArray

__all__ = ["shuffled_rows"]


def shuffled_rows(key: PRNGKeyArray, n_rows: int, batch_size: int) -> Int[Array, "batches size"]:
    """Row numbers in a random order, less an incomplete last batch. Few rows make one batch."""
    size = min(batch_size, n_rows)
    return jax.random.permutation(key, n_rows)[: n_rows // size * size].reshape(-1, size)
