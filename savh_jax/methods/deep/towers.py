"""The usual design: one network for pictures, one for text, and an optimiser for each."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray

from savh_jax.methods.deep.params import DeepParams
from savh_jax.methods.model import Encoder, Fitted
from savh_jax.methods.params import Params
from savh_jax.training.pairs import Pairs, pairing_score
from savh_jax.training.trainer import Loss, train

if TYPE_CHECKING:
    from savh_jax.training.networks import MLP

__all__ = [
    "LOSS_NOT_FINITE",
    "Towers",
    "amplified",
    "input_gain",
    "make_towers",
    "relaxed_codes",
    "tower_optimizer",
    "train_on_pairs",
]

LOSS_NOT_FINITE = (
    "training stopped because the loss became NaN or infinite; "
    "lower the learning rate, and use preprocess='auto'"
)

Towers = Mapping[str, "MLP"]


def input_gain(params: Params, features: Array) -> float:
    """Scaled rows have length 1, and a network starts best from entries of about that size."""
    return features.shape[1] ** 0.5 if params.preprocess == "auto" else 1.0


def amplified(params: DeepParams, features: Pairs) -> Pairs:
    """The features as the networks take them."""
    return Pairs(*(input_gain(params, x) * x for x in features))


def make_towers(
    params: DeepParams,
    pairs: Pairs,
    key: PRNGKeyArray,
    *,
    n_image_layers: int = 1,
    text_deviation: float | None = None,
    **options: Any,
) -> Towers:
    """New networks. The text's has one hidden layer, and the picture's `n_image_layers`."""
    from savh_jax.training.networks import MLP  # here, so that loading a model never imports Flax

    image_key, text_key = jax.random.split(key)
    image = (pairs.image.shape[1], *[params.n_hidden] * n_image_layers, params.n_bits)
    text = (pairs.text.shape[1], params.n_hidden, params.n_bits)
    return {
        "image": MLP(image, image_key, **options),
        "text": MLP(text, text_key, last_deviation=text_deviation, **options),
    }


def relaxed_codes(
    params: DeepParams,
    towers: Towers,
    features: Pairs,
    epoch: Array | int = 0,
    dropout: PRNGKeyArray | None = None,
) -> Pairs:
    """`tanh(α u)` of both networks' outputs. `α = √(epoch + 1)` draws them towards ±1."""
    image_key, text_key = (None, None) if dropout is None else jax.random.split(dropout)
    image, text = amplified(params, features)
    outputs = towers["image"](image, image_key), towers["text"](text, text_key)
    return Pairs(*(jnp.tanh(jnp.sqrt(jnp.asarray(epoch + 1, u.dtype)) * u) for u in outputs))


def tower_optimizer(
    params: DeepParams, schedule: Callable[[Any], optax.ScalarOrSchedule] = lambda rate: rate
) -> optax.GradientTransformation:
    """The optimiser that `params` names, with each network at its own rate."""
    text_rate = params.text_learning_rate
    rates = params.learning_rate, params.learning_rate if text_rate is None else text_rate
    image, text = (params.make_optimizer(schedule(rate)) for rate in rates)
    return optax.partition({"image": image, "text": text}, {"image": "image", "text": "text"})


def _tower_encoders(params: DeepParams, towers: Towers, pairs: Pairs) -> dict[str, Encoder]:
    return {
        name: towers[name].to_encoder(input_gain(params, x)) for name, x in pairs._asdict().items()
    }


def train_on_pairs(
    params: DeepParams,
    pairs: Pairs,
    held_out: Pairs | None,
    *losses: Loss,
    network: Callable[..., Any] = make_towers,
    optimizer: optax.GradientTransformation | None = None,
    encoders: Callable[..., dict[str, Encoder]] = _tower_encoders,
    **options: Any,
) -> Fitted:
    """`train` as `params` say, keeping the epoch that is best on any `held_out` pairs.

    `network` gets `(params, pairs, key)`, and `encoders` gets `(params, network, pairs)`.
    """
    if held_out is not None:
        options["validate"] = lambda model: pairing_score(encoders(params, model, pairs), held_out)
    trained, (loss, score) = train(
        partial(network, params, pairs),
        losses,
        optimizer or tower_optimizer(params),
        pairs.n_rows,
        key=params.key(),
        n_epochs=params.n_epochs,
        batch_size=params.batch_size,
        **options,
    )
    history = {"loss": loss} if score is None else {"loss": loss, "pairing_score": score}
    kept = params.n_epochs - 1 if score is None else score.argmax()
    info: dict[str, Any] = {name: values[kept] for name, values in history.items()}
    info |= {"epoch": jnp.int32(kept + 1), "history": history}
    return Fitted(encoders(params, trained, pairs), info, {LOSS_NOT_FINITE: jnp.isnan(loss[-1])})
