"""Hash functions that put one non-linear step before or after a linear one."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from savh_jax.encoders.linear import LinearEncoder
from savh_jax.linalg.basics import unit_rows
from savh_jax.records import record, stored

__all__ = ["CosineEncoder", "DirectionEncoder"]


@stored("cosine")
@record
class CosineEncoder:
    """`cos(phase(features)) + offset`."""

    phase: LinearEncoder
    offset: Float[Array, " n_bits"]

    def __call__(self, features: Float[Array, "n d"]) -> Float[Array, "n n_bits"]:
        return jnp.cos(self.phase(features)) + self.offset[None, :]


@stored("direction")
@record
class DirectionEncoder:
    """`linear(unit(features − mean))`."""

    mean: Float[Array, " d"]
    linear: LinearEncoder

    def __call__(self, features: Float[Array, "n d"]) -> Float[Array, "n n_bits"]:
        return self.linear(unit_rows(features - self.mean[None, :]))
