"""Weighing text, or any other side information, by how well the pictures predict it.

A ridge regression predicts each row's text from its picture, with that row left out. Comparing the
prediction with the text answers three questions, without labels:

- Is the text related to the pictures at all? That is its `worth`.
- Does a row's text belong to its picture? If not, or if it has none, the prediction stands in.
- Which directions of the text can be seen in a picture? They count for more than the others.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from savh_jax.linalg.basics import Scalar, dot, safe_inverse, unit_rows
from savh_jax.linalg.eigen import top_eigenpairs
from savh_jax.linalg.leave_one_out import leave_one_out
from savh_jax.linalg.principal import principal_components
from savh_jax.linalg.rows import map_row_blocks, sum_row_blocks
from savh_jax.methods.savh_plus.subjects import VIEW_WIDTH, View

__all__ = ["Weighed", "fuse", "reduce_pictures", "views_of", "weigh"]

_WIDTH, _TEXT_WIDTH = 256, 512
_WHITENING_FLOOR = 2.0  # in mean variances: weaker directions are not raised to the others' level
_ROWS_PER_RIDGE = 400
_PREDICTABILITY_POWER = 0.3
_BENEFIT_OF_DOUBT = 3.0  # odds in favour of a row's own text, which a weak picture cannot confirm
_FULL_WORTH_SHARE = 0.4
_STANDARD_ERRORS = 3.0
_BLOCK_ROWS = 8192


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
    """The leading principal components, as rows of length 1. A row of zeros stays one."""
    present = jnp.any(image != 0, axis=1, keepdims=True)
    return unit_rows(jnp.where(present, principal_components(image, _WIDTH), 0))


def weigh(pictures: Float[Array, "n d"], text: Float[Array, "n e"]) -> Weighed:
    """Weigh scaled `text` against reduced pictures. A row of zeros has no text."""
    present = jnp.any(text != 0, axis=1, keepdims=True)
    count = jnp.maximum(present.sum(dtype=text.dtype), 1)
    text = principal_components(text, _TEXT_WIDTH)
    mean = _mean_of_present(lambda block: block, text, present)
    variances = _mean_of_present(lambda block: (block - mean) ** 2, text, present)
    gains = jnp.sqrt(safe_inverse(variances + _WHITENING_FLOOR * variances[:, :_WIDTH].mean()))
    predict = leave_one_out(pictures, text, present, 1 + count / _ROWS_PER_RIDGE)

    def own_and_predicted(pictures: Array, text: Array, present: Array) -> tuple[Array, Array]:
        own = jnp.where(present, text - mean, 0)
        return gains * own, gains * predict(pictures, own, present)

    def compare(block: tuple[Array, Array, Array], fresh: Array) -> _Comparison:
        counts = fresh[:, None] & block[2]
        return _compare(*(jnp.where(counts, x, 0) for x in own_and_predicted(*block)))

    rows = pictures, text, present
    found = jax.tree.map(lambda x: x / count, sum_row_blocks(compare, rows, _BLOCK_ROWS))
    share = jnp.clip(found.sign, 1e-3, 1 - 0.5 / count)
    worth = jnp.clip((share - _STANDARD_ERRORS / jnp.sqrt(count)) / _FULL_WORTH_SHARE, 0, 1)
    predictability, axes = top_eigenpairs(found.cross, _WIDTH)
    axes = axes * jnp.maximum(predictability, 0)[None, :] ** _PREDICTABILITY_POWER

    def mix(block: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        own, predicted = own_and_predicted(*block)
        trust = jnp.where(block[2], _trust(_cosines(own, predicted), found, share)[:, None], 0)
        own, predicted = dot(own, axes), dot(predicted, axes)
        mixed = unit_rows(trust * unit_rows(own) + (1 - trust) * unit_rows(predicted))
        return mixed, predicted[:, :VIEW_WIDTH], jnp.sum(own**2, axis=1)

    features, visible, squares = map_row_blocks(mix, rows, _BLOCK_ROWS)
    return Weighed(features, visible * jnp.sqrt(safe_inverse(squares.sum() / count)), worth)


def fuse(pictures: Array, others: Sequence[Weighed], eta: Scalar) -> list[Array]:
    """The modalities to join. The others weigh at most `eta` in all, shared out by their worth."""
    return [pictures, *(jnp.sqrt(_share(one, others, eta)) * one.features for one in others)]


def views_of(pictures: Array, others: Sequence[Weighed], eta: Scalar) -> list[View]:
    """Each modality's say in the subjects.

    Worthy text counts once for each independent direction that it has. So rich text names the
    subjects nearly alone, while text that tells only two kinds apart leaves room for the pictures.
    """
    views = [View(pictures, None, 1.0)]
    for one in others:
        variances = one.features.var(axis=0)
        n_directions = variances.sum() ** 2 * safe_inverse(jnp.sum(variances**2))
        weight = _share(one, others, eta) * (1 + one.worth * (n_directions - 1))
        views.append(View(one.features, one.visible, weight))
    return views


def _mean_of_present(function: Callable[[Array], Array], rows: Array, present: Array) -> Array:
    """By blocks, as XLA would hold all of `function(rows)` at once."""

    def term(block: tuple[Array, Array], fresh: Array) -> Array:
        return jnp.where(fresh[:, None] & block[1], function(block[0]), 0).sum(0, keepdims=True)

    return sum_row_blocks(term, (rows, present), _BLOCK_ROWS) / jnp.maximum(
        present.sum(dtype=rows.dtype), 1
    )


def _share(one: Weighed, others: Sequence[Weighed], eta: Scalar) -> Array:
    return eta * one.worth / jnp.maximum(sum(other.worth for other in others), 1)


class _Comparison(NamedTuple):
    """Moments of the texts, their predictions, and the cosine between the two."""

    cross: Float[Array, "r r"]
    own_scatter: Float[Array, "r r"]
    predicted_scatter: Float[Array, "r r"]
    sign: Float[Array, ""]
    cosine: Float[Array, ""]
    squared_cosine: Float[Array, ""]


def _cosines(a: Float[Array, "n r"], b: Float[Array, "n r"]) -> Float[Array, " n"]:
    return jnp.sum(unit_rows(a) * unit_rows(b), axis=1)


def _compare(own: Float[Array, "n r"], predicted: Float[Array, "n r"]) -> _Comparison:
    a, b, cosines = unit_rows(own), unit_rows(predicted), _cosines(own, predicted)
    moments = jnp.sign(cosines).sum(), cosines.sum(), jnp.sum(cosines**2)
    return _Comparison(dot(own.T, predicted), dot(a.T, a), dot(b.T, b), *moments)


def _trust(cosines: Float[Array, " n"], means: _Comparison, share: Array) -> Float[Array, " n"]:
    """Each row's chance of being in the `share` whose text fits the picture.

    In units of its spread for mismatched pairs, the cosine is modelled as standard normal for a
    mismatched row, and as a wider normal with a positive mean for the rest. Mismatched rows are as
    often positive as negative, so the mean sign estimates the share; the first two moments then
    give that mean and width.
    """
    unit = jnp.sqrt(safe_inverse(jnp.sum(means.own_scatter * means.predicted_scatter)))
    mean = jnp.maximum(unit * means.cosine / share, 0)
    variance = jnp.maximum((unit**2 * means.squared_cosine - 1 + share) / share - mean**2, 1)
    score = jnp.maximum(unit * cosines, 0)  # or the wider normal would claim the far left as well
    evidence = (score**2 - (score - mean) ** 2 / variance - jnp.log(variance)) / 2
    return jax.nn.sigmoid(jnp.log(_BENEFIT_OF_DOUBT * share) - jnp.log1p(-share) + evidence)
