"""Connected components, under `jit`."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

from savh_jax.graphs.neighbors import Graph

__all__ = ["connected_components"]


def connected_components(graph: Graph) -> Int[Array, " n"]:
    """Number each row's component from 0, in order of first row. Only positive weights join."""
    rows = jnp.arange(len(graph.ids), dtype=graph.ids.dtype)
    ends = jnp.where(graph.weights > 0, graph.ids, rows[:, None])

    def merge(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        # Hang each tree's root under the lowest root that it touches, then flatten the trees, so
        # that even a long chain takes few rounds.
        roots = carry[1]
        here, there = roots[:, None], roots[ends]
        parents = roots.at[jnp.maximum(here, there)].min(jnp.minimum(here, there))
        return roots, lax.while_loop(lambda p: jnp.any(p[p] != p), lambda p: p[p], parents)

    _, roots = lax.while_loop(lambda carry: jnp.any(carry[0] != carry[1]), merge, (rows - 1, rows))
    return jnp.cumsum(roots == rows, dtype=jnp.int32)[roots] - 1
