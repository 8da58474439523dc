"""Bi-half: hashing by maximising bit entropy (Li and van Gemert, AAAI 2021).

One affine layer gives `U`. In training, each bit of `B` is +1 for the half of a batch with the
larger `U`, and the gradient passes from `B` to `U` unchanged. Over random pairs of rows,

    minimise  mean (cos(b, b′) − cos(x, x′))²  +  γ/2 · mean (U − B)²

The authors add the last term's gradient by hand. A code is the sign of `U`.
"""

from functools import partial

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from savh_jax.encoders.linear import LinearEncoder
from savh_jax.linalg.basics import largest_columns, unit_rows
from savh_jax.methods.deep.picture_pairs import PairParams, pair_cosines, train_on_pictures
from savh_jax.methods.deep.towers import input_gain
from savh_jax.methods.method import Method
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import count, default, weight
from savh_jax.records import record
from savh_jax.training.losses import mse, unit_codes

__all__ = ["BI_HALF", "BiHalfParams", "half_and_half"]


@record
class BiHalfParams(PairParams):
    batch_size: int = default(PairParams, "batch_size", 32)
    optimizer: str = default(PairParams, "optimizer", "sgd")
    weight_decay: float = default(PairParams, "weight_decay", 5e-4)
    gamma: float = weight(6.0, "γ: weight of the outputs' distance from their bits")
    decay_epochs: int = count(60, "epochs between tenfold falls of the learning rate")


def half_and_half(outputs: Float[Array, "n bits"]) -> Float[Array, "n bits"]:
    """+1 for the larger half of each column, and −1 for the rest. Ties go to the earlier row."""
    n, n_bits = outputs.shape
    upper = largest_columns(lax.stop_gradient(outputs).T, n // 2)
    return jnp.full_like(outputs, -1).at[upper, jnp.arange(n_bits)[:, None]].set(1)


def learn(params: BiHalfParams, image: Array, text: None) -> Fitted:
    from savh_jax.training.networks import MLP  # here, so that loading a model never imports Flax

    gain = input_gain(params, image)

    def loss(layer: MLP, features: Array) -> Array:
        outputs = layer(gain * features)
        bits = half_and_half(outputs)
        codes = bits + (outputs - lax.stop_gradient(outputs))
        error = mse(pair_cosines(unit_codes(codes)), pair_cosines(unit_rows(features)))
        return error + params.gamma / 2 * mse(outputs, bits)

    def encoder(layer: MLP) -> LinearEncoder:
        affine = layer.to_encoder(gain)
        return LinearEncoder(affine.weights[0], -affine.biases[0])

    network = partial(MLP, (image.shape[1], params.n_bits))
    return train_on_pictures(params, image, network, loss, encoder, params.decay_epochs)


BI_HALF = Method(
    name="bi-half",
    summary="hashing by maximising bit entropy (Li and van Gemert, 2021)",
    params=BiHalfParams,
    learn=learn,
    text="unused",
    search_space=(("learning_rate", (3e-5, 1e-4, 3e-4, 1e-3, 3e-3)),),
)
