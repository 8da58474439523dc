"""DBRC's network: two modalities through one code and back. Import this only to train."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from savh_jax.encoders.network import NetworkEncoder
from savh_jax.linalg.basics import dot, float_dtype
from savh_jax.training.networks import through_layers
from savh_jax.training.pairs import Pairs

__all__ = ["Autoencoder"]

_VARIANCE_FLOOR = 1e-5
_SMALLEST_SHARPNESS = 1e-3
_NARROWING = 4


def _linear(inputs: int, outputs: int, rngs: nnx.Rngs, *, use_bias: bool) -> nnx.Linear:
    options = {"kernel_init": nnx.initializers.normal(0.02), "param_dtype": float_dtype()}
    return nnx.Linear(inputs, outputs, use_bias=use_bias, rngs=rngs, **options)


class Normalized(nnx.Module):
    """An affine layer with batch normalisation. It keeps no running statistics: see `fold`."""

    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs) -> None:
        self.linear = _linear(inputs, outputs, rngs, use_bias=False)
        self.scale = nnx.Param(jnp.ones(outputs, float_dtype()))
        self.shift = nnx.Param(jnp.zeros(outputs, float_dtype()))

    def _statistics(self, y: Array) -> tuple[Array, Array]:
        gain = self.scale[...] * lax.rsqrt(y.var(axis=0) + _VARIANCE_FLOOR)
        return gain[None, :], self.shift[...] - gain * y.mean(axis=0)

    def __call__(self, x: Float[Array, "n inputs"]) -> Float[Array, "n outputs"]:
        y = self.linear(x)
        gain, bias = self._statistics(y)
        return y * gain + bias[None, :]

    def fold(self, x: Float[Array, "n inputs"]) -> tuple[Array, Array]:
        """The weights and bias of the plain layer that normalises as the rows `x` do."""
        gain, bias = self._statistics(self.linear(x))
        return self.linear.kernel[...] * gain, bias


class Autoencoder(nnx.Module):
    """Each modality goes `d → h/4 → h`, both together `→ h → n_bits`, and each back `→ h/4 → d`."""

    def __init__(
        self, widths: Sequence[int], n_hidden: int, n_bits: int, key: PRNGKeyArray
    ) -> None:
        rngs, narrow = nnx.Rngs(key), -(-n_hidden // _NARROWING)
        self.branches = nnx.List(
            nnx.List([Normalized(d, narrow, rngs), Normalized(narrow, n_hidden, rngs)])
            for d in widths
        )
        self.joint = Normalized(len(widths) * n_hidden, n_hidden, rngs)
        self.hashing = Normalized(n_hidden, n_bits, rngs)
        self.scales = nnx.Param(jnp.ones(n_bits, float_dtype()))
        self.openers = nnx.List([Normalized(n_bits, narrow, rngs) for _ in widths])
        self.decoders = nnx.List([_linear(narrow, d, rngs, use_bias=True) for d in widths])

    @property
    def sharpness(self) -> Float[Array, " n_bits"]:
        """`a` of the adaptive `tanh(a u)`."""
        return jnp.maximum(self.scales[...], _SMALLEST_SHARPNESS)

    def project(self, inputs: Pairs, dropout: PRNGKeyArray | None = None) -> Array:
        """`u`, whose signs are the code."""
        keys = [None] * 2 if dropout is None else jax.random.split(dropout)
        branches = list(map(through_layers, self.branches, inputs, keys))
        return self.hashing(nnx.relu(self.joint(jnp.concatenate(branches, axis=1))))

    def __call__(self, inputs: Pairs, dropout: PRNGKeyArray | None = None) -> Pairs:
        """Rebuild both modalities from the code."""
        first, *keys = [None] * 3 if dropout is None else jax.random.split(dropout, 3)
        codes = jnp.tanh(self.sharpness[None, :] * self.project(inputs, first))
        parts = zip(self.openers, self.decoders, keys, strict=True)
        return Pairs(*(last(through_layers([layer], codes, key)) for layer, last, key in parts))

    def to_encoders(self, sample: Pairs, gains: Sequence[float]) -> dict[str, Callable]:
        """For each modality, `project` with zeros for the other, normalised by `sample`."""
        own, outputs, silent = [], [], []
        for branch, x, gain in zip(self.branches, sample, gains, strict=True):
            (first, first_bias) = branch[0].fold(x)
            x = nnx.relu(branch[0](x))
            (second, second_bias) = branch[1].fold(x)
            own.append([(gain * first, first_bias), (second, second_bias)])
            outputs.append(nnx.relu(branch[1](x)))
            silent.append(nnx.relu(dot(nnx.relu(first_bias), second) + second_bias))
        both = jnp.concatenate(outputs, axis=1)
        joint, bias = self.joint.fold(both)
        halves, last = jnp.split(joint, 2), self.hashing.fold(nnx.relu(self.joint(both)))
        encoders: dict[str, Callable] = {}
        for side, name in enumerate(Pairs._fields):
            merge = (halves[side], bias + dot(silent[1 - side], halves[1 - side]))
            weights, biases = zip(*own[side], merge, last, strict=True)
            encoders[name] = NetworkEncoder(weights, biases)
        return encoders
