"""Principal component analysis."""

import jax
from jax import lax
from jaxtyping import Array, Float

from savh_jax.linalg import lapack
from savh_jax.linalg.basics import dot, gaussian
from savh_jax.linalg.centering import center
from savh_jax.linalg.eigen import top_eigenpairs, top_left_singular_vectors
from savh_jax.linalg.rows import map_row_blocks, sample_rows

__all__ = ["principal_axes", "principal_components"]

_SAMPLE_ROWS = 16_384
_BLOCK_ROWS = 4096
_WIDEST_COVARIANCE = 1280
_SPARE_AXES = 32
_POWER_STEPS = 3


def principal_axes(
    features: Float[Array, "n d"], k: int, *, exact: bool = True
) -> tuple[Float[Array, " d"], Float[Array, "d r"], Float[Array, "n r"]]:
    """The mean, the `r = min(k, d)` axes of most variance, and the centred rows along them.

    If `exact`, even the weakest axes are accurate, and those past the rank are zero. Otherwise the
    cost is linear in both the rows and the columns: the axes come from a sample of the rows, and
    for wide features from a subspace found by power iteration (Halko, Martinsson and Tropp, 2011).
    """
    mean, rows = center(features if exact else features[sample_rows(len(features), _SAMPLE_ROWS)])
    if exact:
        axes = top_left_singular_vectors(rows.T, min(k, len(mean)))
    elif len(mean) <= max(_WIDEST_COVARIANCE, k + _SPARE_AXES):
        _, axes = top_eigenpairs(dot(rows.T, rows), k)
    else:
        subspace = _leading_subspace(rows, k + _SPARE_AXES)
        sketch = dot(rows, subspace)
        axes = dot(subspace, top_eigenpairs(dot(sketch.T, sketch), k)[1])
    return mean, axes, map_row_blocks(lambda x: dot(x - mean[None, :], axes), features, _BLOCK_ROWS)


def principal_components(features: Float[Array, "n d"], k: int) -> Float[Array, "n r"]:
    """The rows along their approximate principal axes."""
    return principal_axes(features, k, exact=False)[2]


def _leading_subspace(centred: Float[Array, "n d"], k: int) -> Float[Array, "d k"]:
    def step(_: Array, basis: Array) -> Array:
        return lapack.qr(dot(centred.T, dot(centred, basis)))[0]

    start = gaussian(jax.random.key(0), (centred.shape[1], k), centred.dtype)
    return lax.fori_loop(0, _POWER_STEPS, step, start)
