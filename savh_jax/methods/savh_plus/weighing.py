"""Weighing text, or any other side information, by how well the pictures predict it.

A ridge regression predicts each row's text from its picture, with that row left out. Comparing the
prediction with the text answers three questions, without labels:

- Is the text related to the pictures at all? That is its `worth`.
- Does a row's text belong to its picture? If not, or if it has none, the prediction stands in.
- Which directions of the text can be seen in a picture? They count for more than the others.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from savh_jax.linalg import lapack
from savh_jax.linalg.basics import Scalar, dot, safe_inverse, unit_rows
from savh_jax.linalg.eigen import top_eigenpairs
from savh_jax.linalg.principal import principal_components
from savh_jax.linalg.rows import sample_rows
from savh_jax.methods.savh_plus.subjects import VIEW_WIDTH, View

__all__ = ["Weighed", "fuse", "leave_one_out", "reduce_pictures", "views_of", "weigh"]

_WIDTH, _TEXT_WIDTH = 256, 512
_WHITENING_FLOOR = 2.0  # in mean variances: weaker directions are not raised to the others' level
_ROWS_PER_RIDGE = 400
_PREDICTABILITY_POWER = 0.3
_BENEFIT_OF_DOUBT = 3.0  # odds in favour of a row's own text, which a weak picture cannot confirm
_FULL_WORTH_SHARE = 0.4
_STANDARD_ERRORS = 3.0
_SAMPLE_ROWS = 16_384


class Weighed(NamedTuple):
    """One modality, ready to be joined to the pictures.

    Attributes:
        features: rows of length 1, along the directions that pictures predict best, those first.
        visible: the prediction of the first columns. It is short if the pictures say little.
        worth: from 0, for noise, to 1.
    """

    features: Float[Array, "n r"]
    visible: Float[Array, "n s"]
    worth: Float[Array, ""]


def reduce_pictures(image: Float[Array, "n d"]) -> Float[Array, "n r"]:
    """The leading principal components, as rows of length 1."""
    return unit_rows(_reduce(image, _WIDTH))


def weigh(pictures: Float[Array, "n d"], text: Float[Array, "n e"]) -> Weighed:
    """Weigh scaled `text` against reduced pictures."""
    text = _reduce(text, _TEXT_WIDTH)
    present = jnp.any(text != 0, axis=1)
    count = jnp.maximum(present.sum(dtype=text.dtype), 1)
    text = jnp.where(present[:, None], text - text.sum(axis=0, keepdims=True) / count, 0)
    variances = jnp.sum(text**2, axis=0, keepdims=True) / count
    floor = _WHITENING_FLOOR * variances[:, :_WIDTH].mean()
    text = text * jnp.sqrt(safe_inverse(variances + floor))

    predicted = leave_one_out(pictures, text, present, 1 + count / _ROWS_PER_RIDGE)
    share, trust = _trust(_agreement(text, predicted, present), present, count)
    worth = jnp.clip((share - _STANDARD_ERRORS / jnp.sqrt(count)) / _FULL_WORTH_SHARE, 0, 1)

    predictability, axes = top_eigenpairs(dot(text.T, predicted) / count, _WIDTH)
    axes = axes * jnp.maximum(predictability, 0)[None, :] ** _PREDICTABILITY_POWER
    text, predicted = dot(text, axes), dot(predicted, axes)
    own, guess = unit_rows(text), unit_rows(predicted)
    visible = predicted[:, :VIEW_WIDTH] * jnp.sqrt(safe_inverse(jnp.sum(text**2) / count))
    return Weighed(unit_rows(guess + trust[:, None] * (own - guess)), visible, worth)


def fuse(pictures: Array, others: Sequence[Weighed], eta: Scalar) -> Float[Array, "n width"]:
    """Join the modalities. Together the others weigh at most `eta`, shared out by their worth."""
    parts = (jnp.sqrt(_share(one, others, eta)) * one.features for one in others)
    return jnp.concatenate([pictures, *parts], axis=1)


def views_of(pictures: Array, others: Sequence[Weighed], eta: Scalar) -> list[View]:
    """Each modality's say in the subjects.

    Worthy text counts once for each independent direction that it has. So rich text names the
    subjects nearly alone, while text that tells only two kinds apart leaves room for the pictures.
    """
    views = [View(pictures, pictures, 1.0)]
    for one in others:
        variances = one.features.var(axis=0)
        n_directions = variances.sum() ** 2 * safe_inverse(jnp.sum(variances**2))
        weight = _share(one, others, eta) * (1 + one.worth * (n_directions - 1))
        views.append(View(one.features, one.visible, weight))
    return views


def leave_one_out(
    inputs: Float[Array, "n d"],
    targets: Float[Array, "n k"],
    present: Bool[Array, " n"],
    penalty: Scalar,
) -> Float[Array, "n k"]:
    """Predict each row by a ridge regression, with an intercept, on the other `present` rows.

    The `targets` must sum to zero, and be zero where they are not present.
    """
    weights = present.astype(inputs.dtype)[:, None]
    count = jnp.maximum(weights.sum(), 2)
    inputs = inputs - jnp.sum(weights * inputs, axis=0, keepdims=True) / count
    gram = dot(inputs.T, weights * inputs)
    influence = dot(inputs, lapack.inv(gram + penalty * jnp.eye(len(gram), dtype=gram.dtype)))
    leverage = weights * (jnp.sum(influence * inputs, axis=1, keepdims=True) + 1 / count)
    fitted = dot(influence, dot(inputs.T, targets))
    return (fitted - leverage * targets) * safe_inverse(1 - leverage)


def _reduce(features: Float[Array, "n d"], width: int) -> Float[Array, "n r"]:
    """The leading principal components. A row of zeros is a missing value, and stays one."""
    present = jnp.any(features != 0, axis=1, keepdims=True)
    return jnp.where(present, principal_components(features, width), 0)


def _share(one: Weighed, others: Sequence[Weighed], eta: Scalar) -> Array:
    return eta * one.worth / jnp.maximum(sum(other.worth for other in others), 1)


def _agreement(text: Array, predicted: Array, present: Array) -> Float[Array, " n"]:
    """Each row's cosine with its prediction, over the root mean square for mismatched pairs."""
    rows = sample_rows(len(text), _SAMPLE_ROWS)
    own, guess = unit_rows(text[rows]), unit_rows(predicted[rows]) * present[rows][:, None]
    count = jnp.maximum(present[rows].sum(dtype=text.dtype), 1)
    by_chance = jnp.sqrt(jnp.sum(dot(own.T, own) * dot(guess.T, guess))) / count
    lengths = jnp.sqrt(jnp.sum(text**2, axis=1) * jnp.sum(predicted**2, axis=1))
    return jnp.sum(text * predicted, axis=1) * safe_inverse(lengths * by_chance)


def _trust(agreement: Array, present: Array, count: Array) -> tuple[Array, Float[Array, " n"]]:
    """The share of rows whose text fits the picture, and each row's chance of being one of them.

    Agreement is modelled as standard normal for a mismatched row, and as a wider normal with a
    positive mean for the rest. Mismatched rows are as often positive as negative, so the mean sign
    estimates the share; the first two moments then give that mean and width.
    """
    share = jnp.clip(jnp.sign(agreement).sum() / count, 1e-3, 1 - 0.5 / count)
    mean = jnp.maximum(agreement.sum() / count / share, 0)
    variance = jnp.maximum((jnp.sum(agreement**2) / count - 1 + share) / share - mean**2, 1)
    score = jnp.maximum(agreement, 0)  # or the wider normal would claim the far left as well
    evidence = (score**2 - (score - mean) ** 2 / variance - jnp.log(variance)) / 2
    prior = jnp.log(_BENEFIT_OF_DOUBT * share) - jnp.log1p(-share)
    return share, jnp.where(present, jax.nn.sigmoid(prior + evidence), 0)
