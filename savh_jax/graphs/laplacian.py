"""Graph Laplacians as operators: a solver multiplies by one, and never asks how it is stored."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import sparse
from jaxtyping import Array, Float, Int

from savh_jax.graphs.neighbors import Graph
from savh_jax.linalg.basics import dot
from savh_jax.linalg.batching import in_turn
from savh_jax.records import record

__all__ = [
    "DENSE_ROWS",
    "DenseLaplacian",
    "Laplacian",
    "SparseLaplacian",
    "make_laplacian",
    "sparse_product",
]

DENSE_ROWS = 512
"""`storage="auto"` is dense up to this many rows."""


@record
class DenseLaplacian:
    """`diag(S 1) − S` as an `n × n` array."""

    matrix: Float[Array, "n n"]
    degrees: Float[Array, " n"]
    norm_bound: Float[Array, ""]

    def __matmul__(self, columns: Float[Array, "n k"]) -> Float[Array, "n k"]:
        return dot(self.matrix, columns)

    def to_dense(self) -> Float[Array, "n n"]:
        return self.matrix


@record
class SparseLaplacian:
    """`diag(S 1) − S` as a BCOO matrix, in row order. Entries at one position add up."""

    matrix: sparse.BCOO
    row_starts: Int[Array, " n+1"]
    degrees: Float[Array, " n"]
    norm_bound: Float[Array, ""]

    def __matmul__(self, columns: Float[Array, "n k"]) -> Float[Array, "n k"]:
        entries = (self.matrix.data, self.matrix.indices[:, 1], self.row_starts)
        return sparse_product(entries, columns)

    def to_dense(self) -> Float[Array, "n n"]:
        return self.matrix.todense()


Laplacian = DenseLaplacian | SparseLaplacian
"""Supports `L @ columns` and `to_dense()`. `norm_bound` is at least its largest eigenvalue."""


def make_laplacian(graph: Graph, storage: str = "auto") -> Laplacian:
    """Build the Laplacian of `graph`, stored `"dense"`, `"sparse"`, or by its size (`"auto"`)."""
    n, k = graph.ids.shape
    nodes = jnp.arange(n, dtype=jnp.int32)
    sources, targets = jnp.repeat(nodes, k), graph.ids.ravel().astype(jnp.int32)
    weights = graph.weights.ravel()
    degrees = graph.weights.sum(axis=1).at[targets].add(weights)
    rows = jnp.concatenate([nodes, sources, targets])
    columns = jnp.concatenate([nodes, targets, sources])
    values = jnp.concatenate([degrees, -weights, -weights])
    bound = _norm_bound(rows, columns, values, n)

    if storage == "dense" or (storage == "auto" and n <= DENSE_ROWS):
        matrix = jnp.zeros((n, n), values.dtype).at[rows, columns].add(values)
        return DenseLaplacian(matrix, degrees, bound)
    rows, columns, values = lax.sort((rows, columns, values), num_keys=2)
    row_starts = jnp.zeros(n + 1, jnp.int32).at[rows + 1].add(1).cumsum(dtype=jnp.int32)
    entries = sparse.BCOO((values, jnp.stack([rows, columns], axis=1)), shape=(n, n))
    return SparseLaplacian(entries, row_starts, degrees, bound)


def _norm_bound(rows: Array, columns: Array, values: Array, n: int) -> Float[Array, ""]:
    """Bound the eigenvalues by `max (|L| x) / x`, which holds for any positive `x`.

    Power steps on `|L|` tighten it, where twice the largest degree would be about twice too large.
    """

    def tighten(x: Array, _: None) -> tuple[Array, Array]:
        product = jax.ops.segment_sum(jnp.abs(values) * x[columns], rows, n)
        return jnp.maximum(product / (product.max() + 1e-20), 1e-10), jnp.max(product / x)

    return lax.scan(tighten, jnp.ones(n, values.dtype), length=8)[1].min()


@jax.custom_batching.custom_vmap
def sparse_product(entries: tuple[Array, Array, Array], columns: Array) -> Array:
    """Multiply by a row-sorted matrix as BCSR: on a CPU that has a native kernel, and BCOO none."""
    n = len(columns)
    with jax.default_matmul_precision("highest"):
        return sparse.BCSR(entries, shape=(n, n)) @ columns


@sparse_product.def_vmap
def _batched_sparse_product(
    size: int, batched: list, entries: tuple[Array, Array, Array], columns: Array
) -> tuple[Array, bool]:
    """Keep the native kernel under `vmap`. JAX's own rule loses it, and is ten times slower."""
    if any(batched[0]):
        return in_turn(sparse_product, batched, entries, columns), True
    _, n, k = columns.shape
    side_by_side = sparse_product(entries, columns.swapaxes(0, 1).reshape(n, size * k))
    return side_by_side.reshape(n, size, k).swapaxes(0, 1), True
