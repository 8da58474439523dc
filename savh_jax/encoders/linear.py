"""Linear hash functions, and the ridge regression that learns them."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from savh_jax.linalg import lapack
from savh_jax.linalg.basics import dot, safe_inverse
from savh_jax.linalg.eigen import rank_floor
from savh_jax.records import record, stored

__all__ = ["LinearEncoder", "Ridge", "factor_ridge", "mean_threshold"]


@stored("linear")
@record
class LinearEncoder:
    """The projection `features @ weights − threshold`."""

    weights: Float[Array, "d n_bits"]
    threshold: Float[Array, " n_bits"]

    def __call__(self, features: Float[Array, "n d"]) -> Float[Array, "n n_bits"]:
        return dot(features, self.weights) - self.threshold[None, :]


def mean_threshold(weights: Float[Array, "d n_bits"], mean: Float[Array, " d"]) -> LinearEncoder:
    """Cut each projection at its value for the training rows' `mean` (Eq. 30)."""
    return LinearEncoder(weights, dot(mean, weights))


@record
class Ridge:
    """The SVD of a feature matrix `X`, which serves every penalty and every target.

    The normal equations would square the condition number, and fail in float32 on raw counts.
    """

    left: Float[Array, "n r"]
    values: Float[Array, " r"]
    right: Float[Array, "d r"]

    def solve(self, targets: Float[Array, "n k"], penalty: Array | float) -> Float[Array, "d k"]:
        """Return `(XᵀX + penalty I)⁻¹ Xᵀ targets`; for penalty 0, the solution of least norm."""
        gains = self.values * safe_inverse(self.values**2 + penalty)
        return dot(self.right, gains[:, None] * dot(self.left.T, targets))


def factor_ridge(features: Float[Array, "n d"]) -> Ridge:
    """Do the part of a ridge regression that depends on the features alone."""
    left, values, right = lapack.thin_svd(features)
    return Ridge(left, jnp.where(values > rank_floor(values, features.shape), values, 0), right.T)
