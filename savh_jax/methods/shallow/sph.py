"""Spectral hashing.

The data are taken as uniform on a box along their principal axes, and the bits are the signs of
that box's smoothest Laplacian eigenfunctions. On axis `j`, where the training rows run from `a_j`
over a range `R_j`, these are

    cos(k π (x·P_j − a_j) / R_j),    k = 1, 2, …

and the `L` of lowest frequency `k π / R_j` are kept. A long axis gives several, so any `L` works.

Weiss, Torralba and Fergus, "Spectral hashing", NIPS 2008.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from savh_jax.encoders.linear import LinearEncoder
from savh_jax.encoders.nonlinear import CosineEncoder
from savh_jax.linalg.basics import safe_inverse
from savh_jax.linalg.principal import principal_axes
from savh_jax.methods.limits import uninformative
from savh_jax.methods.method import Method
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import Params

__all__ = ["SPH"]


def learn(params: Params, image: Array, text: None) -> Fitted:
    mean, axes, coordinates = principal_axes(image, params.n_bits)
    lowest, ranges = coordinates.min(axis=0), jnp.ptp(coordinates, axis=0)
    harmonics = jnp.arange(1, params.n_bits + 1, dtype=ranges.dtype)
    half_waves, kept = lax.top_k((ranges[:, None] / harmonics[None, :]).ravel(), params.n_bits)
    axis, frequencies = kept // params.n_bits, jnp.pi * safe_inverse(half_waves)
    weights = axes[:, axis] * frequencies[None, :]
    phase = LinearEncoder(weights, mean @ weights + lowest[axis] * frequencies)
    encoder = CosineEncoder(phase, jnp.zeros_like(frequencies))
    return Fitted({"image": encoder}, errors=uninformative(image))


SPH = Method(
    name="sph", summary="spectral hashing (Weiss et al., 2008)", learn=learn, text="unused"
)
