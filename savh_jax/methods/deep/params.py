"""The parameters that every deep method takes, and the sizes that they allow."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from savh_jax.methods.method import Method, Sizes
from savh_jax.methods.params import Params, choice, count, flag, weight
from savh_jax.records import record
from savh_jax.training.optimizers import OPTIMIZERS

__all__ = [
    "DeepParams",
    "SimilarityParams",
    "check_dense",
    "check_neighbors",
    "deep_method",
    "share",
]

MAX_ALL_PAIRS_ROWS = 100_000
MAX_DENSE_ROWS = 30_000
MAX_WEIGHTS = 500_000_000


def share(value: float, doc: str) -> Any:
    """A weight from 0 to 1."""
    return weight(value, doc, maximum=1.0)


@record
class DeepParams(Params):
    """The network's width, and how it is trained."""

    n_hidden: int = count(512, "units in a hidden layer", maximum=16_384)
    n_epochs: int = count(30, "passes over the training rows", maximum=100_000)
    batch_size: int = count(128, "pairs in a batch", minimum=2, maximum=8192)
    optimizer: str = choice("adam", OPTIMIZERS, "the update rule")
    learning_rate: float = weight(2e-3, "step size", positive=True)
    text_learning_rate: float | None = weight(
        None, "step size of the text network; None is learning_rate", positive=True
    )
    momentum: float = weight(0.9, "decay of the optimiser's running mean", maximum=0.9999)
    weight_decay: float = weight(0.0, "L2 penalty on weights and biases")
    n_validation: int = count(
        0,
        "training pairs held out to choose the epoch; 0 takes the last",
        minimum=0,
        maximum=10_000,
    )


@record
class SimilarityParams(DeepParams):
    """For the methods that fit the codes' cosines to a target matrix."""

    center_target: bool = flag(True, "shift each batch's target so that its mean is 0")

    def centered(self, target: Float[Array, "n n"], mask: Array | None = None) -> Array:
        """If asked, shift a target's entries off the diagonal, and within `mask`, to mean 0.

        `2 cos − 1` suits features whose cosines spread over [0, 1]. Those of tags, or of centred
        features, are mostly near 0, and a target near −1 is best met by giving all pictures one
        code and all texts its opposite.
        """
        counted = ~jnp.eye(len(target), dtype=bool) & (True if mask is None else mask)
        return target - jnp.mean(target, where=counted) if self.center_target else target


def deep_method(*, check: Callable = lambda params, sizes: None, **fields: Any) -> Method:
    """A `Method` that learns both hash functions from pairs. `check` adds its own limits."""

    def check_all(params: DeepParams, sizes: Sizes) -> None:
        _check_sizes(params, sizes)
        check(params, sizes)

    rates = (("learning_rate", (5e-4, 1e-3, 2e-3, 4e-3, 8e-3)),)
    return Method(check=check_all, text="required", encodes_text=True, search_space=rates, **fields)


def _check_sizes(params: DeepParams, sizes: Sizes) -> None:
    """Refuse settings that the training rows cannot support."""
    if params.n_validation == 1 or sizes.n_rows - params.n_validation < 2:
        raise ValueError(
            f"n_validation is {params.n_validation:,}, but validation and training each need at "
            f"least 2 of the {sizes.n_rows:,} rows"
        )
    n_inputs = sizes.n_image + (sizes.n_text or 0)
    if n_inputs * params.n_hidden > MAX_WEIGHTS:
        raise ValueError(
            f"{n_inputs:,} features and n_hidden={params.n_hidden:,} pass the limit of "
            f"{MAX_WEIGHTS:,} weights; lower n_hidden, or drop the rarest words"
        )


def check_neighbors(params: Any, sizes: Sizes, n_spare: int = 0) -> None:
    """Check that each training row has `n_neighbors + n_spare` others, to be found in good time."""
    n_rows = sizes.n_rows - params.n_validation
    if params.n_neighbors + n_spare >= n_rows:
        raise ValueError(
            f"n_neighbors is {params.n_neighbors:,}, which needs at least "
            f"{params.n_neighbors + n_spare + 1:,} training rows, but there are {n_rows:,}"
        )
    if n_rows > MAX_ALL_PAIRS_ROWS:
        raise ValueError(
            f"the graph compares all pairs of rows, and takes at most {MAX_ALL_PAIRS_ROWS:,}; "
            f"there are {n_rows:,}, so train on a sample"
        )


def check_dense(params: DeepParams, sizes: Sizes) -> None:
    """Check that a matrix over all pairs of training rows is of a size to hold."""
    if sizes.n_rows - params.n_validation > MAX_DENSE_ROWS:
        raise ValueError(
            f"neighbour coherence holds a value for each two rows, and takes at most "
            f"{MAX_DENSE_ROWS:,}; there are {sizes.n_rows:,}, so train on a sample"
        )
