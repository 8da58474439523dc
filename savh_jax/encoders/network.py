"""A trained network as a hash function. It is plain arrays, so using one never imports Flax."""

import jax
from jaxtyping import Array, Float

from savh_jax.linalg.basics import dot
from savh_jax.records import record, stored

__all__ = ["NetworkEncoder"]


@stored("network")
@record
class NetworkEncoder:
    """Affine layers with a ReLU between each two."""

    weights: tuple[Float[Array, "inputs outputs"], ...]
    biases: tuple[Float[Array, " outputs"], ...]

    def __call__(self, features: Float[Array, "n d"]) -> Float[Array, "n n_bits"]:
        for depth, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            features = dot(jax.nn.relu(features) if depth else features, weights) + bias[None, :]
        return features
