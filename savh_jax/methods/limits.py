"""Refusals that the baselines share: of sizes before a fit, and of data with nothing in it."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Bool

from savh_jax.methods.method import Sizes
from savh_jax.methods.params import Params

__all__ = [
    "MAX_GRAPH_ROWS",
    "check_all_pairs",
    "check_bits_fit_features",
    "check_enough_rows",
    "check_graph",
    "uninformative",
]

MAX_GRAPH_ROWS = 100_000

SAME_PICTURES = "all training pictures have the same features, so there is nothing to learn"
SAME_TEXT = "all training rows have the same text or none, and this method learns from text"
SAME_LABELS = "all training rows have the same labels, and this method learns from labels"


def uninformative(
    image: Array, text: Array | None = None, labels: Array | None = None
) -> dict[str, Bool[Array, ""]]:
    """The errors for inputs in which every row is the same. Centre the text first."""
    inputs = {SAME_PICTURES: image, SAME_TEXT: text, SAME_LABELS: labels}
    return {message: jnp.all(x == x[:1]) for message, x in inputs.items() if x is not None}


def check_bits_fit_features(params: Params, sizes: Sizes) -> None:
    """For the methods that give each bit a direction of its own."""
    if params.n_bits > sizes.n_image:
        raise ValueError(
            f"n_bits is {params.n_bits:,}, but this method gives at most one bit for each picture "
            f"feature, and there are {sizes.n_image:,}"
        )


def check_all_pairs(n_rows: int, limit: int = MAX_GRAPH_ROWS) -> None:
    """For the methods whose work grows with the square of the training rows, or faster."""
    if n_rows > limit:
        raise ValueError(
            f"this method compares all pairs of training rows, and takes at most {limit:,}; "
            f"there are {n_rows:,}, so train on a sample"
        )


def check_enough_rows(name: str, value: int, needed: int, n_rows: int) -> None:
    """Refuse a parameter whose value asks for more training rows than there are."""
    if needed > n_rows:
        raise ValueError(
            f"{name} is {value:,}, which needs at least {needed:,} training rows, but there are "
            f"{n_rows:,}; lower it, or use more training rows"
        )


def check_graph(params: Any, sizes: Sizes, limit: int = MAX_GRAPH_ROWS) -> None:
    """For the methods whose bits are eigenvectors of a neighbour graph, other than the constant."""
    check_all_pairs(sizes.n_rows, limit)
    check_enough_rows("n_bits", params.n_bits, params.n_bits + 1, sizes.n_rows)
    check_enough_rows("n_neighbors", params.n_neighbors, params.n_neighbors + 1, sizes.n_rows)
