"""Bounding the work on many rows: by a sample of them, or by a sum over blocks."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool

__all__ = ["sample_rows", "sum_row_blocks"]


def sample_rows(n_rows: int, limit: int) -> np.ndarray | slice:
    """An index of all the rows, or of `limit` that are scattered among them.

    It depends on the counts alone, so what is built on the sample serves every seed. Evenly spaced
    rows would not do: in a file that cycles through its classes, they could all be of one class.
    """
    if n_rows <= limit:
        return slice(None)
    return np.sort(np.random.RandomState(0).permutation(n_rows)[:limit])


def sum_row_blocks(
    function: Callable[[Any, Bool[Array, " size"]], Any], rows: Any, block_size: int
) -> Any:
    """Add up `function(block, fresh)` over blocks of at most `block_size` rows.

    `rows` and the result are pytrees. The last block overlaps the one before it, so that nothing is
    padded or copied; `function` must leave out the rows that are not `fresh`.
    """
    n_rows = len(jax.tree.leaves(rows)[0])
    if n_rows <= block_size:
        return function(rows, jnp.ones(n_rows, bool))
    n_blocks = -(-n_rows // block_size)
    size = -(-n_rows // n_blocks)

    def term(number: Array) -> Any:
        first = jnp.minimum(number * size, n_rows - size)
        block = jax.tree.map(lambda x: lax.dynamic_slice_in_dim(x, first, size), rows)
        return function(block, first + jnp.arange(size) >= number * size)

    zero = jax.tree.map(jnp.zeros_like, jax.eval_shape(term, jnp.array(0)))
    return lax.fori_loop(
        0, n_blocks, lambda number, total: jax.tree.map(jnp.add, total, term(number)), zero
    )
