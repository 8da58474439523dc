"""Where to cut a projection, so that rounding does not choose its bits."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from savh_jax.encoders.linear import LinearEncoder

__all__ = ["margin", "median_cut", "median_threshold"]

_MARGIN = 1e-3


def margin(projections: Float[Array, "n k"]) -> Float[Array, ""]:
    """How far above its threshold a value must be to give a 1.

    Many rows can sit exactly on a threshold: duplicates, rows with no text, or a piece of a graph
    on which an eigenvector vanishes. The margin gives them all a 0; rounding would split them.
    """
    return _MARGIN * projections.std(axis=0).max()


def median_cut(projections: Float[Array, "n k"]) -> Float[Array, " k"]:
    """The thresholds that split each column in half."""
    return jnp.median(projections, axis=0) + margin(projections)


def median_threshold(
    weights: Float[Array, "d k"], mean: Float[Array, " d"], rows: Float[Array, "n d"]
) -> LinearEncoder:
    """Cut each projection at its median over the training `rows`, which are centred by `mean`."""
    return LinearEncoder(weights, mean @ weights + median_cut(rows @ weights))
