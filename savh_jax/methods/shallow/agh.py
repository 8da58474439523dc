"""Anchor graph hashing, with one layer.

`z(x)` weights a row's `s` nearest k-means anchors by `exp(−‖x − u‖² / σ²)` and sums to 1, where σ
is the training rows' mean distance to their `s`-th anchor. With `Z` those rows and `Λ = diag(Zᵀ1)`,

    maximise  tr(Fᵀ Z Λ⁻¹ Zᵀ F)   subject to  FᵀF = I,  Fᵀ1 = 0

which is an eigenproblem of `Λ^(−1/2) ZᵀZ Λ^(−1/2)`, as small as the anchors are few. `F = Z W`, and
a new row's projection is `z(x) W`. Eigenvalues within 0.001 of 1 only tell the graph's pieces
apart, and are dropped.

Departure: the authors' 300 anchors become half the rows, or `L + 32`, on a smaller training set.

Liu, Wang, Kumar and Chang, "Hashing with graphs", ICML 2011.
"""

import jax.numpy as jnp
from jaxtyping import Array

from savh_jax.encoders.linear import LinearEncoder
from savh_jax.encoders.nonlinear import AnchorGraphEncoder, anchor_weights
from savh_jax.encoders.thresholds import margin
from savh_jax.graphs.kmeans import kmeans
from savh_jax.graphs.neighbors import nearest_neighbors
from savh_jax.linalg.basics import safe_inverse
from savh_jax.linalg.eigen import top_eigenpairs
from savh_jax.linalg.spectra import break_ties
from savh_jax.methods.limits import check_enough_rows, uninformative
from savh_jax.methods.method import Method, Sizes
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import Params, count
from savh_jax.records import record

__all__ = ["AGH", "AghParams"]

TOO_FEW_EIGENVECTORS = (
    "the anchor graph has fewer usable eigenvectors than n_bits: it is in many pieces, or has too "
    "few distinct rows; lower n_bits, or raise n_neighbors or n_anchors"
)

_LARGEST_EIGENVALUE = 1 - 1e-3
_SMALLEST_EIGENVALUE = 1e-5


@record
class AghParams(Params):
    n_neighbors: int = count(2, "s: anchors that each row is joined to", minimum=2, maximum=1000)
    n_anchors: int | None = count(None, "m: k-means anchors; None is 300 at most", maximum=10_000)

    def anchor_count(self, n_rows: int) -> int:
        return self.n_anchors or min(n_rows, 300, max(n_rows // 2, self.n_bits + 32))


def learn(params: AghParams, image: Array, text: None) -> Fitted:
    anchors = kmeans(image, params.anchor_count(len(image)), params.key())
    nearest = nearest_neighbors(image, params.n_neighbors, among=anchors)
    gamma = safe_inverse(jnp.sqrt(nearest.squared_distances[:, -1]).mean() ** 2)
    z = anchor_weights(nearest, gamma, len(anchors))
    scale = jnp.sqrt(safe_inverse(z.sum(axis=0)))[:, None]
    values, vectors = top_eigenpairs(scale * (z.T @ z) * scale.T, len(anchors))

    usable = (values < _LARGEST_EIGENVALUE) & (values > _SMALLEST_EIGENVALUE)
    weights = scale * vectors * jnp.sqrt(safe_inverse(jnp.where(usable, values, 0)))[None, :]
    first = jnp.argmax(usable)
    values, weights = jnp.roll(values, -first), jnp.roll(weights, -first, axis=1)
    weights = weights @ break_ties(values, weights, params.n_bits, 1.0)

    linear = LinearEncoder(weights, jnp.full(params.n_bits, margin(z @ weights)))
    return Fitted(
        {"image": AnchorGraphEncoder(anchors, gamma, linear, params.n_neighbors)},
        {"eigenvalues": values[: params.n_bits]},
        uninformative(image) | {TOO_FEW_EIGENVECTORS: usable.sum() < params.n_bits},
    )


def _check(params: AghParams, sizes: Sizes) -> None:
    n_anchors = params.anchor_count(sizes.n_rows)
    check_enough_rows("n_anchors", n_anchors, n_anchors, sizes.n_rows)
    for name, value in (("n_bits", params.n_bits), ("n_neighbors", params.n_neighbors)):
        if value >= n_anchors:
            raise ValueError(
                f"{name} is {value:,}, but this method needs more anchors than that, and has "
                f"{n_anchors:,}; n_anchors can rise to the {sizes.n_rows:,} training rows"
            )


AGH = Method(
    name="agh",
    summary="anchor graph hashing, one layer (Liu et al., 2011)",
    params=AghParams,
    learn=learn,
    text="unused",
    check=_check,
    search_space=(("n_neighbors", (2, 3, 5, 10, 20)),),
)
