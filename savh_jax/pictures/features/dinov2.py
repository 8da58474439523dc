"""DINOv2's vision transformer (Oquab et al., 2023), for inference at one picture size."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jaxtyping import Array, Float, UInt8

from savh_jax.linalg.basics import dot
from savh_jax.pictures.features.weights import Architecture, Normalisation

__all__ = ["Dinov2", "resize_positions"]

Tensors = Callable[[str], np.ndarray]
"""Gives a float32 tensor by its name in the hub's checkpoint."""


class Linear(nnx.Module):
    def __init__(self, tensor: Tensors, name: str) -> None:
        self.weight = nnx.Param(tensor(f"{name}.weight"))
        self.bias = nnx.Param(tensor(f"{name}.bias"))

    def __call__(self, x: Float[Array, "n d"]) -> Float[Array, "n e"]:
        return dot(x, self.weight[...].T) + self.bias[...][None]


class LayerNorm(nnx.Module):
    def __init__(self, tensor: Tensors, name: str, epsilon: float) -> None:
        self.weight = nnx.Param(tensor(f"{name}.weight"))
        self.bias = nnx.Param(tensor(f"{name}.bias"))
        self.epsilon = epsilon

    def __call__(self, x: Float[Array, "n d"]) -> Float[Array, "n d"]:
        x -= x.mean(axis=-1, keepdims=True)
        x *= lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + self.epsilon)
        return x * self.weight[...][None] + self.bias[...][None]


class Block(nnx.Module):
    """Self-attention, then a feed-forward layer, each scaled and added to its input."""

    def __init__(self, config: Architecture, tensor: Tensors) -> None:
        self.n_heads = config.num_attention_heads
        self.is_gated = config.use_swiglu_ffn
        self.norm1, self.norm2 = (
            LayerNorm(tensor, name, config.layer_norm_eps) for name in ("norm1", "norm2")
        )
        self.query, self.key, self.value = (
            Linear(tensor, f"attention.attention.{name}") for name in ("query", "key", "value")
        )
        self.mix = Linear(tensor, "attention.output.dense")
        self.widen = Linear(tensor, "mlp.weights_in" if self.is_gated else "mlp.fc1")
        self.narrow = Linear(tensor, "mlp.weights_out" if self.is_gated else "mlp.fc2")
        self.scale1, self.scale2 = (nnx.Param(tensor(f"layer_scale{i}.lambda1")) for i in (1, 2))

    def __call__(self, tokens: Float[Array, "n t d"], n_kept: int) -> Float[Array, "n n_kept d"]:
        """Update each picture's first `n_kept` tokens, and drop the others."""
        n, _, width = tokens.shape

        def heads(layer: Linear, x: Array) -> Float[Array, "n heads t size"]:
            split = layer(x.reshape(-1, width)).reshape(n, -1, self.n_heads, width // self.n_heads)
            return split.swapaxes(1, 2)

        normal = self.norm1(tokens.reshape(-1, width)).reshape(tokens.shape)
        queries = heads(self.query, normal[:, :n_kept]) / math.sqrt(width // self.n_heads)
        weights = jax.nn.softmax(dot(queries, heads(self.key, normal).mT))
        attended = dot(weights, heads(self.value, normal)).swapaxes(1, 2).reshape(-1, width)
        x = tokens[:, :n_kept].reshape(-1, width) + self.mix(attended) * self.scale1[...][None]

        hidden = self.widen(self.norm2(x))
        if self.is_gated:
            gate, hidden = jnp.split(hidden, 2, axis=1)
            hidden = jax.nn.silu(gate) * hidden
        else:  # jax.nn.gelu goes through erfc, which is slower
            hidden = hidden * (0.5 + 0.5 * lax.erf(hidden * math.sqrt(0.5)))
        return (x + self.narrow(hidden) * self.scale2[...][None]).reshape(n, n_kept, width)


class Dinov2(nnx.Module):
    """Maps square pictures to the class token after the last layer norm.

    Args:
        config: the sizes of the network.
        normalisation: how it takes its pixels.
        tensor: reads the checkpoint.
        size: the side of a picture, a multiple of the patch size.
    """

    def __init__(
        self, config: Architecture, normalisation: Normalisation, tensor: Tensors, size: int
    ) -> None:
        self.patch_size, self.normalisation = config.patch_size, normalisation
        positions = tensor("embeddings.position_embeddings")[0]
        self.class_token = nnx.Param(tensor("embeddings.cls_token")[0] + positions[:1])
        self.positions = nnx.Param(resize_positions(positions[1:], size // self.patch_size))
        patches = "embeddings.patch_embeddings.projection"
        self.embed = Linear(lambda name: _flatten_kernel(tensor(name)), patches)
        *layers, last = (f"encoder.layer.{i}." for i in range(config.num_hidden_layers))
        # Stacked under a scan, the blocks compile once. The last needs the class token alone.
        self.blocks = Block(config, lambda name: np.stack([tensor(at + name) for at in layers]))
        self.last_block = Block(config, lambda name: tensor(last + name))
        self.norm = LayerNorm(tensor, "layernorm", config.layer_norm_eps)

    def __call__(self, pixels: UInt8[Array, "n size size 3"]) -> Float[Array, "n d"]:
        n, side = len(pixels), pixels.shape[1] // self.patch_size
        x = pixels.reshape(n, side, self.patch_size, side, self.patch_size, 3).swapaxes(2, 3)
        scales = self.normalisation
        mean, deviation = np.array([[scales.image_mean], [scales.image_std]], np.float32)
        x = (x.reshape(-1, 3).astype(jnp.float32) * scales.rescale_factor - mean) / deviation
        patches = self.embed(x.reshape(n * side * side, -1)).reshape(n, side * side, -1)
        first = jnp.tile(self.class_token[...], (n, 1, 1))
        tokens = jnp.concatenate([first, patches + self.positions[...][None]], axis=1)
        tokens, _ = lax.scan(lambda x, block: (block(x, x.shape[1]), None), tokens, self.blocks)
        return self.norm(self.last_block(tokens, 1)[:, 0])


def _flatten_kernel(tensor: np.ndarray) -> np.ndarray:
    """A convolution whose stride is its size is a linear map of each patch's pixels."""
    return tensor.transpose(0, 2, 3, 1).reshape(len(tensor), -1) if tensor.ndim == 4 else tensor


def resize_positions(positions: Float[np.ndarray, "t d"], side: int) -> Float[np.ndarray, "u d"]:
    """Resample a square grid of position embeddings to `side` by `side`.

    This is PyTorch's bicubic rule, which the network was trained with: the kernel has a = −0.75 and
    edges repeat. `jax.image.resize` has a = −0.5, and gives other features.
    """
    old = math.isqrt(len(positions))
    centres = (np.arange(side)[:, None] + 0.5) * old / side - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    gap = np.abs(centres - taps)
    kernel = np.where(
        gap <= 1, (1.25 * gap - 2.25) * gap**2 + 1, -0.75 * (gap - 1) * (gap - 2) ** 2
    )
    matrix = np.zeros((side, old), np.float32)
    np.add.at(matrix, (np.arange(side)[:, None], taps.clip(0, old - 1)), kernel)
    rows = (matrix @ positions.reshape(old, -1)).reshape(side, old, -1)
    return (matrix @ rows).reshape(side * side, -1)
