"""Matrix factorisations. Use these, and not JAX's own, in anything that may run under `vmap`.

On a CPU, jaxlib 0.10 spreads a batch of LAPACK calls over XLA's thread pool and waits for them in
one of its threads. Two such batches at once can hold every thread, and the program then hangs.
"""

import functools

import jax.numpy as jnp
import jax.scipy.linalg
from jax import lax
from jaxtyping import Array, Float

from savh_jax.linalg.batching import unbatched_on_cpu

__all__ = ["cho_solve", "cholesky", "eigh", "inv", "qr", "solve", "solve_triangular", "thin_svd"]

cholesky = unbatched_on_cpu(lax.linalg.cholesky)
eigh = unbatched_on_cpu(jnp.linalg.eigh)
inv = unbatched_on_cpu(jnp.linalg.inv)
qr = unbatched_on_cpu(jnp.linalg.qr)
solve = unbatched_on_cpu(jnp.linalg.solve)
solve_triangular = unbatched_on_cpu(jax.scipy.linalg.solve_triangular)


@unbatched_on_cpu
def cho_solve(factor: Float[Array, "n n"], targets: Float[Array, "n k"]) -> Float[Array, "n k"]:
    """Solve `A x = targets`, given `cholesky(A)`."""
    return jax.scipy.linalg.cho_solve((factor, True), targets)


@unbatched_on_cpu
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
