"""Each row's subject: what it shares with its neighbourhood, and what its picture shows.

A walk of two steps on the neighbour graph keeps what a group has in common, and averages away the
rest. So text that is consistent, such as curated keywords, comes through at nearly full length.
Noisy tags shrink, and the text that the picture predicts takes over from them.
"""

from collections.abc import Iterable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from savh_jax.linalg.basics import Scalar, unit_rows
from savh_jax.linalg.principal import principal_components
from savh_jax.methods.savh_plus.neighborhoods import Neighborhoods

__all__ = ["VIEW_WIDTH", "View", "centred_directions", "subjects"]

VIEW_WIDTH = 128
_VISIBLE_WEIGHT = 1.5


class View(NamedTuple):
    """One modality's say in the subjects.

    Attributes:
        features: rows of length 1, the most telling columns first.
        visible: as much of the features as the picture predicts.
        weight: its share of the squared length, relative to the other views.
    """

    features: Float[Array, "n r"]
    visible: Float[Array, "n s"]
    weight: Scalar


def centred_directions(x: Float[Array, "n d"]) -> Float[Array, "n d"]:
    """Rows of length 1, as seen from their mean."""
    return unit_rows(x - x.mean(axis=0, keepdims=True))


def subjects(graph: Neighborhoods, views: Iterable[View], width: int) -> Float[Array, "n r"]:
    """Rows of length 1, along at most `width` principal axes, the strongest first."""
    parts = []
    for features, visible, weight in views:
        shared = graph.average(graph.average(features[:, :VIEW_WIDTH]))
        direction = centred_directions(shared + _VISIBLE_WEIGHT * visible[:, :VIEW_WIDTH])
        parts.append(jnp.sqrt(weight) * direction)
    return centred_directions(principal_components(jnp.concatenate(parts, axis=1), width))
