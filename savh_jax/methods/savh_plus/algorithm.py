"""savh-plus: SAVH's three steps, each with a stronger part that a switch can put back."""

import dataclasses
import functools
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from savh_jax.encoders.bits import signs
from savh_jax.linalg.basics import unit_rows
from savh_jax.linalg.principal import principal_components
from savh_jax.methods.model import Fitted
from savh_jax.methods.savh.algorithm import rotate, topic_laplacian, visual_laplacian
from savh_jax.methods.savh.problem import Problem, join_features
from savh_jax.methods.savh.solving import solve_savh
from savh_jax.methods.savh_plus import hashing
from savh_jax.methods.savh_plus.params import SwitchedParams
from savh_jax.methods.savh_plus.solving import solve_contrastive
from savh_jax.methods.savh_plus.subjects import VIEW_WIDTH, View
from savh_jax.methods.savh_plus.weighing import fuse, reduce_pictures, views_of, weigh

__all__ = ["Joined", "join", "learn"]


def learn(
    params: SwitchedParams,
    image: Float[Array, "n d"],
    text: Float[Array, "n e"] | None,
    side: Mapping[str, Array] = MappingProxyType({}),
) -> Fitted:
    """Join the modalities, find codes for the training rows, and learn to predict them."""
    # First, so that a sweep factors the text's kernel once for each of its own weights.
    text_hash = hashing.text_hash(params, text) if params.encode_text and text is not None else None

    pictures = reduce_pictures(image)
    parts, views, worths = join(params, image, pictures, text, side)
    features = jnp.hstack(parts)

    if params.solver == "contrastive":
        codes, info, warnings = solve_contrastive(params, parts, views)
    else:
        own = dataclasses.replace(params, n_neighbors=params.neighbors_among(len(image)))
        topics = None if text is None else topic_laplacian(own, text)
        problem = Problem(features, visual_laplacian(own, image, text), topics, own.lam, own.alpha)
        codes, info, warnings = solve_savh(own, problem)
        codes = rotate(own, codes)

    positions = hashing.voting_positions(features)
    noise = hashing.noise_to_signal(pictures, signs(codes))
    looseness = info.get("looseness", 0.0)
    encoders = {"image": hashing.image_hash(params, image, codes, positions, noise, looseness)}
    if text_hash is not None:
        encoders["text"] = text_hash(signs(codes), positions)
    return Fitted(encoders, info | worths | {"noise_to_signal": noise}, warnings=warnings)


class Joined(NamedTuple):
    """The features that the codes must explain, their views, and what each modality is worth."""

    parts: list[Array]
    views: list[View]
    worths: dict[str, Any]


def join(
    params: SwitchedParams,
    image: Array,
    pictures: Array,
    text: Array | None,
    side: Mapping[str, Array],
) -> Joined:
    """Join text and side information to the `image` features, of which `pictures` are the gist."""
    if params.weighting == "fixed":
        append = functools.partial(join_features, eta=params.eta)
        features = functools.reduce(append, [text, *side.values()], image)
        whole = unit_rows(principal_components(features, VIEW_WIDTH))
        return Joined([features], [View(whole, None, 1.0)], {})
    others = {f"side_{name}": matrix for name, matrix in side.items()} | {"text": text}
    weighed = {name: weigh(pictures, x) for name, x in others.items() if x is not None}
    worths = {f"{name}_worth": other.worth for name, other in weighed.items()}
    modalities = pictures, list(weighed.values()), params.eta
    return Joined(fuse(*modalities), views_of(*modalities), worths)
