"""savh-plus: SAVH's three steps, each with a stronger part that a switch can put back."""

import dataclasses
import functools
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from jaxtyping import Array, Float

from savh_jax.linalg.basics import unit_rows
from savh_jax.methods.model import Fitted
from savh_jax.methods.savh.algorithm import rotate, topic_laplacian, visual_laplacian
from savh_jax.methods.savh.problem import Problem, join_features
from savh_jax.methods.savh.solving import solve_savh
from savh_jax.methods.savh_plus import hashing
from savh_jax.methods.savh_plus.anchors import contrastive_codes
from savh_jax.methods.savh_plus.params import SwitchedParams
from savh_jax.methods.savh_plus.weighing import fuse, reduce, weigh

__all__ = ["learn"]


def learn(
    params: SwitchedParams,
    image: Float[Array, "n d"],
    text: Float[Array, "n e"] | None,
    side: Mapping[str, Array] = MappingProxyType({}),
) -> Fitted:
    """Join the modalities, find codes for the training rows, and learn to predict them."""
    # First, so that a sweep factors each kernel once for each of its own weights.
    encodes_text = params.encode_text and text is not None
    text_kernel = hashing.factor_text_kernel(params, text) if encodes_text else None

    features, worths = _join(params, image, text, side)

    if params.solver == "contrastive":
        codes, info, warnings = contrastive_codes(params, features)
    else:
        own = dataclasses.replace(params, n_neighbors=params.neighbors_among(len(image)))
        topics = None if text is None else topic_laplacian(own, text)
        problem = Problem(features, visual_laplacian(own, image, text), topics, own.lam, own.alpha)
        codes, info, warnings = solve_savh(own, problem)
        codes = rotate(own, codes)

    positions = hashing.voting_positions(params, features)
    encoders = {"image": hashing.image_hash(params, image, codes, positions)}
    if text_kernel is not None:
        encoders["text"] = hashing.text_hash(params, text_kernel, codes, positions)
    return Fitted(encoders, info | worths, warnings=warnings)


def _join(
    params: SwitchedParams, image: Array, text: Array | None, side: Mapping[str, Array]
) -> tuple[Array, dict[str, Any]]:
    """The matrix that the codes must explain, and what each modality was found to be worth."""
    if params.weighting == "fixed":
        join = functools.partial(join_features, eta=params.eta)
        return functools.reduce(join, [text, *side.values()], image), {}
    others = {f"side_{name}": matrix for name, matrix in side.items()} | {"text": text}
    pictures = unit_rows(reduce(image))
    weighed = {name: weigh(pictures, reduce(x)) for name, x in others.items() if x is not None}
    worths = {f"{name}_worth": other.worth for name, other in weighed.items()}
    return fuse(pictures, weighed, params.eta), worths
