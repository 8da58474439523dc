"""Ways to cut an epoch into batches of one shape."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

__all__ = ["Edges", "list_edges", "random_edges", "shuffled_rows"]


def shuffled_rows(key: PRNGKeyArray, n_rows: int, batch_size: int) -> Int[Array, "batches size"]:
    """Row numbers in a random order, less an incomplete last batch. Few rows make one batch."""
    size = min(batch_size, n_rows)
    return jax.random.permutation(key, n_rows)[: n_rows // size * size].reshape(-1, size)


class Edges(NamedTuple):
    """Directed edges and their weights."""

    sources: Int[Array, "*edges"]
    targets: Int[Array, "*edges"]
    weights: Float[Array, "*edges"]


def list_edges(weights: Float[Array, "n k"], ids: Int[Array, "n k"]) -> Edges:
    """Every entry of a graph's neighbour lists, with those of positive weight first."""
    order = jnp.argsort(weights.ravel() <= 0)
    return Edges(order // ids.shape[1], ids.ravel()[order], weights.ravel()[order])


def random_edges(key: PRNGKeyArray, edges: Edges, n_edges: int, batch_size: int) -> Edges:
    """Batches of about `n_edges` in all, drawn evenly and with replacement from `list_edges`."""
    size = min(batch_size, n_edges)
    chosen = jax.random.randint(key, (n_edges // size, size), 0, jnp.sum(edges.weights > 0))
    return jax.tree.map(lambda x: x[chosen], edges)
