"""One modality's training rows: centred, sampled, factorised, or reduced to principal axes."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from savh_jax.encoders.linear import Ridge, factor_ridge
from savh_jax.linalg.eigen import top_left_singular_vectors
from savh_jax.methods.params import Params
from savh_jax.methods.stages import stage

__all__ = [
    "Principal",
    "View",
    "Views",
    "center",
    "principal",
    "principal_axes",
    "uninformative",
    "unlabelled",
    "views",
]

SAME_PICTURES = "all training pictures have the same features, so there is nothing to learn"
SAME_TEXT = "all training rows have the same text or none, and this method learns from text"
SAME_LABELS = "all training rows have the same labels, and this method learns from labels"


def center(
    rows: Float[Array, "n d"], *, words: bool = False
) -> tuple[Float[Array, " d"], Float[Array, "n d"]]:
    """The mean, and the rows less it. Among `words`, an empty row is missing: it stays 0."""
    present = jnp.any(rows != 0, axis=1, keepdims=True) if words else jnp.ones((len(rows), 1), bool)
    n_present = jnp.maximum(present.sum(dtype=rows.dtype), 1)
    mean = jnp.zeros_like(rows[:1])
    # The second pass takes out the first one's rounding, which would make a constant column vary.
    for _ in range(2):
        mean += jnp.where(present, rows - mean, 0).sum(axis=0, keepdims=True) / n_present
    return mean[0], jnp.where(present, rows - mean, 0)


def uninformative(image: Array, text: Array | None = None) -> dict[str, Bool[Array, ""]]:
    """The errors for centred inputs that are all zeros."""
    inputs = {SAME_PICTURES: image, SAME_TEXT: text}
    return {message: jnp.all(rows == 0) for message, rows in inputs.items() if rows is not None}


def unlabelled(labels: Float[Array, "n c"]) -> dict[str, Bool[Array, ""]]:
    """The error for labels that tell no two rows apart."""
    return {SAME_LABELS: jnp.all(labels == labels[:1])}


class View(NamedTuple):
    """Centred rows, with the SVD that serves every ridge penalty."""

    mean: Float[Array, " d"]
    rows: Float[Array, "n d"]
    ridge: Ridge


class Views(NamedTuple):
    """Both modalities."""

    image: View
    text: View

    @property
    def errors(self) -> dict[str, Bool[Array, ""]]:
        return uninformative(self.image.rows, self.text.rows)


@stage()
def views(params: Params, image: Array, text: Array) -> Views:
    both = center(image), center(text, words=True)
    return Views(*(View(mean, rows, factor_ridge(rows)) for mean, rows in both))


class Principal(NamedTuple):
    """Principal axes, unwhitened, and the rows along them. Axes past the rank are zero."""

    mean: Float[Array, " d"]
    axes: Float[Array, "d k"]
    coordinates: Float[Array, "n k"]


def principal_axes(rows: Float[Array, "n d"], k: int) -> Principal:
    """The `k` axes of most variance."""
    mean, rows = center(rows)
    axes = top_left_singular_vectors(rows.T, k)
    return Principal(mean, axes, rows @ axes)


@stage()
def principal(params: Params, image: Array) -> Principal:
    return principal_axes(image, min(params.n_bits, image.shape[1]))
