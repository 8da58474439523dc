"""Leading eigenvectors and singular vectors, from a matrix or from products alone."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from savh_jax.linalg import lapack
from savh_jax.linalg.basics import dot, gaussian, rank_floor, safe_inverse, with_fallback
from savh_jax.linalg.derivatives import forbid_gradient
from savh_jax.linalg.polar import polar

__all__ = [
    "DENSE_LIMIT",
    "complete_basis",
    "fix_signs",
    "top_eigenpairs",
    "top_eigenpairs_of_operator",
    "top_left_singular_vectors",
]

DENSE_LIMIT = 2048
"""The largest matrix that is decomposed whole when only its leading eigenvectors are wanted."""

_MAX_ROUNDS = 100
_EXACT, _ACCEPTABLE = 5, 200  # residuals, in units of the rounding error of one product
_MAX_DEGREE = 40
_MAX_AMPLIFICATION = 1e4
_GRAM_RANGE = 1e-4


def fix_signs(vectors: Float[Array, "n k"]) -> Float[Array, "n k"]:
    """Make the largest entry of each column positive, so that devices agree on eigenvectors."""
    largest = jnp.take_along_axis(vectors, jnp.abs(vectors).argmax(axis=0)[None, :], axis=0)
    return jnp.where(largest < 0, -vectors, vectors)


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def top_eigenpairs(
    matrix: Float[Array, "n n"], k: int
) -> tuple[Float[Array, " k"], Float[Array, "n k"]]:
    """The `k` largest eigenvalues of a symmetric matrix, falling, and their eigenvectors."""
    values, vectors = lapack.eigh(matrix)
    return values[::-1][:k], fix_signs(vectors[:, ::-1][:, :k])


@top_eigenpairs.defjvp
def _eigenpairs_jvp(k: int, primals: tuple[Array], tangents: tuple[Array]) -> tuple[tuple, tuple]:
    (matrix,), (change,) = primals, tangents
    values, basis = top_eigenpairs(matrix, len(matrix))
    vectors = basis[:, :k]
    pushed = dot(change + change.T, vectors) / 2
    moves = _eigenvector_moves(vectors, basis[:, k:], pushed, _gaps(values, vectors.shape[1]))
    return (values[:k], vectors), (jnp.sum(vectors * pushed, axis=0), moves)


def _gaps(values: Float[Array, " m"], k: int) -> Float[Array, "m k"]:
    """Each of the first `k` values less each value, or 0 where they tie up to rounding."""
    gaps = values[None, :k] - values[:, None]
    tolerance = jnp.finfo(values.dtype).eps ** 0.75 * jnp.abs(values).max()
    return jnp.where(jnp.abs(gaps) > tolerance, gaps, 0)


def _eigenvector_moves(
    vectors: Float[Array, "n k"],
    others: Float[Array, "n m"],
    pushed: Float[Array, "n k"],
    gaps: Float[Array, "k+m k"],
) -> Float[Array, "n k"]:
    """`dvⱼ = Σᵢ vᵢ (vᵢᵀ dA vⱼ) / (λⱼ − λᵢ)`, where `pushed` is `dA vectors`.

    Tied eigenvectors, whose `gaps` are 0, do not move towards each other. That is exact for
    whatever depends only on the space that they span.
    """
    k = vectors.shape[1]
    inverses = jnp.sign(gaps) * safe_inverse(jnp.abs(gaps))
    inside = dot(vectors.T, pushed)
    inside = (inside + inside.T) / 2  # so that near ties give a rotation, however it is rounded
    return dot(vectors, inverses[:k] * inside) + dot(others, inverses[k:] * dot(others.T, pushed))


class _Ritz(NamedTuple):
    rounds: Array
    values: Array
    vectors: Array
    products: Array
    error: Array
    previous_error: Array


def top_eigenpairs_of_operator(
    apply: Callable[[Array], Array], start: Float[Array, "n k"], lower_bound: Array | float
) -> tuple[Float[Array, " k"], Float[Array, "n k"], Bool[Array, ""]]:
    """The largest eigenpairs of a symmetric operator, by Chebyshev-filtered subspace iteration.

    It holds a few `n × k` blocks and no matrix, and finds repeated eigenvalues.

    Args:
        apply: multiplies the operator by a block of columns.
        start: a guess at the eigenvectors, with a column for each one wanted.
        lower_bound: no eigenvalue may be below this.

    Returns:
        The eigenvalues, falling, their eigenvectors, and whether the residuals reached rounding.
    """
    n, k = start.shape
    eps = jnp.finfo(start.dtype).eps
    spare = min(max(16, k // 2), n - k)  # the wanted vectors converge by their gap to the last one

    def rounding(values: Array) -> Array:
        return eps * jnp.maximum(jnp.abs(values[0]), jnp.abs(lower_bound))

    def rayleigh_ritz(block: Array, rounds: Array, previous_error: Array) -> _Ritz:
        basis = lapack.qr(forbid_gradient(block, "the iterative eigensolver"))[0]
        products = apply(basis)
        values, rotation = top_eigenpairs(dot(basis.T, products), k + spare)
        vectors, products = dot(basis, rotation), dot(products, rotation)
        residual = jnp.linalg.norm((products - vectors * values[None, :])[:, :k], axis=0).max()
        error = residual * safe_inverse(rounding(values))
        return _Ritz(rounds, values, vectors, products, error, previous_error)

    def worth_another_round(ritz: _Ritz) -> Array:
        improving = (ritz.error > _EXACT) & (ritz.error < ritz.previous_error)
        return (ritz.rounds < _MAX_ROUNDS) & (improving | (ritz.error > _ACCEPTABLE))

    def filtered(ritz: _Ritz) -> _Ritz:
        # Damp [lower_bound, last value], by as high a degree as leaves the last vectors visible
        # beside the first.
        centre = (ritz.values[-1] + lower_bound) / 2
        radius = jnp.maximum(ritz.values[-1] - centre, rounding(ritz.values))
        growth = jnp.arccosh(jnp.maximum((ritz.values[0] - centre) / radius, 1))
        degree = jnp.clip(jnp.arccosh(_MAX_AMPLIFICATION) / growth, 1, _MAX_DEGREE).astype(int)

        def recur(_: Array, pair: tuple[Array, Array]) -> tuple[Array, Array]:
            before, block = pair
            return block, 2 * (apply(block) - centre * block) / radius - before

        first = (ritz.products - centre * ritz.vectors) / radius
        _, block = lax.fori_loop(1, degree, recur, (ritz.vectors, first))
        return rayleigh_ritz(block, ritz.rounds + 1, ritz.error)

    noise = gaussian(jax.random.key(0), (n, k + spare), start.dtype) / n**0.5
    # A little noise in the guess too, or an exact but unwanted eigenvector in it would stay.
    block = jnp.concatenate([start + 0.01 * noise[:, :k], noise[:, k:]], axis=1)
    first_round = rayleigh_ritz(block, jnp.array(0), jnp.array(jnp.inf, start.dtype))
    ritz = lax.while_loop(worth_another_round, filtered, first_round)
    return ritz.values[:k], fix_signs(ritz.vectors[:, :k]), ritz.error <= _ACCEPTABLE


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def top_left_singular_vectors(matrix: Float[Array, "n d"], k: int) -> Float[Array, "n k"]:
    """The `k` leading left singular vectors. Those past the matrix's rank are columns of zeros."""
    n, d = matrix.shape
    found = min(k, n, d)

    def from_gram() -> tuple[Array, Array]:
        if min(n, d) > DENSE_LIMIT:
            start = jnp.zeros((n, found), matrix.dtype)
            return top_eigenpairs_of_operator(lambda x: dot(matrix, dot(matrix.T, x)), start, 0)[:2]
        if n <= d:
            return top_eigenpairs(dot(matrix, matrix.T), found)
        squares, right = top_eigenpairs(dot(matrix.T, matrix), found)
        return squares, dot(matrix, right) * jnp.sqrt(safe_inverse(squares))[None, :]

    def by_svd() -> Array:
        left, values, _ = lapack.thin_svd(matrix)
        return left[:, :found] * (values[None, :found] > rank_floor(values, matrix.shape))

    # A Gram matrix is the fast way, but it squares the range of the singular values.
    squares, left = from_gram()
    left = with_fallback(squares[-1] > _GRAM_RANGE * squares[0], left, by_svd)
    return jnp.pad(fix_signs(left), ((0, 0), (0, k - found)))


@top_left_singular_vectors.defjvp
def _singular_jvp(k: int, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """They are the eigenvectors of `Z Zᵀ`, whose other eigenvalues are those of the SVD, and 0."""
    (matrix,), (change,) = primals, tangents
    padded = top_left_singular_vectors(matrix, k)
    left, values, _ = lapack.thin_svd(matrix)
    vectors = padded[:, : len(values)]
    found = vectors.shape[1]
    pushed = dot(change, dot(matrix.T, vectors)) + dot(matrix, dot(change.T, vectors))
    in_rank = jnp.any(vectors != 0, axis=0, keepdims=True)
    wanted = values[None, :found] * in_rank
    gaps = _gaps(values, found) * (wanted + values[:, None]) * in_rank
    # A column of zeros spans nothing, so the direction that it stands for counts as outside.
    spanned = jnp.concatenate([vectors, left[:, found:]], axis=1)
    outside = pushed - dot(spanned, dot(spanned.T, pushed))
    moves = _eigenvector_moves(vectors, left[:, found:], pushed, gaps)
    moves += outside * safe_inverse(wanted**2)
    return padded, jnp.pad(moves, ((0, 0), (0, k - found)))


def complete_basis(vectors: Float[Array, "n k"]) -> Float[Array, "n k"]:
    """Make nearly orthonormal columns exactly so, and fill columns of zeros with new directions."""
    filler = gaussian(jax.random.key(0), vectors.shape, vectors.dtype) / len(vectors) ** 0.5
    filler -= dot(vectors, dot(vectors.T, filler))
    return polar(jnp.where(jnp.any(vectors != 0, axis=0, keepdims=True), vectors, filler))
