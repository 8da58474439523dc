"""Hash functions that put one non-linear step before or after a linear one."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from savh_jax.encoders.linear import LinearEncoder
from savh_jax.graphs.neighbors import Neighbors, nearest_neighbors
from savh_jax.linalg.basics import unit_rows
from savh_jax.records import record, static, stored

__all__ = ["AnchorGraphEncoder", "CosineEncoder", "DirectionEncoder", "anchor_weights"]


@stored("cosine")
@record
class CosineEncoder:
    """`cos(phase(features)) + offset`."""

    phase: LinearEncoder
    offset: Float[Array, " n_bits"]

    def __call__(self, features: Float[Array, "n d"]) -> Float[Array, "n n_bits"]:
        return jnp.cos(self.phase(features)) + self.offset[None, :]


@stored("direction")
@record
class DirectionEncoder:
    """`linear(unit(features − mean))`."""

    mean: Float[Array, " d"]
    linear: LinearEncoder

    def __call__(self, features: Float[Array, "n d"]) -> Float[Array, "n n_bits"]:
        return self.linear(unit_rows(features - self.mean[None, :]))


def anchor_weights(nearest: Neighbors, gamma: Array, n_anchors: int) -> Float[Array, "n m"]:
    """Each row's `exp(−gamma ‖row − anchor‖²)` at its `nearest` anchors, scaled to sum to 1."""
    shares = jax.nn.softmax(-gamma * nearest.squared_distances, axis=1)
    rows = jnp.arange(len(shares))[:, None]
    return jnp.zeros((len(shares), n_anchors), shares.dtype).at[rows, nearest.ids].set(shares)


@stored("anchor-graph")
@record
class AnchorGraphEncoder:
    """`linear(anchor_weights(features))`."""

    anchors: Float[Array, "m d"]
    gamma: Float[Array, ""]
    linear: LinearEncoder
    n_neighbors: int = static()

    def __call__(self, features: Float[Array, "n d"]) -> Float[Array, "n n_bits"]:
        nearest = nearest_neighbors(features, self.n_neighbors, among=self.anchors)
        return self.linear(anchor_weights(nearest, self.gamma, len(self.anchors)))
