"""The orthonormal matrix nearest to a given one."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from savh_jax.linalg import lapack
from savh_jax.linalg.basics import dot, rank_floor, safe_inverse, with_fallback

__all__ = ["polar"]

# Enough for a Gram matrix whose condition number is a few hundred. A worse one needs more steps,
# and has also lost too many digits to be trusted.
_NEWTON_STEPS = 12
# A square matrix takes ten steps if its singular values span this range, and more beyond it.
_SQUARE_RANGE = 3e-3
_SQUARE_STEPS = 20


@jax.custom_jvp
def polar(matrix: Float[Array, "n k"]) -> Float[Array, "n k"]:
    """Return `P Qᵀ`, where `matrix = P Σ Qᵀ` is the thin SVD of a tall or square matrix.

    A well-conditioned matrix `C` takes matrix products alone, as `C (CᵀC)^(-1/2)`, which is several
    times faster than an SVD and batches on accelerators. Any other takes the SVD, because `CᵀC`
    squares the condition number.
    """
    if matrix.shape[0] == matrix.shape[1]:
        nearest, converged = _orthogonalize(matrix)
    else:
        root, converged = _inverse_square_root(dot(matrix.T, matrix))
        nearest = dot(matrix, root)

    def by_svd() -> Array:
        left, _, right = lapack.thin_svd(matrix)
        return dot(left, right)

    # A diverged member of a batch must not send the others down the slow path.
    return with_fallback(converged | ~jnp.isfinite(matrix).all(), nearest, by_svd)


@polar.defjvp
def _polar_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """With `C = P H`, `dP = P Ω + (I − P Pᵀ) dC H⁻¹`, where `H Ω + Ω H = Pᵀ dC − dCᵀ P`.

    Only sums of singular values divide, so repeated ones do no harm. Directions in which `C` is
    singular, and `P` therefore arbitrary, are held fixed.
    """
    (matrix,), (change,) = primals, tangents
    nearest = polar(matrix)
    values, axes = lapack.eigh(dot(nearest.T, matrix))
    values = jnp.where(values > rank_floor(values, matrix.shape), values, 0)
    inside = dot(nearest.T, change)
    skew = dot(axes.T, dot(inside - inside.T, axes))
    spin = dot(axes, dot(skew * safe_inverse(values[:, None] + values[None, :]), axes.T))
    inverse = dot(axes * safe_inverse(values)[None, :], axes.T)
    return nearest, dot(nearest, spin - dot(inside, inverse)) + dot(change, inverse)


def _orthogonalize(matrix: Float[Array, "k k"]) -> tuple[Float[Array, "k k"], Bool[Array, ""]]:
    """The scaled Newton–Schulz iteration (Chen and Chow), and whether it converged.

    It works on the matrix itself, so it does not square the condition number.
    """
    identity = jnp.eye(len(matrix), dtype=matrix.dtype)
    tolerance = jnp.finfo(matrix.dtype).eps ** 0.5

    def step(carry: tuple) -> tuple:
        count, _, current, least = carry
        gram, stretch = dot(current.T, current), 3 / (1 + least + least**2)
        update = jnp.sqrt(stretch) * (3 * identity - stretch * gram) / 2
        least *= jnp.sqrt(stretch) * (3 - stretch * least**2) / 2
        return count + 1, jnp.linalg.norm(identity - gram), dot(current, update), least

    scaled = matrix * lax.rsqrt(1.01 * jnp.linalg.norm(dot(matrix.T, matrix)))
    error, least = jnp.array([jnp.inf, _SQUARE_RANGE], matrix.dtype)
    _, error, nearest, _ = lax.while_loop(
        lambda carry: (carry[0] < _SQUARE_STEPS) & (carry[1] > tolerance),
        step,
        (jnp.array(0), error, scaled, least),
    )
    return nearest, error <= tolerance


def _inverse_square_root(gram: Float[Array, "k k"]) -> tuple[Float[Array, "k k"], Bool[Array, ""]]:
    """The coupled Newton–Schulz iteration, and whether it converged."""
    identity = jnp.eye(len(gram), dtype=gram.dtype)
    # Convergence is quadratic, so the step that starts within this tolerance ends at rounding.
    tolerance = jnp.finfo(gram.dtype).eps ** 0.5
    scale = jnp.abs(gram).sum(axis=1).max() / 2  # puts every eigenvalue in (0, 2]

    def step(carry: tuple) -> tuple:
        count, _, root, inverse = carry
        error = identity - dot(inverse, root)
        update = identity + error / 2
        return count + 1, jnp.linalg.norm(error), dot(root, update), dot(update, inverse)

    start = (jnp.array(0), jnp.array(jnp.inf, gram.dtype), gram / scale, identity)
    _, error, _, inverse = lax.while_loop(
        lambda carry: (carry[0] < _NEWTON_STEPS) & (carry[1] > tolerance), step, start
    )
    return inverse * lax.rsqrt(scale), error <= tolerance
