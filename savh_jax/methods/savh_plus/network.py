"""A network of one hidden layer learns to predict the codes' bits from the pictures."""

from typing import Any

import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from savh_jax.encoders.network import NetworkEncoder
from savh_jax.linalg.basics import Scalar, dot, safe_inverse
from savh_jax.methods.savh_plus.params import SwitchedParams
from savh_jax.training.networks import MLP
from savh_jax.training.trainer import train

__all__ = ["network_hash"]

_TRAINING_STREAM = 3
_BATCH_SIZE = 256
_MIN_BATCHES = 16
_USUAL_STEPS = 1500
_MIN_EPOCHS = 3


def network_hash(
    params: SwitchedParams, image: Array, bits: Float[Array, "n n_bits"], decay: Scalar
) -> NetworkEncoder:
    """Train on inputs of mean 0 and variance 1, and fold that scaling into the first layer."""
    n, d = image.shape
    mean, gain = image.mean(axis=0, keepdims=True), jnp.sqrt(safe_inverse(image.var(axis=0).mean()))
    batch_size = max(2, min(_BATCH_SIZE, n // _MIN_BATCHES))
    n_batches = n // batch_size
    n_epochs = params.n_epochs or max(
        _MIN_EPOCHS, round(_USUAL_STEPS / max(n_batches, _MIN_BATCHES))
    )
    schedule = optax.cosine_decay_schedule(1.0, n_epochs * n_batches)

    def loss(network: MLP, rows: Array, context: Any) -> Array:
        return jnp.mean((network(gain * (image[rows] - mean)) - bits[rows]) ** 2)

    network, _ = train(
        lambda key: MLP((d, params.n_hidden, params.n_bits), key),
        loss,
        optax.adamw(
            lambda step: params.learning_rate * schedule(step), b2=0.99, weight_decay=decay
        ),
        n,
        key=params.key(_TRAINING_STREAM),
        n_epochs=n_epochs,
        batch_size=batch_size,
    )
    plain = network.to_encoder(gain)
    first_bias = plain.biases[0] - dot(mean, plain.weights[0])[0]
    return NetworkEncoder(plain.weights, (first_bias, *plain.biases[1:]))
