"""The usual design: one network for pictures, one for text, and an optimiser for each."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import jax
import optax
from jaxtyping import Array, PRNGKeyArray

from savh_jax.encoders.network import NetworkEncoder
from savh_jax.methods.deep.pairs import Pairs
from savh_jax.methods.deep.params import DeepParams
from savh_jax.training.batches import shuffled_rows
from savh_jax.training.optimizers import make_optimizer
from savh_jax.training.trainer import Loss, Recipe

if TYPE_CHECKING:
    from savh_jax.training.networks import MLP

__all__ = [
    "Towers",
    "amplified",
    "forward",
    "input_gain",
    "make_towers",
    "tower_encoders",
    "tower_optimizer",
    "tower_recipe",
]

Towers = Mapping[str, "MLP"]


def input_gain(params: DeepParams, features: Array) -> float:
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


def forward(
    params: DeepParams, towers: Towers, features: Pairs, dropout: PRNGKeyArray | None = None
) -> Pairs:
    """Both networks' outputs."""
    image_key, text_key = (None, None) if dropout is None else jax.random.split(dropout)
    image, text = amplified(params, features)
    return Pairs(towers["image"](image, image_key), towers["text"](text, text_key))


def tower_encoders(params: DeepParams, towers: Towers, pairs: Pairs) -> dict[str, NetworkEncoder]:
    """The trained networks as hash functions of the scaled features."""
    return {
        name: towers[name].to_encoder(input_gain(params, x)) for name, x in pairs._asdict().items()
    }


def tower_optimizer(
    params: DeepParams, schedule: Callable[[Any], optax.ScalarOrSchedule] = lambda rate: rate
) -> optax.GradientTransformation:
    """The optimiser that `params` names, with each network at its own rate."""
    rates = {"image": params.learning_rate, "text": params.text_learning_rate}
    optimizers = {
        name: make_optimizer(
            params.optimizer,
            schedule(params.learning_rate if rate is None else rate),
            params.momentum,
            params.weight_decay,
        )
        for name, rate in rates.items()
    }
    return optax.partition(optimizers, {name: name for name in rates})


def tower_recipe(params: DeepParams, pairs: Pairs, *losses: Loss, **changes: Any) -> Recipe:
    """Train the two networks on batches of row numbers. `changes` replace fields of the recipe."""
    usual = {
        "network": lambda key: make_towers(params, pairs, key),
        "batches": lambda key: shuffled_rows(key, pairs.n_rows, params.batch_size),
        "optimizer": tower_optimizer(params),
    }
    return Recipe(losses=losses, **(usual | changes))
