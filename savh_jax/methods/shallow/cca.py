"""Regularised canonical correlation analysis, for CVH and both SCMs.

    maximise  tr(Wᵀ C V)   subject to  Wᵀ (XᵀX + ε I) W = I,  Vᵀ (TᵀT + ε I) V = I

It is an SVD of `C` in whitened coordinates, which come from each view's own SVD, so no Gram matrix
squares a condition number.

Only as many pairs are determined as `C` has rank. Further picture directions are those of most
variance among the uncorrelated ones, `Cᵀw = 0`; they have no partner, so their text bits are 0.

Departure: ε is `ridge` times the view's mean squared row length, which is about 1 after scaling,
and `ridge` defaults to 0.01, not 1e-6. With fewer rows than features every correlation is
`1 − O(ε)`, and float32 cannot put them in order unless ε is well above its rounding.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from savh_jax.encoders.linear import mean_threshold
from savh_jax.linalg import lapack
from savh_jax.linalg.basics import Scalar, safe_inverse, unless
from savh_jax.linalg.eigen import rank_floor, top_left_singular_vectors
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import Params, weight
from savh_jax.methods.shallow.spectra import break_ties
from savh_jax.methods.shallow.views import View, Views
from savh_jax.records import record

__all__ = ["RIDGES", "CcaParams", "Directions", "Whitened", "as_fitted", "correlate", "whiten"]

RIDGES = (("ridge", (0.001, 0.01, 0.1, 1.0, 10.0)),)
CONSTANT_BITS = "some bits are constant, because the pictures span fewer dimensions than n_bits"


@record
class CcaParams(Params):
    ridge: float = weight(0.01, "ε: added to each Gram matrix, in mean squared row lengths")


class Whitened(NamedTuple):
    """A view in coordinates where `XᵀX + ε I` is the identity. Those past its rank are zero."""

    rows: Float[Array, "n r"]
    lengths: Float[Array, " r"]
    view: View

    def weights(self, directions: Float[Array, "r k"]) -> Float[Array, "d k"]:
        """The same directions in the features' own coordinates."""
        return self.view.ridge.right @ (safe_inverse(self.lengths)[:, None] * directions)


def whiten(views: Views, ridge: Scalar) -> tuple[Whitened, Whitened]:
    """Whiten the pictures and the text."""

    def one(view: View) -> Whitened:
        values = view.ridge.values
        epsilon = ridge * jnp.sum(values**2) / len(view.rows)
        lengths = jnp.where(values > 0, jnp.sqrt(values**2 + epsilon), 0)
        return Whitened(view.ridge.left * (values * safe_inverse(lengths))[None, :], lengths, view)

    return one(views.image), one(views.text)


class Directions(NamedTuple):
    """Each bit's weights, and how many of the bits pair a picture direction with a text one."""

    image: Float[Array, "d n_bits"]
    text: Float[Array, "e n_bits"]
    n_paired: Int[Array, ""]


def correlate(
    image: Whitened, text: Whitened, cross: Float[Array, "r s"], n_bits: int
) -> Directions:
    """Solve the problem for `cross`, which is `C` in whitened coordinates."""
    left, values, right = lapack.thin_svd(cross)
    determined = values > rank_floor(values, image.rows.shape)
    k = min(n_bits, len(values))
    turn = break_ties(jnp.where(determined, values, -values[0]), image.rows @ left, k, values[0])
    turn = jnp.pad(turn * determined[None, :k], ((0, 0), (0, n_bits - k)))
    left, n_paired = left @ turn, determined[:k].sum()
    paired = image.weights(left)
    weights = unless(
        n_paired == n_bits, paired, lambda: paired + _uncorrelated(image, left, n_paired)
    )
    return Directions(weights, text.weights(right.T @ turn), n_paired)


def _uncorrelated(image: Whitened, paired: Float[Array, "r k"], n_paired: Array) -> Array:
    """The weights of the bits after the first `n_paired`, up to the pictures' rank."""
    ridge, bits = image.view.ridge, jnp.arange(paired.shape[1])
    taken = lapack.qr(image.lengths[:, None] * paired)[0]
    taken *= bits[None, : taken.shape[1]] < n_paired
    free = jnp.diag(ridge.values) - taken @ (taken.T * ridge.values[None, :])
    axes = jnp.roll(top_left_singular_vectors(free, len(bits)), n_paired, axis=1)
    wanted = (bits >= n_paired) & (bits < jnp.count_nonzero(ridge.values))
    return ridge.right @ (axes * wanted[None, :])


def as_fitted(views: Views, directions: Directions) -> Fitted:
    """The two hash functions."""
    return Fitted(
        {
            "image": mean_threshold(directions.image, views.image.mean),
            "text": mean_threshold(directions.text, views.text.mean),
        },
        {"n_paired": directions.n_paired},
        views.errors,
        {CONSTANT_BITS: jnp.all(directions.image == 0, axis=0).any()},
    )
