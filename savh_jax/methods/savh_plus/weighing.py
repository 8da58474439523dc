"""Weighing text, or any other side information, by how well the pictures predict it.

A ridge regression predicts each row's text from its picture, with that row left out. Comparing the
prediction with the text answers three questions, without labels:

- Is the text related to the pictures at all? That is its `worth`.
- Does a row's text belong to its picture? If not, or if it has none, the prediction stands in.
- Which directions of the text can be seen in a picture? They count for more than the others.
"""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from savh_jax.linalg import lapack
from savh_jax.linalg.basics import Scalar, dot, safe_inverse, unit_rows
from savh_jax.linalg.principal import principal_components

__all__ = ["Weighed", "fuse", "leave_one_out", "reduce", "weigh"]

_WIDTH = 256
_WHITENING_FLOOR = 2.0  # in mean variances: weaker directions are not raised to the others' level
_ROWS_PER_RIDGE = 400
_PREDICTABILITY_POWER = 0.3
_BENEFIT_OF_DOUBT = 3.0  # odds in favour of a row's own text, which a weak picture cannot confirm
_FULL_WORTH_SHARE = 0.4
_STANDARD_ERRORS = 3.0


class Weighed(NamedTuple):
    """One modality, ready to be joined to the pictures.

    Attributes:
        features: rows of length 1.
        worth: from 0, for noise, to 1.
    """

    features: Float[Array, "n r"]
    worth: Float[Array, ""]


def reduce(features: Float[Array, "n d"]) -> Float[Array, "n r"]:
    """The leading principal components. A row of zeros is a missing value, and stays one."""
    present = jnp.any(features != 0, axis=1, keepdims=True)
    return jnp.where(present, principal_components(features, _WIDTH), 0)


def weigh(image: Float[Array, "n d"], text: Float[Array, "n r"]) -> Weighed:
    """Weigh reduced `text` against reduced pictures of length 1."""
    present = jnp.any(text != 0, axis=1)
    count = jnp.maximum(present.sum(dtype=text.dtype), 1)
    text = jnp.where(present[:, None], text - text.sum(axis=0, keepdims=True) / count, 0)
    variances = jnp.sum(text**2, axis=0, keepdims=True) / count
    floor = _WHITENING_FLOOR * variances.mean()
    text = text * jnp.sqrt(safe_inverse(variances + floor))

    predicted = leave_one_out(image, text, present, 1 + count / _ROWS_PER_RIDGE)
    share, trust = _trust(_agreement(text, predicted, present, count), present, count)
    worth = jnp.clip((share - _STANDARD_ERRORS / jnp.sqrt(count)) / _FULL_WORTH_SHARE, 0, 1)

    predictability, directions = lapack.eigh(dot(text.T, predicted) / count)
    turn = directions * jnp.maximum(predictability, 0)[None, :] ** _PREDICTABILITY_POWER
    own, guess = unit_rows(dot(text, turn)), unit_rows(dot(predicted, turn))
    return Weighed(unit_rows(guess + trust[:, None] * (own - guess)), worth)


def fuse(
    image: Float[Array, "n d"], others: Mapping[str, Weighed], eta: Scalar
) -> Float[Array, "n width"]:
    """Join the modalities. Together the others weigh at most `eta`, shared out by their worth."""
    total = jnp.maximum(sum(other.worth for other in others.values()), 1)
    parts = [jnp.sqrt(eta * other.worth / total) * other.features for other in others.values()]
    return jnp.concatenate([image, *parts], axis=1)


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


def _agreement(text: Array, predicted: Array, present: Array, count: Array) -> Float[Array, " n"]:
    """Each row's cosine with its prediction, over the root mean square for mismatched pairs."""
    text, predicted = unit_rows(text), unit_rows(predicted) * present[:, None]
    by_chance = jnp.sqrt(jnp.sum(dot(text.T, text) * dot(predicted.T, predicted))) / count
    return jnp.sum(text * predicted, axis=1) * safe_inverse(by_chance)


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
