"""What the methods share that train one network on random pairs of pictures, with no text."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from savh_jax.methods.deep.params import TrainingParams
from savh_jax.methods.deep.towers import LOSS_NOT_FINITE
from savh_jax.methods.limits import uninformative
from savh_jax.methods.model import Encoder, Fitted
from savh_jax.methods.params import default, flag
from savh_jax.records import record
from savh_jax.training.optimizers import tenfold_falls
from savh_jax.training.trainer import train

__all__ = ["PairParams", "pair_cosines", "train_on_pictures"]

_AUTHORS_WIDTH = 4096


@record
class PairParams(TrainingParams):
    """The authors' rate is for VGG's 4,096 features.

    A step moves a layer's outputs in proportion to its number of inputs, under SGD and Adam alike.
    So at the same rate, narrower features would stop far short of where theirs do.
    """

    n_epochs: int = default(TrainingParams, "n_epochs", 100)
    learning_rate: float = default(TrainingParams, "learning_rate", 1e-4)
    scale_rate: bool = flag(True, "multiply learning_rate by 4,096 / the number of features")


def pair_cosines(directions: Float[Array, "n d"]) -> Float[Array, " n//2"]:
    """Between each unit row of a batch's first half and its partner in the second."""
    half = len(directions) // 2
    return jnp.sum(directions[:half] * directions[half : 2 * half], axis=1)


def train_on_pictures(
    params: PairParams,
    image: Array,
    network: Callable[[PRNGKeyArray], Any],
    loss: Callable[[Any, Array], Array],
    encoder: Callable[[Any], Encoder],
    decay_epochs: int,
) -> Fitted:
    """`train` as `params` say, at a rate that falls tenfold after each `decay_epochs`.

    `loss` gets the network and a batch's features, and `encoder` gets the trained network.
    """
    rate = params.learning_rate * (_AUTHORS_WIDTH / image.shape[1] if params.scale_rate else 1)
    period = decay_epochs * max(1, len(image) // params.batch_size)
    trained, (losses, _) = train(
        network,
        lambda network, rows, context: loss(network, image[rows]),
        params.make_optimizer(tenfold_falls(rate, period)),
        len(image),
        key=params.key(),
        n_epochs=params.n_epochs,
        batch_size=params.batch_size,
    )
    errors = uninformative(image) | {LOSS_NOT_FINITE: jnp.isnan(losses[-1])}
    info = {"loss": losses[-1], "history": {"loss": losses}}
    return Fitted({"image": encoder(trained)}, info, errors)
