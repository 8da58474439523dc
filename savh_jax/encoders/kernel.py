"""Gaussian-kernel hash functions on a bounded set of anchors, and the regression that learns them.

With `K` the kernel between the training rows and the anchors, and `A` that among the anchors, the
weights minimise `‖K W − targets‖² + penalty · tr(Wᵀ A W)`. If every row is an anchor, this is
kernel ridge regression, `(A + penalty I) W = targets`. Otherwise it is Nyström's approximation,
`(KᵀK + penalty A) W = Kᵀ targets`, which still learns from every row and never holds `K` whole.
"""

import itertools

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from savh_jax.linalg import lapack
from savh_jax.linalg.basics import Scalar, dot, mean_squared_distance, safe_inverse
from savh_jax.linalg.rows import map_row_blocks, sample_rows, sum_row_blocks
from savh_jax.records import record, stored

__all__ = ["KernelEncoder", "KernelRidge", "factor_kernel_ridge", "gaussian_kernel"]

_BLOCK_ROWS = 1024
_GRAM_PANELS = 6
_MAX_ATTEMPTS = 8


def gaussian_kernel(
    rows: Float[Array, "n d"], anchors: Float[Array, "m d"], gamma: Scalar
) -> Float[Array, "n m"]:
    """`exp(−gamma ‖row − anchor‖²)` for every pair. Centre both first if they lie far from 0."""
    lengths = jnp.sum(rows**2, axis=1)[:, None] + jnp.sum(anchors**2, axis=1)[None, :]
    return jnp.exp(jnp.minimum(gamma * (2 * dot(rows, anchors.T) - lengths), 0))


@stored("kernel")
@record
class KernelEncoder:
    """The projection `gaussian_kernel(features − centre, anchors, gamma) @ weights − threshold`."""

    anchors: Float[Array, "m d"]
    gamma: Float[Array, ""]
    weights: Float[Array, "m n_bits"]
    threshold: Float[Array, " n_bits"]
    centre: Float[Array, " d"] | None = None

    def __call__(self, features: Float[Array, "n d"]) -> Float[Array, "n n_bits"]:
        def project(block: Array) -> Array:
            block = block if self.centre is None else block - self.centre[None, :]
            kernel = gaussian_kernel(block, self.anchors, self.gamma)
            return dot(kernel, self.weights) - self.threshold[None, :]

        return map_row_blocks(project, features, 4 * _BLOCK_ROWS)


@record
class KernelRidge:
    """A kernel regression's anchors and Cholesky factor, which serve any targets."""

    anchors: Float[Array, "m d"]
    gamma: Float[Array, ""]
    centre: Float[Array, " d"]
    factor: Float[Array, "m m"]

    def solve(self, features: Float[Array, "n d"], targets: Float[Array, "n k"]) -> KernelEncoder:
        """Learn to predict `targets` from the `features` that this was factored for."""

        def correlate(block: tuple[Array, Array], fresh: Array) -> Array:
            kernel = gaussian_kernel(self.anchors, block[0] - self.centre[None, :], self.gamma)
            return dot(kernel, jnp.where(fresh[:, None], block[1], 0))

        if len(features) > len(self.anchors):
            targets = sum_row_blocks(correlate, (features, targets), _BLOCK_ROWS)
        weights = lapack.cho_solve(self.factor, targets)
        threshold = jnp.zeros(weights.shape[1], weights.dtype)
        return KernelEncoder(self.anchors, self.gamma, weights, threshold, self.centre)


def factor_kernel_ridge(
    features: Float[Array, "n d"], n_anchors: int, sharpness: Scalar, penalty: Scalar
) -> KernelRidge:
    """Do the part of a kernel regression that does not depend on its targets.

    Args:
        features: the training rows.
        n_anchors: the most rows to keep as anchors.
        sharpness: the kernel is `exp(−sharpness)` at the anchors' mean squared distance, so the
            features' scale does not matter.
        penalty: the ridge.
    """
    anchors = features[sample_rows(len(features), n_anchors)]
    centre = anchors.mean(axis=0)
    anchors = anchors - centre[None, :]
    gamma = sharpness * safe_inverse(mean_squared_distance(anchors))
    among_anchors = gaussian_kernel(anchors, anchors, gamma)
    if len(features) == len(anchors):
        return KernelRidge(anchors, gamma, centre, _cholesky(among_anchors, penalty))
    gram = _lower_gram(features, anchors, gamma, centre)
    return KernelRidge(anchors, gamma, centre, _cholesky(gram + penalty * among_anchors, 0.0))


def _lower_gram(features: Array, anchors: Array, gamma: Array, centre: Array) -> Array:
    """`KᵀK` on and below its diagonal: a Cholesky reads no more, and it is half the work."""
    m = len(anchors)
    edges = sorted({m * panel // _GRAM_PANELS for panel in range(_GRAM_PANELS + 1)})

    def panels(block: Array, fresh: Array) -> list[Array]:
        kernel = gaussian_kernel(anchors, block - centre[None, :], gamma) * fresh[None, :]
        return [dot(kernel[first:end], kernel[:end].T) for first, end in itertools.pairwise(edges)]

    sums = sum_row_blocks(panels, features, 2 * _BLOCK_ROWS)
    return jnp.concatenate([jnp.pad(part, ((0, 0), (0, m - part.shape[1]))) for part in sums])


def _cholesky(lower: Float[Array, "m m"], ridge: Scalar) -> Float[Array, "m m"]:
    """Factor a semi-definite matrix plus `ridge · I`, adding as little more as rounding needs.

    Near-duplicate rows make the matrix singular, and rounding then makes it indefinite. The margin
    starts at the size of the rounding errors, and grows until the factorisation succeeds.
    """
    identity = jnp.eye(len(lower), dtype=lower.dtype)
    margin = jnp.finfo(lower.dtype).eps * len(lower) ** 0.5 * jnp.diagonal(lower).max()

    def attempt(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        shifted = lower + (ridge + margin * 4.0 ** carry[0]) * identity
        return carry[0] + 1, lapack.cholesky(shifted, symmetrize_input=False)

    def failed(carry: tuple[Array, Array]) -> Array:
        return (carry[0] < _MAX_ATTEMPTS) & ~(carry[1][-1, -1] > 0)

    return lax.while_loop(failed, attempt, (jnp.zeros_like(margin), jnp.zeros_like(lower)))[1]
