"""Eigenvectors that rounding does not choose."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from savh_jax.linalg import lapack
from savh_jax.linalg.basics import Scalar, gaussian
from savh_jax.linalg.eigen import DENSE_LIMIT, top_eigenpairs, top_eigenpairs_of_operator

__all__ = ["NOT_CONVERGED", "break_ties", "lowest_eigenvectors"]

NOT_CONVERGED = "the eigensolver stopped short of full accuracy, so the bits are approximate"

_TIE = 16  # in units of rounding


def break_ties(
    values: Float[Array, " r"], vectors: Float[Array, "n r"], k: int, norm: Scalar
) -> Float[Array, "r k"]:
    """Return `turn`, such that `vectors @ turn` is one fixed choice of the first `k` eigenvectors.

    Where sorted eigenvalues of a matrix with this `norm` tie, as on a graph in several pieces, a
    solver may return any basis of their space. This takes the projections of fixed noise onto the
    space, orthonormalised, which are the same for every basis.
    """
    apart = (
        jnp.abs(jnp.diff(values, prepend=values[:1])) > _TIE * jnp.finfo(values.dtype).eps * norm
    )
    groups = jnp.cumsum(apart)
    noise = gaussian(jax.random.key(0), (len(vectors), k), vectors.dtype)
    rotation, triangle = lapack.qr((groups[:, None] == groups[None, :k]) * (vectors.T @ noise))
    return rotation * jnp.sign(jnp.diag(triangle))[None, :]


def lowest_eigenvectors(
    operator: Float[Array, "n n"] | Callable[[Array], Array],
    trivial: Float[Array, " n"],
    start: Float[Array, "n k"],
    norm: Scalar,
    dense_limit: int = DENSE_LIMIT,
) -> tuple[Float[Array, "n k"], Bool[Array, ""]]:
    """The lowest eigenvectors of a positive semi-definite operator, orthogonal to `trivial`.

    Args:
        operator: a matrix, or a function that multiplies by it.
        trivial: the direction to leave out.
        start: a guess, or zeros, with a column for each vector wanted.
        norm: at least the largest eigenvalue.
        dense_limit: above this many rows, a function is never made into a matrix.

    Returns:
        The vectors, and whether the solver converged.
    """
    n, k = start.shape
    unit = (trivial / jnp.linalg.norm(trivial))[:, None]
    ceiling = 1.01 * jnp.asarray(norm)

    def without_trivial(block: Array) -> Array:
        return block - unit @ (unit.T @ block)

    if callable(operator) and n > dense_limit:

        def negated(block: Array) -> Array:
            inside = without_trivial(block)
            return -without_trivial(operator(inside)) - ceiling * (block - inside)

        values, vectors, converged = top_eigenpairs_of_operator(negated, start, -ceiling)
    else:
        matrix = operator(jnp.eye(n, dtype=start.dtype)) if callable(operator) else operator
        matrix = without_trivial(without_trivial(matrix).T) + ceiling * unit * unit.T
        (values, vectors), converged = top_eigenpairs(-matrix, n), jnp.array(True)
    return vectors @ break_ties(values, vectors, k, norm), converged
