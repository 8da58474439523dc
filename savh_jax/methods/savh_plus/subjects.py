"""Each row's subject: what it shares with its neighbourhood, and what its picture shows.

A walk of two steps on the neighbour graph keeps what a group has in common, and averages away the
rest. The share of the text's variance that survives it is the text's cohesion. Curated keywords and
product titles form tight groups, and keep over half. Free tags and scenes that mix several things
form a continuum, where a row's nearest neighbours are partly chance. The looser the text, the more
a row's own words give way to what its picture predicts, and the more the strongest axes count.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from savh_jax.linalg.basics import Scalar, safe_inverse, unit_rows
from savh_jax.linalg.principal import principal_components
from savh_jax.linalg.rows import map_row_blocks
from savh_jax.methods.savh_plus.neighborhoods import Neighborhoods

__all__ = ["VIEW_WIDTH", "Subjects", "View", "centred_directions", "find_subjects"]

VIEW_WIDTH = 128
_OWN_PICTURE_WEIGHT = 1.5
_COHESIONS = (0.45, 0.58, 0.75)  # the next three are interpolated between these
_LOOSENESS = (1.0, 0.0, 0.0)
_VISIBLE_WEIGHTS = (4.0, 1.5, 0.5)
_OWN_TEXT_WEIGHTS = (0.0, 0.7, 0.7)
_ENOUGH_ROWS, _FEW_ROWS_ALLOWANCE = 5000, 0.05  # with fewer, groups are smaller than neighbourhoods
_LOOSE_VARIANCE_POWER = 0.17
_BLOCK_ROWS = 8192


class View(NamedTuple):
    """One modality's say in the subjects.

    Attributes:
        features: rows of length 1, the most telling columns first.
        visible: as much of the features as the picture predicts, or `None` for pictures.
        weight: its share of the squared length, relative to the other views.
    """

    features: Float[Array, "n r"]
    visible: Float[Array, "n s"] | None
    weight: Scalar


class Subjects(NamedTuple):
    """Rows of length 1 along principal axes, the strongest first, and a looseness from 0 to 1."""

    rows: Float[Array, "n r"]
    looseness: Float[Array, ""]


def centred_directions(*parts: Float[Array, "n _"]) -> Float[Array, "n d"]:
    """Matrices side by side, as rows of length 1 that are seen from their mean."""
    mean = jnp.hstack([part.mean(axis=0, keepdims=True) for part in parts])
    return map_row_blocks(lambda block: unit_rows(jnp.hstack(block) - mean), parts, _BLOCK_ROWS)


def find_subjects(graph: Neighborhoods, views: Sequence[View], width: int) -> Subjects:
    """Join the views, and keep at most `width` axes."""
    parts, looseness = [], jnp.zeros((), graph.weights.dtype)
    for features, visible, weight in views:
        own = features[:, :VIEW_WIDTH]
        shared = graph.average(graph.average(own))
        if visible is None:
            personal = _OWN_PICTURE_WEIGHT * own
        else:
            cohesion = shared.var(axis=0).sum() * safe_inverse(own.var(axis=0).sum())
            cohesion += _FEW_ROWS_ALLOWANCE * max(0, math.log(_ENOUGH_ROWS / len(own)))
            personal = _at(cohesion, _VISIBLE_WEIGHTS) * visible
            personal += _at(cohesion, _OWN_TEXT_WEIGHTS) * own
            looseness += _at(cohesion, _LOOSENESS) * weight / sum(view.weight for view in views)
        parts.append(jnp.sqrt(weight) * centred_directions(shared + personal))
    rows = principal_components(jnp.concatenate(parts, axis=1), width)
    emphasis = rows.var(axis=0, keepdims=True) ** (_LOOSE_VARIANCE_POWER * looseness)
    return Subjects(centred_directions(rows * emphasis), looseness)


def _at(cohesion: Float[Array, ""], values: Sequence[float]) -> Float[Array, ""]:
    return jnp.interp(cohesion, *jnp.array([_COHESIONS, values], cohesion.dtype))
