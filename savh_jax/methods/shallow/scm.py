"""Semantic correlation maximisation, in its two forms. Both learn from labels and text.

With `Ỹ = unit(Y)`, the similarity of the rows is `S = 2 ỸỸᵀ − 11ᵀ`, which is never formed:

    minimise  ‖sign(X W) sign(T V)ᵀ − L S‖²

`scm-orth` relaxes the signs and asks for uncorrelated bits, which is canonical correlation analysis
with `C = Xᵀ S T`. That has lower rank than there are classes, so later bits follow the rule in
`cca` and carry no label information.

`scm-seq` takes one bit at a time: the top canonical pair of `C`, from which it then subtracts what
the bit's signs explain. As in the authors' code, if a bit's correlation is above the one before,
that bit and the rest come from `C = XᵀT` instead.

Zhang and Li, "Large-scale supervised multimodal hashing with semantic correlation maximization",
AAAI 2014.
"""

import dataclasses

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from savh_jax.encoders.bits import signs
from savh_jax.linalg.basics import unit_rows, unless
from savh_jax.linalg.eigen import rank_floor, top_eigenpairs_of_operator
from savh_jax.methods.method import Method
from savh_jax.methods.model import Fitted
from savh_jax.methods.shallow.cca import (
    RIDGES,
    CcaParams,
    Directions,
    Whitened,
    as_fitted,
    correlate,
    whiten,
)
from savh_jax.methods.shallow.limits import check_bits_fit_features
from savh_jax.methods.shallow.views import Views, unlabelled, views
from savh_jax.methods.stages import stage

__all__ = ["SCM_ORTH", "SCM_SEQ"]


def _semantic_cross(image: Whitened, text: Whitened, labels: Array) -> Float[Array, "r s"]:
    """`Xᵀ S T`, whitened. The term in `11ᵀ` is zero, as the views are centred."""
    classes = unit_rows(labels)
    return 2 * (image.rows.T @ classes) @ (classes.T @ text.rows)


def _as_fitted(views: Views, directions: Directions, labels: Array) -> Fitted:
    fitted = as_fitted(views, directions)
    return dataclasses.replace(fitted, errors=fitted.errors | unlabelled(labels))


@stage("fitted", uses=["ridge"])
def orthogonal(params: CcaParams, views: Views, labels: Array) -> Fitted:
    image, text = whiten(views, params.ridge)
    cross = _semantic_cross(image, text, labels)
    return _as_fitted(views, correlate(image, text, cross, params.n_bits), labels)


@stage("fitted", uses=["ridge"])
def sequential(params: CcaParams, views: Views, labels: Array) -> Fitted:
    image, text = whiten(views, params.ridge)

    def one_bit(cross: Array, _step: None) -> tuple[Array, tuple[Array, Array, Array]]:
        square, left, _ = top_eigenpairs_of_operator(
            lambda block: cross @ (cross.T @ block), jnp.zeros_like(cross[:, :1]), 0.0
        )
        right = unit_rows(left.T @ cross).T
        by_image = image.rows.T @ signs(image.rows @ left)
        by_text = text.rows.T @ signs(text.rows @ right)
        return cross - by_image @ by_text.T, (jnp.sqrt(square[0]), left[:, 0], right[:, 0])

    start = params.n_bits * _semantic_cross(image, text, labels)
    _, (values, left, right) = lax.scan(one_bit, start, length=params.n_bits)
    rose = jnp.diff(values, prepend=values[:1]) > 0
    kept = jnp.cumsum(rose | ~(values > rank_floor(jnp.nan_to_num(values), image.rows.shape))) == 0
    greedy = Directions(image.weights(left.T), text.weights(right.T), kept.sum())

    def completed() -> Directions:
        plain = correlate(image, text, image.rows.T @ text.rows, params.n_bits)
        return Directions(
            jnp.where(kept[None, :], greedy.image, plain.image),
            jnp.where(kept[None, :], greedy.text, plain.text),
            jnp.maximum(greedy.n_paired, plain.n_paired),
        )

    fitted = _as_fitted(views, unless(kept.all(), greedy, completed), labels)
    return dataclasses.replace(fitted, info=fitted.info | {"n_sequential": kept.sum()})


SCM_ORTH = Method(
    name="scm-orth",
    summary="semantic correlation maximisation, orthogonal (Zhang and Li, 2014)",
    params=CcaParams,
    stages=lambda params: [views, orthogonal],
    check=check_bits_fit_features,
    text="required",
    supervised=True,
    encodes_text=True,
    search_space=RIDGES,
)

SCM_SEQ = dataclasses.replace(
    SCM_ORTH,
    name="scm-seq",
    summary="semantic correlation maximisation, sequential (Zhang and Li, 2014)",
    stages=lambda params: [views, sequential],
)
