"""The product of a sparse matrix and a dense one, which rounds alike in every run."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero
from jax.experimental import sparse
from jaxtyping import Array, Float, Int

from savh_jax.linalg.batching import map_batch

__all__ = ["SparseRows", "product_by_gathers", "sparse_product"]

_ENTRIES_PER_PASS = 32


class SparseRows(NamedTuple):
    """A square matrix's entries in row order. Entries at one position add up."""

    values: Float[Array, " entries"]
    ids: Int[Array, " entries"]
    row_starts: Int[Array, " n+1"]


@jax.custom_jvp
def sparse_product(matrix: SparseRows, columns: Float[Array, "n k"]) -> Float[Array, "n k"]:
    """`matrix @ columns`."""
    return _product(matrix, columns)


@functools.partial(sparse_product.defjvp, symbolic_zeros=True)
def _product_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """The tangent is left to JAX's BCOO product, which it knows how to transpose."""
    (matrix, columns), (changed, column_changes) = primals, tangents
    n, entries = len(columns), len(matrix.ids)
    rows = jnp.repeat(jnp.arange(n), jnp.diff(matrix.row_starts), total_repeat_length=entries)
    places = jnp.stack([rows.astype(matrix.ids.dtype), matrix.ids], axis=1)
    terms = [
        sparse.BCOO((values, places), shape=(n, n)) @ factor
        for values, factor in ((changed.values, columns), (matrix.values, column_changes))
        if not isinstance(values, SymbolicZero) and not isinstance(factor, SymbolicZero)
    ]
    return sparse_product(matrix, columns), sum(terms, jnp.zeros_like(columns))


@jax.custom_batching.custom_vmap
def _product(matrix: SparseRows, columns: Array) -> Array:
    return lax.platform_dependent(matrix, columns, cpu=_product_as_bcsr, default=product_by_gathers)


@_product.def_vmap
def _batched_product(size: int, batched: list, matrix: SparseRows, columns: Array) -> tuple:
    """Keep the native kernel under `vmap`. JAX's own rule loses it, and is ten times slower."""
    if any(batched[0]):
        return map_batch(_product, batched, matrix, columns), True
    _, n, k = columns.shape
    side_by_side = _product(matrix, columns.swapaxes(0, 1).reshape(n, size * k))
    return side_by_side.reshape(n, size, k).swapaxes(0, 1), True


def _product_as_bcsr(matrix: SparseRows, columns: Array) -> Array:
    """On a CPU, BCSR has a native kernel, and BCOO none."""
    return sparse.BCSR(matrix, shape=(len(columns),) * 2) @ columns


def product_by_gathers(matrix: SparseRows, columns: Float[Array, "n k"]) -> Float[Array, "n k"]:
    """Add up a few entries of every row in each pass.

    On a GPU, JAX's sparse matrices add by a scatter, in another order each time, and XLA's ordered
    scatter makes a whole sweep ten times slower.
    """
    firsts, ends = matrix.row_starts[:-1, None], matrix.row_starts[1:, None]
    offsets = jnp.arange(_ENTRIES_PER_PASS, dtype=firsts.dtype)[None, :]

    def add(number: Array, total: Array) -> Array:
        places = firsts + number * _ENTRIES_PER_PASS + offsets
        values = jnp.where(places < ends, matrix.values[places], 0)
        ids = jnp.where(places < ends, matrix.ids[places], 0)
        return total + jnp.sum(values[:, :, None] * columns[ids], axis=1)

    n_passes = -(-jnp.max(ends - firsts) // _ENTRIES_PER_PASS)
    return lax.fori_loop(0, n_passes, add, jnp.zeros_like(columns))
