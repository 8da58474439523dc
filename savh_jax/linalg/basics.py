"""Products at full precision, distances, and small functions that are safe at zero."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

__all__ = [
    "Scalar",
    "dot",
    "float_dtype",
    "gaussian",
    "largest_columns",
    "mean_squared_distance",
    "rank_floor",
    "safe_inverse",
    "signed_root",
    "squared_distances",
    "unit_rows",
    "with_fallback",
]

T = TypeVar("T")

Scalar = Float[Array, ""] | float
"""A real number, traced or not."""


def float_dtype() -> Any:
    """The dtype of all computation: float32, or float64 under `jax.enable_x64`."""
    return jax.dtypes.canonicalize_dtype(float)


def dot(a: Array, b: Array) -> Array:
    """`a @ b` in true float32. By default a GPU would multiply in TF32, and a TPU in bfloat16."""
    return jnp.matmul(a, b, precision="highest")


def gaussian(key: PRNGKeyArray, shape: tuple[int, ...], dtype: Any) -> Array:
    """Standard normal values that are the same in float32 and float64."""
    return jax.random.normal(key, shape, jnp.float32).astype(dtype)


def safe_inverse(x: Array) -> Array:
    """`1 / x` where `x` is positive, and 0 elsewhere."""
    return jnp.where(x > 0, 1 / jnp.where(x > 0, x, 1), 0)


def rank_floor(singular_values: Float[Array, " r"], shape: tuple[int, ...]) -> Float[Array, ""]:
    """The size below which a singular value of a matrix of this shape is rounding error."""
    return singular_values.max() * jnp.finfo(singular_values.dtype).eps * max(shape) ** 0.5


def signed_root(x: Array) -> Array:
    """`sign(x) √|x|`. At exactly 0, where the slope is infinite, its derivative is taken as 0."""
    return jnp.sign(x) * jnp.sqrt(jnp.where(x == 0, 1, jnp.abs(x)))


def unit_rows(x: Float[Array, "n d"]) -> Float[Array, "n d"]:
    """Scale rows of any magnitude to length 1. A row of zeros stays zero."""
    largest = lax.stop_gradient(jnp.abs(x).max(axis=-1, keepdims=True))  # it cancels
    x = x / jnp.where(largest > 0, largest, 1)
    return x * lax.rsqrt(jnp.where(largest > 0, jnp.sum(x * x, axis=-1, keepdims=True), 1))


def squared_distances(a: Float[Array, "n d"], b: Float[Array, "m d"]) -> Float[Array, "n m"]:
    """All squared distances between two sets of rows. Centre both first if they lie far from 0."""
    lengths = jnp.sum(a * a, axis=1)[:, None] + jnp.sum(b * b, axis=1)[None, :]
    return jnp.maximum(lengths - 2 * dot(a, b.T), 0)


def mean_squared_distance(x: Float[Array, "n d"]) -> Float[Array, ""]:
    """The mean squared distance over pairs of distinct rows, which is twice the total variance."""
    return 2 * jnp.var(x, axis=0, ddof=1).sum()


def largest_columns(values: Float[Array, "n m"], k: int) -> Int[Array, "n k"]:
    """The columns of each row's `k` largest values, falling. Ties go to the lower column."""
    # Without the barrier, XLA's CPU compiler may replace top_k by a full sort.
    return lax.optimization_barrier(lax.top_k(values, k)[1])


def with_fallback(good: Bool[Array, ""], value: T, fallback: Callable[[], T]) -> T:
    """Return `value` if it is `good`, and otherwise `fallback()`.

    Under `vmap`, `lax.cond` always runs both branches. This is a loop of at most one step, so the
    fallback runs only when some member of the batch needs it.
    """
    return lax.while_loop(
        lambda carry: ~carry[0], lambda _: (jnp.array(True), fallback()), (good, value)
    )[1]
