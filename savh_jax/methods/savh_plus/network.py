"""`hash_function="network"`: a Flax network learns to predict the codes' bits."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from savh_jax.encoders.bits import signs
from savh_jax.encoders.network import NetworkEncoder
from savh_jax.linalg.basics import dot, safe_inverse
from savh_jax.methods.savh_plus.params import SwitchedParams
from savh_jax.training.networks import MLP
from savh_jax.training.trainer import train

__all__ = ["network_hash"]

_TRAINING_STREAM = 3
_BATCH_SIZE = 128
_MIN_BATCHES = 16


def network_hash(params: SwitchedParams, image: Array, codes: Array) -> NetworkEncoder:
    """Train on inputs of mean 0 and variance 1, and fold that scaling into the first layer."""
    n, d = image.shape
    mean, gain = image.mean(axis=0, keepdims=True), jnp.sqrt(safe_inverse(image.var(axis=0).mean()))
    batch_size = max(2, min(_BATCH_SIZE, n // _MIN_BATCHES))
    decay = optax.cosine_decay_schedule(1.0, params.n_epochs * (n // batch_size))

    def loss(network: MLP, rows: Array, context: Any) -> Array:
        return jax.nn.softplus(-signs(codes[rows]) * network(gain * (image[rows] - mean))).mean()

    network, _ = train(
        lambda key: MLP((d, params.n_hidden, params.n_bits), key),
        loss,
        optax.adam(lambda step: params.learning_rate * decay(step)),
        n,
        key=params.key(_TRAINING_STREAM),
        n_epochs=params.n_epochs,
        batch_size=batch_size,
    )
    plain = network.to_encoder(gain)
    first_bias = plain.biases[0] - dot(mean, plain.weights[0])[0]
    return NetworkEncoder(plain.weights, (first_bias, *plain.biases[1:]))
