"""Refusals that several methods share, decided by sizes alone."""

from savh_jax.methods.method import Sizes
from savh_jax.methods.params import Params

__all__ = ["MAX_GRAPH_ROWS", "check_bits_fit_features", "check_graph", "check_rows"]

MAX_GRAPH_ROWS = 100_000
"""For the methods that compare all pairs of rows, in blocks."""


def check_bits_fit_features(params: Params, sizes: Sizes) -> None:
    """For the methods that give each bit a direction of its own."""
    if params.n_bits > sizes.n_image:
        raise ValueError(
            f"n_bits is {params.n_bits:,}, but this method gives at most one bit for each picture "
            f"feature, and there are {sizes.n_image:,}"
        )


def check_rows(sizes: Sizes, limit: int = MAX_GRAPH_ROWS) -> None:
    """For the methods whose work grows with the square of the training rows, or faster."""
    if sizes.n_rows > limit:
        raise ValueError(
            f"this method compares all pairs of training rows, and takes at most {limit:,}; "
            f"there are {sizes.n_rows:,}, so train on a sample"
        )


def check_graph(n_bits: int, n_neighbors: int, sizes: Sizes, limit: int = MAX_GRAPH_ROWS) -> None:
    """For the methods whose bits are eigenvectors of a neighbour graph, other than the constant."""
    check_rows(sizes, limit)
    for name, value in (("n_bits", n_bits), ("n_neighbors", n_neighbors)):
        if value >= sizes.n_rows:
            raise ValueError(
                f"{name} is {value:,}, but this method needs more training rows than that, and "
                f"there are {sizes.n_rows:,}"
            )
