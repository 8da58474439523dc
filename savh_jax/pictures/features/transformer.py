"""The layers that DINOv2 and SigLIP share, for inference from a checkpoint's tensors."""

import math
from collections.abc import Callable, Iterable

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jaxtyping import Array, Float, UInt8

from savh_jax.linalg.basics import dot
from savh_jax.pictures.features.weights import Normalisation

__all__ = ["Attention", "Block", "Encoder", "FeedForward", "LayerNorm", "Linear", "Patches"]


class Linear(nnx.Module):
    def __init__(self, weight: Float[np.ndarray, "e d"], bias: Float[np.ndarray, " e"]) -> None:
        self.weight, self.bias = nnx.Param(weight), nnx.Param(bias)

    def __call__(self, x: Float[Array, "n d"]) -> Float[Array, "n e"]:
        return dot(x, self.weight[...].T) + self.bias[...][None]


class LayerNorm(nnx.Module):
    def __init__(self, weight: np.ndarray, bias: np.ndarray, epsilon: float) -> None:
        self.weight, self.bias, self.epsilon = nnx.Param(weight), nnx.Param(bias), epsilon

    def __call__(self, x: Float[Array, "n d"]) -> Float[Array, "n d"]:
        x -= x.mean(axis=-1, keepdims=True)
        x *= lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + self.epsilon)
        return x * self.weight[...][None] + self.bias[...][None]


class FeedForward(nnx.Module):
    def __init__(self, widen: Linear, activation: Callable[[Array], Array], narrow: Linear) -> None:
        self.widen, self.activation, self.narrow = widen, activation, narrow

    def __call__(self, x: Float[Array, "n d"]) -> Float[Array, "n d"]:
        return self.narrow(self.activation(self.widen(x)))


class Attention(nnx.Module):
    def __init__(
        self, query: Linear, key: Linear, value: Linear, output: Linear, *, n_heads: int
    ) -> None:
        self.query, self.key, self.value, self.output = query, key, value, output
        self.n_heads = n_heads

    def __call__(
        self, queries: Float[Array, "n q d"], tokens: Float[Array, "n t d"]
    ) -> Float[Array, "n*q d"]:
        n, _, width = tokens.shape
        size = width // self.n_heads

        def heads(layer: Linear, x: Array) -> Float[Array, "n heads t size"]:
            return layer(x.reshape(-1, width)).reshape(n, -1, self.n_heads, size).swapaxes(1, 2)

        scores = dot(heads(self.query, queries) / math.sqrt(size), heads(self.key, tokens).mT)
        attended = dot(jax.nn.softmax(scores), heads(self.value, tokens))
        return self.output(attended.swapaxes(1, 2).reshape(-1, width))


class Block(nnx.Module):
    """Self-attention, then a feed-forward layer, each after a norm and added to its input."""

    def __init__(
        self, norm1: LayerNorm, attention: Attention, norm2: LayerNorm, feed_forward: FeedForward
    ) -> None:
        self.norm1, self.attention = norm1, attention
        self.norm2, self.feed_forward = norm2, feed_forward

    def __call__(self, tokens: Float[Array, "n t d"], kept: slice) -> Float[Array, "n kept d"]:
        """Update the tokens at `kept`, and drop the others."""
        n, _, width = tokens.shape
        normal = self.norm1(tokens.reshape(-1, width)).reshape(tokens.shape)
        x = tokens[:, kept].reshape(-1, width) + self.attention(normal[:, kept], normal)
        return (x + self.feed_forward(self.norm2(x))).reshape(n, -1, width)


class Encoder(nnx.Module):
    """Blocks, and then a norm. Stacked under a scan, the blocks compile once."""

    def __init__(self, blocks: Iterable[Block], norm: LayerNorm) -> None:
        stacked = jax.tree.map(lambda *tensors: np.stack(tensors), *blocks)
        self.blocks = jax.tree.map(lambda tensors: tensors[:-1], stacked)
        self.last_block = jax.tree.map(lambda tensors: tensors[-1], stacked)
        self.norm = norm

    def __call__(self, tokens: Float[Array, "n t d"], kept: slice) -> Float[Array, "n*kept d"]:
        """The outputs at `kept`, which are all that the last block computes."""
        tokens, _ = lax.scan(lambda x, block: (block(x, np.s_[:]), None), tokens, self.blocks)
        return self.norm(self.last_block(tokens, kept).reshape(-1, tokens.shape[2]))


class Patches(nnx.Module):
    """Cuts square pictures into patches, and embeds each with its position.

    Args:
        kernel: of a convolution whose stride is its size, which is a linear map of each patch.
        bias: of the same.
        positions: an embedding for each patch of a square grid, of any side.
        normalisation: how the network takes its pixels.
        size: the side of a picture, a multiple of the patch size.
    """

    def __init__(
        self,
        kernel: Float[np.ndarray, "d 3 patch patch"],
        bias: Float[np.ndarray, " d"],
        positions: Float[np.ndarray, "t d"],
        normalisation: Normalisation,
        size: int,
    ) -> None:
        self.patch_size, self.normalisation = kernel.shape[-1], normalisation
        self.embed = Linear(kernel.transpose(0, 2, 3, 1).reshape(len(kernel), -1), bias)
        self.positions = nnx.Param(_resize_positions(positions, size // self.patch_size))

    def __call__(self, pixels: UInt8[Array, "n size size 3"]) -> Float[Array, "n t d"]:
        n, side = len(pixels), pixels.shape[1] // self.patch_size
        x = pixels.reshape(n, side, self.patch_size, side, self.patch_size, 3).swapaxes(2, 3)
        scales = self.normalisation
        mean, deviation = np.array([[scales.image_mean], [scales.image_std]], np.float32)
        x = (x.reshape(-1, 3).astype(jnp.float32) * scales.rescale_factor - mean) / deviation
        patches = self.embed(x.reshape(n * side * side, -1)).reshape(n, side * side, -1)
        return patches + self.positions[...][None]


def _resize_positions(positions: Float[np.ndarray, "t d"], side: int) -> Float[np.ndarray, "u d"]:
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
