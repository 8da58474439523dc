"""Locality-sensitive hashing for a shift-invariant kernel.

Each bit is a random Fourier feature of the kernel `exp(−‖x − x′‖² / 2σ²)`, cut at a random level:

    cos(x·w + b) + t,    w ~ N(0, I / σ²),  b ~ U[0, 2π),  t ~ U[−1, 1]

Only the scale is learned: σ is `bandwidth` times the mean distance from a training row to its 50th
nearest neighbour.

Raginsky and Lazebnik, "Locality-sensitive binary codes from shift-invariant kernels", NIPS 2009.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from savh_jax.encoders.linear import LinearEncoder
from savh_jax.encoders.nonlinear import CosineEncoder
from savh_jax.graphs.neighbors import nearest_neighbors
from savh_jax.linalg.basics import gaussian, mean_squared_distance, safe_inverse
from savh_jax.linalg.centering import center
from savh_jax.methods.limits import check_all_pairs, uninformative
from savh_jax.methods.method import Method
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import Params, weight
from savh_jax.records import record

__all__ = ["SKLSH", "SklshParams"]

_NEIGHBOR = 50


@record
class SklshParams(Params):
    bandwidth: float = weight(1.0, "σ, in distances to the 50th neighbour", minimum=1e-3)


def learn(params: SklshParams, image: Array, text: None) -> Fitted:
    mean, _ = center(image)
    distances, _ = nearest_neighbors(image, min(_NEIGHBOR, len(image) - 1))
    radius = jnp.sqrt(distances[:, -1]).mean()
    # If every row has that many copies, the distance between the groups is the only scale.
    radius = jnp.where(radius > 0, radius, jnp.sqrt(mean_squared_distance(image)))

    noise = gaussian(params.key(0), (len(mean), params.n_bits), mean.dtype)
    weights = noise * safe_inverse(params.bandwidth * radius)
    shifts, levels = jax.random.uniform(params.key(1), (2, params.n_bits), jnp.float32, -1, 1)
    phase = LinearEncoder(weights, mean @ weights + jnp.pi * shifts)
    encoder = CosineEncoder(phase, levels.astype(mean.dtype))
    return Fitted({"image": encoder}, {"radius": radius}, uninformative(image))


SKLSH = Method(
    name="sklsh",
    summary="shift-invariant kernel LSH (Raginsky and Lazebnik, 2009)",
    params=SklshParams,
    learn=learn,
    check=lambda params, sizes: check_all_pairs(sizes.n_rows),
    text="unused",
    search_space=(("bandwidth", (0.25, 0.5, 1.0, 2.0, 4.0)),),
)
