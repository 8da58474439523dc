"""Principal component analysis."""

import jax
from jax import lax
from jaxtyping import Array, Float

from savh_jax.linalg import lapack
from savh_jax.linalg.basics import dot, gaussian, map_row_blocks
from savh_jax.linalg.centering import center
from savh_jax.linalg.eigen import top_eigenpairs, top_left_singular_vectors
from savh_jax.linalg.rows import sample_rows

__all__ = ["principal_axes", "principal_components"]

_SAMPLE_ROWS = 16_384
_BLOCK_ROWS = 4096
_EXACT_WIDTH = 1280
_SPARE_AXES = 32
_POWER_STEPS = 3


def principal_axes(
    features: Float[Array, "n d"], k: int
) -> tuple[Float[Array, " d"], Float[Array, "d r"], Float[Array, "n r"]]:
    """The mean, the `r = min(k, d)` axes of most variance, and the centred rows along them.

    Axes past the rank are zero.
    """
    mean, rows = center(features)
    axes = top_left_singular_vectors(rows.T, min(k, len(mean)))
    return mean, axes, dot(rows, axes)


def principal_components(features: Float[Array, "n d"], k: int) -> Float[Array, "n r"]:
    """Centre the rows, and project them on their `r = min(k, d)` leading principal axes.

    The axes come from a sample of the rows. For wide features they are approximate: they are sought
    in a subspace found by power iteration (Halko, Martinsson and Tropp, 2011).
    """
    sample = features[sample_rows(len(features), _SAMPLE_ROWS)]
    mean = sample.mean(axis=0, keepdims=True)
    sample = sample - mean
    if sample.shape[1] <= max(_EXACT_WIDTH, k + _SPARE_AXES):
        _, axes = top_eigenpairs(dot(sample.T, sample), k)
    else:
        subspace = _leading_subspace(sample, k + _SPARE_AXES)
        sketch = dot(sample, subspace)
        axes = dot(subspace, top_eigenpairs(dot(sketch.T, sketch), k)[1])
    return map_row_blocks(lambda block: dot(block - mean, axes), features, _BLOCK_ROWS)


def _leading_subspace(centred: Float[Array, "n d"], k: int) -> Float[Array, "d k"]:
    def step(_: Array, basis: Array) -> Array:
        return lapack.qr(dot(centred.T, dot(centred, basis)))[0]

    start = gaussian(jax.random.key(0), (centred.shape[1], k), centred.dtype)
    return lax.fori_loop(0, _POWER_STEPS, step, start)
