"""SigLIP's two towers (Zhai et al., 2023), which put pictures and texts in one space."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, UInt8

from savh_jax.pictures.features.transformer import (
    Attention,
    Block,
    Encoder,
    FeedForward,
    LayerNorm,
    Linear,
    Patches,
)
from savh_jax.pictures.features.weights import Normalisation, Tensors, Tower

__all__ = ["PictureTower", "TextTower"]


class PictureTower(nnx.Module):
    """Maps square pictures to unit vectors. One learned query attends to all the patches."""

    def __init__(
        self, config: Tower, tensors: Tensors, normalisation: Normalisation, size: int
    ) -> None:
        projection = tensors.layer("embeddings.patch_embedding")
        positions = tensors["embeddings.position_embedding.weight"]
        self.patches = Patches(*projection, positions, normalisation, size)
        self.encoder = _encoder(config, tensors, "post_layernorm")
        head = tensors.under("head.")
        weights, biases = (np.split(head[f"attention.in_proj_{x}"], 3) for x in ("weight", "bias"))
        query, key, value = map(Linear, weights, biases)
        output = Linear(*head.layer("attention.out_proj"))
        self.probe = nnx.Param(head["probe"])
        self.pool = Attention(query, key, value, output, n_heads=config.num_attention_heads)
        self.norm = LayerNorm(*head.layer("layernorm"), config.layer_norm_eps)
        self.feed_forward = _feed_forward(head)

    def __call__(self, pixels: UInt8[Array, "n size size 3"]) -> Float[Array, "n d"]:
        patches = self.patches(pixels)
        tokens = self.encoder(patches, np.s_[:]).reshape(patches.shape)
        x = self.pool(jnp.tile(self.probe[...], (len(pixels), 1, 1)), tokens)
        return _unit_length(x + self.feed_forward(self.norm(x)))


class TextTower(nnx.Module):
    """Maps token ids to unit vectors. As in training, padding is not masked, and comes last."""

    def __init__(self, config: Tower, tensors: Tensors) -> None:
        self.embeddings = nnx.Param(tensors["embeddings.token_embedding.weight"])
        self.positions = nnx.Param(tensors["embeddings.position_embedding.weight"])
        self.encoder = _encoder(config, tensors, "final_layer_norm")
        self.head = Linear(*tensors.layer("head"))

    def __call__(self, ids: Int[Array, "n t"]) -> Float[Array, "n d"]:
        tokens = self.embeddings[...][ids] + self.positions[...][None]
        return _unit_length(self.head(self.encoder(tokens, np.s_[-1:])))


def _encoder(config: Tower, tensors: Tensors, last_norm: str) -> Encoder:
    layers = (tensors.under(f"encoder.layers.{i}.") for i in range(config.num_hidden_layers))
    return Encoder(
        (_block(config, layer) for layer in layers),
        LayerNorm(*tensors.layer(last_norm), config.layer_norm_eps),
    )


def _block(config: Tower, tensors: Tensors) -> Block:
    maps = (Linear(*tensors.layer(f"self_attn.{name}_proj")) for name in ("q", "k", "v", "out"))
    return Block(
        LayerNorm(*tensors.layer("layer_norm1"), config.layer_norm_eps),
        Attention(*maps, n_heads=config.num_attention_heads),
        LayerNorm(*tensors.layer("layer_norm2"), config.layer_norm_eps),
        _feed_forward(tensors),
    )


def _feed_forward(tensors: Tensors) -> FeedForward:
    widen, narrow = (Linear(*tensors.layer(f"mlp.fc{number}")) for number in (1, 2))
    return FeedForward(widen, jax.nn.gelu, narrow)


def _unit_length(x: Float[Array, "n d"]) -> Float[Array, "n d"]:
    return x / jnp.linalg.norm(x, axis=1, keepdims=True)
