"""A trained network as a hash function. It is plain arrays, so using one never imports Flax."""

from collections.abc import Callable
from functools import partial

import jax
from jaxtyping import Array, Float

from savh_jax.linalg.basics import dot
from savh_jax.records import record, static, stored

__all__ = ["ACTIVATIONS", "NetworkEncoder"]

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": jax.nn.relu,
    "gelu": partial(jax.nn.gelu, approximate=False),
}


@stored("network")
@record
class NetworkEncoder:
    """Affine layers with one of `ACTIVATIONS` between each two."""

    weights: tuple[Float[Array, "inputs outputs"], ...]
    biases: tuple[Float[Array, " outputs"], ...]
    activation: str = static(default="relu")

    def __call__(self, features: Float[Array, "n d"]) -> Float[Array, "n n_bits"]:
        activate = ACTIVATIONS[self.activation]
        for depth, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            features = dot(activate(features) if depth else features, weights) + bias[None, :]
        return features
