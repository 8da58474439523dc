"""The pieces of a similarity-preserving loss: cosines of features, cosines of codes, their gap."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from savh_jax.linalg.basics import Scalar, dot, unit_rows
from savh_jax.training.pairs import Pairs

__all__ = [
    "Cosines",
    "code_cosines",
    "joint_directions",
    "joint_similarities",
    "mse",
    "reconstruction_loss",
    "signed_similarities",
    "unit_codes",
    "with_coherence",
]

_SHORTEST_CODE = 1e-2  # a row with no text can start at 0, where a direction has no gradient


class Cosines(NamedTuple):
    """Between a batch's relaxed codes. In `cross`, rows are pictures and columns are texts."""

    image: Float[Array, "n n"]
    cross: Float[Array, "n n"]
    text: Float[Array, "n n"]


def signed_similarities(features: Pairs) -> Pairs:
    """`2 cos − 1` between the rows of each modality."""
    return Pairs(*(2 * dot(x, x.T) - 1 for x in map(unit_rows, features)))


def joint_similarities(features: Pairs, image_share: Scalar) -> Float[Array, "n n"]:
    """The modalities' `signed_similarities`, mixed in these shares."""
    image, text = signed_similarities(features)
    return image_share * image + (1 - image_share) * text


def joint_directions(features: Pairs, image_share: Scalar) -> Float[Array, "n d+e"]:
    """Rows whose products are the modalities' cosines, mixed in these shares."""
    image, text = map(unit_rows, features)
    return jnp.concatenate([jnp.sqrt(image_share) * image, jnp.sqrt(1 - image_share) * text], 1)


def with_coherence(
    similarities: Float[Array, "n n"], shares: Float[Array, "n m"], part: Scalar, scale: Scalar
) -> Float[Array, "n n"]:
    """Mix signed similarities with `2 scale P Pᵀ − 1`, for the batch's rows of `P`."""
    return (1 - part) * similarities + part * (2 * scale * dot(shares, shares.T) - 1)


def unit_codes(codes: Float[Array, "n k"]) -> Float[Array, "n k"]:
    """Rows at length 1, with a bounded gradient."""
    squares = jnp.sum(codes**2, axis=1, keepdims=True)
    return codes * lax.rsqrt(jnp.maximum(squares, _SHORTEST_CODE**2))


def code_cosines(codes: Pairs) -> Cosines:
    image, text = map(unit_codes, codes)
    return Cosines(dot(image, image.T), dot(image, text.T), dot(text, text.T))


def mse(a: Array, b: Scalar, mask: Array | None = None) -> Float[Array, ""]:
    """The mean squared difference, over the entries within `mask`."""
    return jnp.mean((a - b) ** 2, where=mask)


def reconstruction_loss(
    cosines: Cosines, target: Float[Array, "n n"], kappa: Scalar, mask: Array | None = None
) -> Float[Array, ""]:
    """The cross-modal cosines' error, and `kappa` times that of each modality's own."""
    within = mse(cosines.image, target, mask) + mse(cosines.text, target, mask)
    return mse(cosines.cross, target, mask) + kappa * within
