"""Bounding the work on many rows: by a sample of them, or a block at a time."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool

__all__ = ["map_row_blocks", "sample_rows", "sum_row_blocks"]

T = TypeVar("T")


def sample_rows(n_rows: int, limit: int) -> np.ndarray | slice:
    """An index of all the rows, or of `limit` that are scattered among them.

    It depends on the counts alone, so what is built on the sample serves every seed. Evenly spaced
    rows would not do: in a file that cycles through its classes, they could all be of one class.
    """
    if n_rows <= limit:
        return slice(None)
    return np.sort(np.random.RandomState(0).permutation(n_rows)[:limit])


class _Blocks:
    """Blocks of one size. The last overlaps the one before it, so nothing is padded or copied."""

    def __init__(self, rows: Any, limit: int) -> None:
        self.rows, self.n_rows = rows, len(jax.tree.leaves(rows)[0])
        self.count = max(1, -(-self.n_rows // limit))
        self.size = -(-self.n_rows // self.count)

    def first(self, number: Array) -> Array:
        return jnp.minimum(number * self.size, self.n_rows - self.size).astype(jnp.int32)

    def starting_at(self, first: Array) -> Any:
        return jax.tree.map(lambda x: lax.dynamic_slice_in_dim(x, first, self.size), self.rows)


def map_row_blocks(function: Callable[[Any], T], rows: Any, block_size: int) -> T:
    """Apply a row-wise `function` to at most `block_size` rows at a time, to bound its memory.

    `rows` and the result are pytrees of arrays with a leading row axis.
    """
    blocks = _Blocks(rows, block_size)
    if blocks.count == 1:
        return function(rows)

    @jax.jit  # traced once, though it is called for its shapes and then for its values
    def one_block(first: Array) -> T:
        return function(blocks.starting_at(first))

    def fill(number: Array, whole: T) -> T:
        first = blocks.first(number)
        return jax.tree.map(
            lambda x, part: lax.dynamic_update_slice_in_dim(x, part, first, 0),
            whole,
            one_block(first),
        )

    shapes = jax.eval_shape(one_block, jnp.int32(0))
    # Every value is overwritten. With zeros, XLA would claim the memory at the program's start.
    filler = lax.stop_gradient(jax.tree.leaves(rows)[0].ravel()[:1].sum())
    empty = jax.tree.map(lambda x: jnp.full((blocks.n_rows, *x.shape[1:]), filler, x.dtype), shapes)
    return lax.fori_loop(0, blocks.count, fill, empty)


def sum_row_blocks(
    function: Callable[[Any, Bool[Array, " size"]], Any], rows: Any, block_size: int
) -> Any:
    """Add up `function(block, fresh)` over blocks of at most `block_size` rows.

    `rows` and the result are pytrees. Blocks may overlap, so `function` must leave out the rows
    that are not `fresh`.
    """
    blocks = _Blocks(rows, block_size)
    if blocks.count == 1:
        return function(rows, jnp.ones(blocks.n_rows, bool))

    def term(number: Array) -> Any:
        first = blocks.first(number)
        fresh = first + jnp.arange(blocks.size) >= number * blocks.size
        return function(blocks.starting_at(first), fresh)

    zero = jax.tree.map(jnp.zeros_like, jax.eval_shape(term, jnp.array(0)))
    return lax.fori_loop(
        0, blocks.count, lambda number, total: jax.tree.map(jnp.add, total, term(number)), zero
    )
