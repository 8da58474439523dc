"""Neighbours among rows of which some are missing, and the normalised Laplacian of their graph."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from savh_jax.graphs.laplacian import Laplacian
from savh_jax.graphs.neighbors import Neighbors, nearest_neighbors
from savh_jax.linalg.basics import safe_inverse

__all__ = ["normalized_product", "present_neighbors"]


def present_neighbors(rows: Float[Array, "n d"], k: int) -> tuple[Neighbors, Bool[Array, "n k"]]:
    """Each centred row's neighbours, and which of those pairs join two rows that are not zero.

    A row of zeros is missing. Left at the centre it would be near every other row, so it is moved
    out of reach along an axis of its own.
    """
    present = jnp.any(rows != 0, axis=1)
    far = jnp.where(present, 0, 3 * jnp.linalg.norm(rows, axis=1).max())
    found = nearest_neighbors(jnp.column_stack([rows, far]), k)
    return found, present[:, None] & present[found.ids]


def normalized_product(laplacian: Laplacian, columns: Float[Array, "n k"]) -> Float[Array, "n k"]:
    """`D^(−1/2) (D − A) D^(−1/2) columns`, whose norm is at most 2.

    A row with no edges gets 1 on the diagonal, as in `I − D^(−1/2) A D^(−1/2)`, so that it does not
    claim a low eigenvector for itself.
    """
    degrees = laplacian.degrees[:, None]
    scale = lax.sqrt(safe_inverse(degrees))
    return jnp.where(degrees > 0, scale * (laplacian @ (scale * columns)), columns)
