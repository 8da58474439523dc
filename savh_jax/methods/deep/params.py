"""The parameters that the deep methods share, and the sizes that they allow."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from savh_jax.methods.method import Method, Sizes
from savh_jax.methods.params import Params, choice, count, flag, weight
from savh_jax.records import record
from savh_jax.training.optimizers import OPTIMIZERS, make_optimizer

__all__ = [
    "MAX_DENSE_ROWS",
    "MAX_HIDDEN",
    "DeepParams",
    "SimilarityParams",
    "TrainingParams",
    "check_weights",
    "deep_method",
    "share",
]

MAX_DENSE_ROWS = 30_000
"""For neighbour coherence, which holds a value for each two rows."""
MAX_HIDDEN = 16_384
MAX_WEIGHTS = 500_000_000


def share(value: float, doc: str) -> Any:
    """A weight from 0 to 1."""
    return weight(value, doc, maximum=1.0)


@record
class TrainingParams(Params):
    """How a network is trained."""

    n_epochs: int = count(30, "passes over the training rows", maximum=100_000)
    batch_size: int = count(128, "rows in a batch", minimum=2, maximum=8192)
    optimizer: str = choice("adam", OPTIMIZERS, "the update rule")
    learning_rate: float = weight(2e-3, "step size", positive=True)
    momentum: float = weight(0.9, "decay of the optimiser's running mean", maximum=0.9999)
    weight_decay: float = weight(0.0, "L2 penalty on weights and biases")

    def make_optimizer(self, rate: optax.ScalarOrSchedule) -> optax.GradientTransformation:
        return make_optimizer(self.optimizer, rate, self.momentum, self.weight_decay)


@record
class DeepParams(TrainingParams):
    """For the methods that train on pictures paired with their text."""

    n_hidden: int = count(512, "units in a hidden layer", maximum=MAX_HIDDEN)
    text_learning_rate: float | None = weight(
        None, "step size of the text network; None is learning_rate", positive=True
    )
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


def deep_method(*, check: Callable = lambda params, n_rows: None, **fields: Any) -> Method:
    """A `Method` that learns from pairs. `check` gets the number of rows that are not held out."""
    return Method(
        check=partial(_check_sizes, check),
        text="required",
        encodes_text=True,
        search_space=(("learning_rate", (5e-4, 1e-3, 2e-3, 4e-3, 8e-3)),),
        **fields,
    )


def _check_sizes(check_own: Callable, params: DeepParams, sizes: Sizes) -> None:
    if params.n_validation == 1 or sizes.n_rows - params.n_validation < 2:
        raise ValueError(
            f"n_validation is {params.n_validation:,}, but validation and training each need at "
            f"least 2 of the {sizes.n_rows:,} rows"
        )
    check_weights(sizes.n_image + (sizes.n_text or 0), params.n_hidden, "drop the rarest words")
    check_own(params, sizes.n_rows - params.n_validation)


def check_weights(n_inputs: int, n_hidden: int, remedy: str) -> None:
    """Refuse a first layer that is too large to train."""
    if n_inputs * n_hidden > MAX_WEIGHTS:
        raise ValueError(
            f"{n_inputs:,} features and n_hidden={n_hidden:,} pass the limit of "
            f"{MAX_WEIGHTS:,} weights; lower n_hidden, or {remedy}"
        )
