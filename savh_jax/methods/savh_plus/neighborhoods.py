"""Each row's nearest anchors, as one step of a random walk."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from savh_jax.graphs.neighbors import nearest_neighbors
from savh_jax.linalg.rows import sample_rows
from savh_jax.linalg.sparse import SparseRows, sparse_product

__all__ = ["Neighborhoods", "neighborhoods"]

_SHARPNESS = 8.0
_ONE_SIDED_WEIGHT = 0.05


class Neighborhoods(NamedTuple):
    """`P`: row `i` has `weights[i]`, which sum to 1, at the rows `ids[i]`."""

    weights: Float[Array, "n k"]
    ids: Int[Array, "n k"]

    def average(self, values: Float[Array, "n width"]) -> Float[Array, "n width"]:
        """`P @ values`."""
        n, k = self.ids.shape
        row_starts = k * jnp.arange(n + 1, dtype=self.ids.dtype)
        return sparse_product(
            SparseRows(self.weights.ravel(), self.ids.ravel(), row_starts), values
        )


def neighborhoods(points: Float[Array, "n d"], k: int, n_anchors: int) -> Neighborhoods:
    """Weigh the neighbours that points of length 1 have among a sample of them, the anchors.

    A point lists its `k + 1` nearest anchors, and is not its own neighbour. The cost is linear in
    the points.

    A member of a small group has strangers among those, which would draw it into a larger group. So
    a neighbour counts for less if it is distant, if it has many close neighbours of its own, or if
    this point lies beyond them all.
    """
    rows = np.arange(len(points), dtype=np.int32)
    anchors = sample_rows(len(points), n_anchors)
    distances, places = nearest_neighbors(points, k + 1, among=points[anchors])
    ids = jnp.asarray(rows[anchors])[places]
    is_other = ids != jnp.arange(len(ids), dtype=ids.dtype)[:, None]
    closeness = jnp.where(is_other, jnp.exp(-_SHARPNESS / 2 * distances), 0)
    mutual = distances <= distances.max(axis=1)[ids] + 1e-5
    weights = closeness * lax.rsqrt(closeness.sum(axis=1))[ids]
    weights = jnp.where(mutual, weights, _ONE_SIDED_WEIGHT * weights)
    return Neighborhoods(weights / weights.sum(axis=1, keepdims=True), ids)
