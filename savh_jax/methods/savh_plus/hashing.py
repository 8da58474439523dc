"""From the training rows' codes to hash functions for pictures and for text.

While every row can be an anchor, both are kernel regressions, which keep each row's own code. Past
that, a kernel would be large, and blind to words that no anchor uses. Pictures then get a small
network, and text a weight for every word and bit.

How far the pictures decide the codes is measured first, as a ratio of noise to signal. With much
noise, or with loose text, a network would learn each row's chance words by heart, so its weights
decay faster. A kernel would predict a blur of many codes, so the likeliest anchors get more vote.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Float

from savh_jax.encoders.bits import signs
from savh_jax.encoders.kernel import KernelRidge, factor_kernel_ridge
from savh_jax.encoders.linear import factor_ridge, mean_threshold, wide_ridge
from savh_jax.encoders.vocabulary import KnownWords
from savh_jax.encoders.voting import VotingEncoder
from savh_jax.linalg.basics import Scalar, unit_rows
from savh_jax.linalg.leave_one_out import leave_one_out
from savh_jax.linalg.principal import principal_components
from savh_jax.linalg.rows import sample_rows
from savh_jax.methods.model import Encoder
from savh_jax.methods.savh_plus.params import USUAL_XI, SwitchedParams

__all__ = ["image_hash", "noise_to_signal", "text_hash", "voting_positions"]

_POSITION_WIDTH = 64
_LONG_CODE = 64
_SAMPLE_ROWS = 8192
_LOOSE_DECAY, _MAX_DECAY = 2.5, 3.0
_NOISE_WITHOUT_VOTE, _MAX_VOTE = 0.8, 2.0


def voting_positions(features: Float[Array, "n d"]) -> Float[Array, "n r"]:
    """Where each row lies among the others, in more detail than a code can give."""
    return unit_rows(principal_components(features, _POSITION_WIDTH))


def noise_to_signal(pictures: Float[Array, "n d"], bits: Float[Array, "n k"]) -> Float[Array, ""]:
    """The variance of the bits that a linear map of the pictures leaves, over what it explains."""
    rows = sample_rows(len(bits), _SAMPLE_ROWS)
    bits = bits[rows] - bits[rows].mean(axis=0, keepdims=True)
    sample = pictures[rows], bits, jnp.ones((len(bits), 1), bool)
    noise = jnp.mean((bits - leave_one_out(*sample, 1.0)(*sample)) ** 2)
    return noise / jnp.maximum(jnp.mean(bits**2) - noise, 1e-3)


def image_hash(
    params: SwitchedParams,
    image: Array,
    codes: Array,
    positions: Array,
    noise: Scalar,
    looseness: Scalar,
) -> Encoder:
    """The hash function that `params.hash_function` names."""
    kind = params.hash_function
    if kind == "network" or (kind == "auto" and len(image) > params.n_anchors):
        # Optax and Flax take a second to import, which the other hash functions should not pay.
        from savh_jax.methods.savh_plus.network import network_hash

        decay = jnp.minimum(
            params.xi / USUAL_XI * (noise**2 + _LOOSE_DECAY * looseness), _MAX_DECAY
        )
        return network_hash(params, image, signs(codes), decay)
    if kind == "linear":
        return mean_threshold(factor_ridge(image).solve(codes, params.xi), image.mean(axis=0))
    kernel = factor_kernel_ridge(image, params.n_anchors, params.sharpness, params.xi)
    if params.vote is False:
        return kernel.solve(image, signs(codes))
    vote = jnp.clip(2 * (noise - _NOISE_WITHOUT_VOTE), float(_must_vote(params)), _MAX_VOTE)
    return _with_vote(kernel, image, signs(codes), positions, vote)


def text_hash(params: SwitchedParams, text: Array) -> Callable[[Array, Array], Encoder]:
    """Do the work that needs no codes. The result takes the bits and the voting positions."""
    fits_kernel = len(text) <= params.n_anchors
    settings = params.n_anchors, params.sharpness, params.xi
    kernel = factor_kernel_ridge(text, *settings) if fits_kernel else None

    def learn(bits: Array, positions: Array) -> Encoder:
        if kernel is None:
            return mean_threshold(wide_ridge(text, bits, params.xi / USUAL_XI), text.mean(axis=0))
        if _must_vote(params):
            return _with_vote(kernel, text, bits, positions, 1.0)
        return kernel.solve(text, bits)

    return lambda *targets: KnownWords(jnp.any(text != 0, axis=0), learn(*targets))


def _must_vote(params: SwitchedParams) -> bool:
    return params.n_bits < _LONG_CODE if params.vote is None else params.vote


def _with_vote(
    kernel: KernelRidge, inputs: Array, bits: Array, positions: Array, weight: Scalar
) -> VotingEncoder:
    predictor = kernel.solve(inputs, jnp.concatenate([bits, positions], axis=1))
    anchors = sample_rows(len(inputs), len(kernel.anchors))
    return VotingEncoder(predictor, positions[anchors], weight * bits[anchors])
