"""DINOv2's vision transformer (Oquab et al., 2023), for inference at one picture size."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jaxtyping import Array, Float, UInt8

from savh_jax.pictures.features.transformer import (
    Attention,
    Block,
    Encoder,
    FeedForward,
    LayerNorm,
    Linear,
    Patches,
)
from savh_jax.pictures.features.weights import Architecture, Normalisation, Tensors

__all__ = ["Dinov2"]


class Dinov2(nnx.Module):
    """Maps square pictures to the class token after the last layer norm.

    Args:
        config: the sizes of the network.
        tensors: the checkpoint's.
        normalisation: how it takes its pixels.
        size: the side of a picture, a multiple of the patch size.
    """

    def __init__(
        self, config: Architecture, tensors: Tensors, normalisation: Normalisation, size: int
    ) -> None:
        positions = tensors["embeddings.position_embeddings"][0]
        self.class_token = nnx.Param(tensors["embeddings.cls_token"][0] + positions[:1])
        projection = tensors.layer("embeddings.patch_embeddings.projection")
        self.patches = Patches(*projection, positions[1:], normalisation, size)
        layers = (tensors.under(f"encoder.layer.{i}.") for i in range(config.num_hidden_layers))
        self.encoder = Encoder(
            (_block(config, layer) for layer in layers),
            LayerNorm(*tensors.layer("layernorm"), config.layer_norm_eps),
        )

    def __call__(self, pixels: UInt8[Array, "n size size 3"]) -> Float[Array, "n d"]:
        first = jnp.tile(self.class_token[...], (len(pixels), 1, 1))
        return self.encoder(jnp.concatenate([first, self.patches(pixels)], axis=1), np.s_[:1])


def _block(config: Architecture, tensors: Tensors) -> Block:
    def scaled(name: str, layer_scale: str) -> Linear:
        (weight, bias), scale = tensors.layer(name), tensors[f"{layer_scale}.lambda1"]
        return Linear(scale[:, None] * weight, scale * bias)

    query, key, value = (
        Linear(*tensors.layer(f"attention.attention.{name}")) for name in ("query", "key", "value")
    )
    output = scaled("attention.output.dense", "layer_scale1")
    widen, activation, narrow = (
        ("mlp.weights_in", _swiglu, "mlp.weights_out")
        if config.use_swiglu_ffn
        else ("mlp.fc1", _gelu, "mlp.fc2")
    )
    return Block(
        LayerNorm(*tensors.layer("norm1"), config.layer_norm_eps),
        Attention(query, key, value, output, n_heads=config.num_attention_heads),
        LayerNorm(*tensors.layer("norm2"), config.layer_norm_eps),
        FeedForward(Linear(*tensors.layer(widen)), activation, scaled(narrow, "layer_scale2")),
    )


def _gelu(x: Array) -> Array:
    return x * (0.5 + 0.5 * lax.erf(x * math.sqrt(0.5)))  # jax.nn.gelu's erfc is slower


def _swiglu(x: Array) -> Array:
    gate, value = jnp.split(x, 2, axis=1)
    return jax.nn.silu(gate) * value
