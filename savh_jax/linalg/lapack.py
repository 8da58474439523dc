"""Matrix factorisations. Use these, and not JAX's own, in anything that may run under `vmap`.

On a CPU, jaxlib 0.10 spreads a batch of LAPACK calls over XLA's thread pool and waits for them in
one of its threads. Two such batches at once can hold every thread, and the program then hangs.

JAX's derivatives of them would batch again, and are NaN where singular values repeat, so these have
none. What is built on them (`polar`, `top_eigenpairs`, `Ridge.solve`) brings its own rule.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import jax.scipy.linalg
from jax import lax
from jaxtyping import Array, Float

from savh_jax.linalg.batching import unbatched_on_cpu
from savh_jax.linalg.derivatives import without_derivative

__all__ = ["cho_solve", "cholesky", "eigh", "inv", "qr", "solve", "solve_triangular", "thin_svd"]


def _guarded(function: Callable[..., Any]) -> Callable[..., Any]:
    return without_derivative(unbatched_on_cpu(function), f"LAPACK's {function.__name__}")


cholesky = _guarded(lax.linalg.cholesky)
eigh = _guarded(jnp.linalg.eigh)
inv = _guarded(jnp.linalg.inv)
qr = _guarded(jnp.linalg.qr)
solve = _guarded(jnp.linalg.solve)
solve_triangular = _guarded(jax.scipy.linalg.solve_triangular)


@_guarded
def cho_solve(factor: Float[Array, "n n"], targets: Float[Array, "n k"]) -> Float[Array, "n k"]:
    """Solve `A x = targets`, given `cholesky(A)`."""
    return jax.scipy.linalg.cho_solve((factor, True), targets)


@_guarded
def thin_svd(matrix: Float[Array, "n d"]) -> tuple[Array, Array, Array]:
    """`jnp.linalg.svd`, but all NaN for input that is not finite, on which LAPACK can hang."""
    finite = jnp.isfinite(matrix).all()
    svd = functools.partial(lax.linalg.svd, full_matrices=False)
    # A GPU's default for a small matrix, Jacobi's method, is 20 to 50 times less orthogonal.
    by_qr = functools.partial(svd, algorithm=lax.linalg.SvdAlgorithm.QR)
    left, values, right = lax.platform_dependent(
        jnp.where(finite, matrix, 0), cuda=by_qr, default=svd
    )
    poison = jnp.where(finite, 0, jnp.nan).astype(matrix.dtype)
    return left + poison, values + poison, right + poison
