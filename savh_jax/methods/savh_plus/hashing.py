"""From the training rows' codes to hash functions for pictures and for text."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from savh_jax.encoders.bits import signs
from savh_jax.encoders.kernel import KernelRidge, factor_kernel_ridge
from savh_jax.encoders.linear import factor_ridge, mean_threshold
from savh_jax.encoders.voting import VotingEncoder
from savh_jax.linalg.basics import unit_rows
from savh_jax.linalg.principal import principal_components
from savh_jax.linalg.rows import sample_rows
from savh_jax.methods.model import Encoder
from savh_jax.methods.savh_plus.params import SwitchedParams

__all__ = ["factor_text_kernel", "image_hash", "text_hash", "voting_positions"]

_POSITION_WIDTH = 128
_LONG_CODE = 64


def voting_positions(params: SwitchedParams, features: Array) -> Array | None:
    """Where each row lies among the others, in more detail than a short code can give."""
    votes = params.n_bits < _LONG_CODE if params.vote is None else params.vote
    return unit_rows(principal_components(features, _POSITION_WIDTH)) if votes else None


def image_hash(
    params: SwitchedParams, image: Array, codes: Array, positions: Array | None
) -> Encoder:
    """The hash function that `params.hash_function` names."""
    if params.hash_function == "network":
        # Optax and Flax take a second to import, which the other hash functions should not pay.
        from savh_jax.methods.savh_plus.network import network_hash

        return network_hash(params, image, codes)
    if params.hash_function == "linear":
        return mean_threshold(factor_ridge(image).solve(codes, params.xi), image.mean(axis=0))
    kernel = factor_kernel_ridge(image, params.n_anchors, params.sharpness, params.xi)
    return _kernel_encoder(kernel, image, codes, positions)


def factor_text_kernel(params: SwitchedParams, text: Any) -> KernelRidge:
    """On the anchors' rows alone: using every row would double the time of a large fit."""
    anchors = text[sample_rows(len(text), params.n_anchors)]
    return factor_kernel_ridge(anchors, params.n_anchors, params.sharpness, params.xi)


def text_hash(
    params: SwitchedParams, kernel: KernelRidge, codes: Array, positions: Array | None
) -> Encoder:
    """A kernel regression from the anchors' text to their codes."""
    anchors = sample_rows(len(codes), params.n_anchors)
    codes, positions = jax.tree.map(lambda x: x[anchors], (codes, positions))
    return _kernel_encoder(kernel, kernel.anchors, codes, positions)


def _kernel_encoder(kernel: KernelRidge, inputs: Array, codes: Array, positions: Any) -> Encoder:
    if positions is None:
        return kernel.solve(inputs, signs(codes))
    predictor = kernel.solve(inputs, jnp.concatenate([signs(codes), positions], axis=1))
    anchors = sample_rows(len(inputs), len(kernel.anchors))
    return VotingEncoder(predictor, positions[anchors], signs(codes[anchors]))
