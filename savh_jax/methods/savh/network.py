"""The stages of `hash_function="network"`: a Flax network learns to predict the codes' bits."""

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from savh_jax.encoders.bits import signs
from savh_jax.encoders.network import NetworkEncoder
from savh_jax.linalg.basics import dot, safe_inverse
from savh_jax.methods.model import DIVERGED, Fitted
from savh_jax.methods.savh.params import SavhParams
from savh_jax.methods.stages import Loop, Run, Stage, stage

if TYPE_CHECKING:
    from savh_jax.training.trainer import Recipe, State

__all__ = ["network_stages"]

_TRAINING_STREAM = 3
_BATCH_SIZE = 128
_MIN_BATCHES = 16


@stage()
def standardizer(params: SavhParams, image: Array) -> tuple[Array, Array]:
    """The mean, and the gain that gives the network inputs of variance 1."""
    return image.mean(axis=0, keepdims=True), jnp.sqrt(safe_inverse(image.var(axis=0).mean()))


def _recipe(params: SavhParams, image: Array, standardizer: Any, targets: Array) -> "Recipe":
    # Optax and Flax take a second to import, which the other hash functions should not pay.
    import optax

    from savh_jax.training.batches import shuffled_rows
    from savh_jax.training.networks import MLP
    from savh_jax.training.trainer import Recipe

    (n, d), (mean, gain) = image.shape, standardizer
    batch_size = max(2, min(_BATCH_SIZE, n // _MIN_BATCHES))
    rate = optax.cosine_decay_schedule(1.0, params.n_epochs * (n // batch_size))

    def loss(network: Any, rows: Array, context: Any) -> Array:
        logits = network(gain * (image[rows] - mean))
        return jax.nn.softplus(-signs(targets[rows]) * logits).mean()

    return Recipe(
        network=lambda key: MLP((d, params.n_hidden, params.n_bits), key),
        batches=lambda key: shuffled_rows(key, n, batch_size),
        losses=[loss],
        optimizer=optax.adam(lambda step: params.learning_rate * rate(step)),
    )


def _init(params: SavhParams, image: Array, standardizer: Any, targets: Array) -> "State":
    from savh_jax.training import trainer

    recipe = _recipe(params, image, standardizer, targets)
    return trainer.init(recipe, params.key(_TRAINING_STREAM))


def _epoch(
    params: SavhParams, state: "State", image: Array, standardizer: Any, targets: Array
) -> tuple["State", Any]:
    from savh_jax.training import trainer

    return trainer.step(_recipe(params, image, standardizer, targets), state)


epochs = Loop(
    name="epochs",
    function=_init,
    step=_epoch,
    length=lambda params: params.n_epochs,
    segment=10,
    uses=("seed", "learning_rate"),
)


@stage("image_hash")
def network_hash(params: SavhParams, epochs: Run, standardizer: Any) -> Fitted:
    mean, gain = standardizer
    plain = epochs.state.chosen.to_encoder(gain)
    first_bias = plain.biases[0] - dot(mean, plain.weights[0])[0]
    encoder = NetworkEncoder(plain.weights, (first_bias, *plain.biases[1:]))
    return Fitted({"image": encoder}, errors={DIVERGED: epochs.state.failed})


def network_stages() -> list[Stage]:
    """The stages from `targets` to `image_hash`."""
    return [standardizer, epochs, network_hash]
