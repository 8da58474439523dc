"""Similarity distribution calibration (Ng, Zhu, Hoe, Chan, Zhang, Song and Xiang, BMVC 2023).

A hidden layer of GELUs and a batch norm give `h`. A batch's `m` random pairs are put in order of
their features' cosines, and the `i`th has the target `t = max(0, 2 F⁻¹((i − ½) / m) − 1)`, where
`F` is the distribution function of Beta(a, a).

    minimise  mean |cos(h, h′) − t|  +  λ · mean (1 − cos(h, sign h))

The hash function is normalised by the mean and variance of all the training rows, where the
authors keep running means over the last batches.
"""

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from savh_jax.encoders.bits import signs
from savh_jax.encoders.network import NetworkEncoder
from savh_jax.linalg.basics import unit_rows
from savh_jax.linalg.rows import map_row_blocks
from savh_jax.methods.deep.params import MAX_HIDDEN, check_weights
from savh_jax.methods.deep.picture_pairs import PairParams, pair_cosines, train_on_pictures
from savh_jax.methods.deep.towers import input_gain
from savh_jax.methods.method import Method, Sizes
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import count, default, flag, weight
from savh_jax.records import record
from savh_jax.training.losses import unit_codes

if TYPE_CHECKING:
    from savh_jax.training.networks import MLP

__all__ = ["SDC", "SdcParams", "calibration"]

_EPSILON = 1e-5
_BLOCK_ROWS = 4096


@record
class SdcParams(PairParams):
    batch_size: int = default(PairParams, "batch_size", 64)
    weight_decay: float = default(PairParams, "weight_decay", 1e-5)
    n_hidden: int | None = count(None, "hidden units; None is one a feature", maximum=MAX_HIDDEN)
    concentration: int = count(5, "a: the targets follow Beta(a, a)")
    clip_targets: bool = flag(True, "raise negative targets to 0")
    quantization: float = weight(1.0, "λ: weight of the codes' angle to their signs")


class Network(NamedTuple):
    """The layers, and the trained part of their batch norm."""

    layers: "MLP"
    scale: Float[Array, " n_bits"]
    shift: Float[Array, " n_bits"]

    def normalisation(self, outputs: Float[Array, "n n_bits"]) -> tuple[Array, Array]:
        """The factor and the offset of each bit that batch norm finds from these rows."""
        factor = self.scale * lax.rsqrt(outputs.var(axis=0) + _EPSILON)
        return factor, self.shift - factor * outputs.mean(axis=0)


def calibration(params: SdcParams, n_pairs: int) -> Float[np.ndarray, " n_pairs"]:
    """The target cosines, from the least alike pair to the most."""
    from scipy.special import betaincinv  # slow to import, and loading a model does not need it

    levels = (np.arange(n_pairs) + 0.5) / n_pairs
    cosines = 2 * betaincinv(params.concentration, params.concentration, levels) - 1
    return np.maximum(cosines, 0) if params.clip_targets else cosines


def learn(params: SdcParams, image: Array, text: None) -> Fitted:
    from savh_jax.training.networks import MLP  # here, so that loading a model never imports Flax

    gain, d = input_gain(params, image), image.shape[1]

    def start(key: PRNGKeyArray) -> Network:
        layers = MLP((d, params.n_hidden or d, params.n_bits), key, activation="gelu")
        ones = jnp.ones(params.n_bits, image.dtype)
        return Network(layers, ones, 0 * ones)

    def loss(network: Network, features: Array) -> Array:
        outputs = network.layers(gain * features)
        factor, offset = network.normalisation(outputs)
        codes = unit_codes(outputs * factor[None, :] + offset[None, :])
        cosines = pair_cosines(codes)[jnp.argsort(pair_cosines(unit_rows(features)))]
        error = jnp.abs(cosines - calibration(params, len(cosines))).mean()
        to_signs = jnp.sum(codes * signs(codes), axis=1) / params.n_bits**0.5
        return error + params.quantization * jnp.mean(1 - to_signs)

    def encoder(network: Network) -> NetworkEncoder:
        plain = network.layers.to_encoder(gain)
        factor, offset = network.normalisation(map_row_blocks(plain, image, _BLOCK_ROWS))
        weights = plain.weights[0], plain.weights[1] * factor[None, :]
        biases = plain.biases[0], plain.biases[1] * factor + offset
        return NetworkEncoder(weights, biases, plain.activation)

    return train_on_pictures(params, image, start, loss, encoder, max(1, params.n_epochs * 4 // 5))


def _check(params: SdcParams, sizes: Sizes) -> None:
    check_weights(sizes.n_image, params.n_hidden or sizes.n_image, "use fewer features")


SDC = Method(
    name="sdc",
    summary="similarity distribution calibration (Ng et al., 2023)",
    params=SdcParams,
    learn=learn,
    text="unused",
    check=_check,
    search_space=(("learning_rate", (1e-5, 3e-5, 1e-4, 3e-4, 1e-3)),),
)
