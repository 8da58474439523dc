"""Rotations of relaxed codes, which change the bits and leave the distances alone."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from savh_jax.encoders.bits import signs
from savh_jax.linalg.basics import dot, gaussian
from savh_jax.linalg.polar import polar

__all__ = ["itq_rotation", "random_rotation"]


def random_rotation(relaxed: Float[Array, "n k"], key: PRNGKeyArray) -> Float[Array, "k k"]:
    """Return the rotation that best aligns `relaxed` with seeded Gaussian noise.

    For orthonormal columns it is uniformly random. Unlike a rotation drawn on its own, it gives the
    same `relaxed @ rotation` whichever basis an eigensolver chose, so that devices, and a sweep and
    a single fit, agree even where eigenvalues nearly tie.
    """
    return polar(dot(relaxed.T, gaussian(key, relaxed.shape, relaxed.dtype)))


def itq_rotation(
    relaxed: Float[Array, "n k"], start: Float[Array, "k k"], n_iterations: int
) -> tuple[Float[Array, "k k"], Float[Array, " n_iterations"]]:
    """Minimise `‖sign(V R) − V R‖²` over rotations `R` (Gong and Lazebnik's ITQ).

    Returns the rotation, and that loss after each iteration.
    """
    constant = relaxed.size + jnp.sum(relaxed**2)
    columns = relaxed.T  # both products are then along memory, which is a third faster on a CPU

    def step(rotation: Array, _: None) -> tuple[Array, Array]:
        agreement = dot(columns, signs(dot(rotation.T, columns)).T)
        rotation = polar(agreement)
        return rotation, constant - 2 * jnp.sum(agreement * rotation)

    return lax.scan(step, start, length=n_iterations)
