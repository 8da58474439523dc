"""SAVH's stages from relaxed codes to hash functions (Algorithm 2, line 5)."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from savh_jax.encoders.bits import signs
from savh_jax.encoders.kernel import KernelRidge, factor_kernel_ridge
from savh_jax.encoders.linear import Ridge, factor_ridge, mean_threshold
from savh_jax.encoders.rotation import itq_rotation, random_rotation
from savh_jax.encoders.voting import VotingEncoder
from savh_jax.linalg.basics import dot, unit_rows
from savh_jax.linalg.principal import principal_components
from savh_jax.linalg.rows import sample_rows
from savh_jax.methods.model import Encoder, Fitted
from savh_jax.methods.savh.network import network_stages
from savh_jax.methods.savh.params import SavhParams
from savh_jax.methods.savh.solving import Solution
from savh_jax.methods.stages import Stage, stage

__all__ = ["hashing_stages", "rotate", "targets", "text_kernel"]

_ROTATION_STREAM = 1
_ITQ_ITERATIONS = 20
_POSITION_WIDTH = 128
_LONG_CODE = 64


def rotate(params: SavhParams, codes: Array) -> Array:
    """Turn relaxed codes as `params.rotation` says."""
    if params.rotation == "none":
        return codes
    rotation = random_rotation(codes, params.key(_ROTATION_STREAM))
    if params.rotation == "itq":
        centred = codes - codes.mean(axis=0, keepdims=True)
        rotation, _ = itq_rotation(centred, rotation, _ITQ_ITERATIONS)
    return dot(codes, rotation)


@stage(uses=["seed"])
def targets(params: SavhParams, solution: Solution) -> Array:
    """The rotated codes. The ALM commutes with rotation, so this equals rotating its start."""
    return rotate(params, solution.codes)


@stage()
def regression(params: SavhParams, image: Array) -> tuple[Ridge, Array]:
    return factor_ridge(image), image.mean(axis=0)


@stage("image_hash", uses=["xi"])
def linear_hash(params: SavhParams, regression: tuple[Ridge, Array], targets: Array) -> Fitted:
    ridge, mean = regression
    return Fitted({"image": mean_threshold(ridge.solve(targets, params.xi), mean)})


@stage()
def positions(params: SavhParams, features: Array) -> Array:
    """Where each row lies among the others, in more detail than a short code can give."""
    return unit_rows(principal_components(features, _POSITION_WIDTH))


@stage("positions")
def no_positions(params: SavhParams) -> None:
    return None


def _kernel_encoder(ridge: KernelRidge, inputs: Array, targets: Array, positions: Any) -> Encoder:
    if positions is None:
        return ridge.solve(inputs, signs(targets))
    predictor = ridge.solve(inputs, jnp.concatenate([signs(targets), positions], axis=1))
    anchors = sample_rows(len(inputs), len(ridge.anchors))
    return VotingEncoder(predictor, positions[anchors], signs(targets[anchors]))


@stage(uses=["sharpness", "xi"])
def image_kernel(params: SavhParams, image: Array) -> KernelRidge:
    return factor_kernel_ridge(image, params.n_anchors, params.sharpness, params.xi)


@stage("image_hash")
def kernel_hash(
    params: SavhParams, image_kernel: KernelRidge, image: Array, targets: Array, positions: Any
) -> Fitted:
    return Fitted({"image": _kernel_encoder(image_kernel, image, targets, positions)})


@stage(uses=["sharpness", "xi"])
def text_kernel(params: SavhParams, text: Array | None) -> KernelRidge | None:
    """On the anchors' rows alone: using every row would double the time of a large fit."""
    if text is None:
        return None
    anchors = text[sample_rows(len(text), params.n_anchors)]
    return factor_kernel_ridge(anchors, params.n_anchors, params.sharpness, params.xi)


@stage()
def text_hash(
    params: SavhParams, text_kernel: KernelRidge | None, targets: Array, positions: Any
) -> dict[str, Encoder]:
    if text_kernel is None:
        return {}
    anchors = sample_rows(len(targets), params.n_anchors)
    targets, positions = jax.tree.map(lambda x: x[anchors], (targets, positions))
    return {"text": _kernel_encoder(text_kernel, text_kernel.anchors, targets, positions)}


@stage("text_hash")
def no_text_hash(params: SavhParams) -> dict[str, Encoder]:
    return {}


@stage()
def fitted(
    params: SavhParams,
    image_hash: Fitted,
    text_hash: dict[str, Encoder],
    solution: Solution,
    worths: dict[str, Any],
) -> Fitted:
    encoders = image_hash.encoders | text_hash
    return Fitted(encoders, solution.info | worths, image_hash.errors, solution.warnings)


def hashing_stages(params: SavhParams) -> list[Stage]:
    """The stages from `targets` to `fitted`."""
    image = {
        "linear": [regression, linear_hash],
        "kernel": [image_kernel, kernel_hash],
        "network": network_stages(),
    }[params.hash_function]
    text = text_hash if params.encode_text else no_text_hash
    votes = params.n_bits < _LONG_CODE if params.vote is None else params.vote
    return [positions if votes else no_positions, *image, text, fitted]
