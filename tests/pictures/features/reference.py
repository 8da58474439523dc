"""DINOv2 and SigLIP in float64 NumPy, one picture or text, patch and head at a time."""

import itertools

import cv2
import numpy as np
from scipy.special import erf, expit, softmax


class Weights(dict):
    def __init__(self, tensors, prefix=""):
        super().__init__({k.removeprefix(prefix): v.astype(np.float64) for k, v in tensors.items()})

    def linear(self, name, x):
        return x @ self[f"{name}.weight"].T + self[f"{name}.bias"]

    def norm(self, name, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * self[f"{name}.weight"] + self[f"{name}.bias"]

    def patches(self, name, normal_pixels, positions):
        kernel, planes = self[f"{name}.weight"], normal_pixels.transpose(2, 0, 1)
        patch = kernel.shape[-1]
        side, old = len(normal_pixels) // patch, round(len(positions) ** 0.5)
        # OpenCV's bicubic rule is the same as PyTorch's.
        channels = np.reshape(positions, (old, old, -1)).transpose(2, 0, 1).copy()
        grid = np.dstack(
            [cv2.resize(c, (side, side), interpolation=cv2.INTER_CUBIC) for c in channels]
        )
        tokens = []
        for y, x in itertools.product(range(side), repeat=2):
            window = planes[:, y * patch : (y + 1) * patch, x * patch : (x + 1) * patch]
            tokens.append((kernel * window).sum((1, 2, 3)) + self[f"{name}.bias"] + grid[y, x])
        return np.array(tokens)


def attend(n_heads, *queries_keys_values):
    heads = zip(*(np.hsplit(x, n_heads) for x in queries_keys_values), strict=True)
    return np.hstack([softmax(q @ k.T / q.shape[1] ** 0.5, 1) @ v for q, k, v in heads])


def dinov2(config, tensors, pixels):
    weights = Weights(tensors)
    linear, norm = weights.linear, weights.norm
    first, *grid = weights["embeddings.position_embeddings"][0]
    normal = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    patches = weights.patches("embeddings.patch_embeddings.projection", normal, grid)
    tokens = np.vstack([weights["embeddings.cls_token"][0, 0] + first, patches])

    for number in range(config["num_hidden_layers"]):
        at = f"encoder.layer.{number}."
        normal = norm(at + "norm1", tokens)
        parts = (linear(f"{at}attention.attention.{n}", normal) for n in ("query", "key", "value"))
        mixed = linear(at + "attention.output.dense", attend(config["num_attention_heads"], *parts))
        tokens = tokens + mixed * weights[at + "layer_scale1.lambda1"]
        normal = norm(at + "norm2", tokens)
        if config["use_swiglu_ffn"]:
            gate, value = np.hsplit(linear(at + "mlp.weights_in", normal), 2)
            change = linear(at + "mlp.weights_out", gate * expit(gate) * value)
        else:
            hidden = linear(at + "mlp.fc1", normal)
            change = linear(at + "mlp.fc2", hidden * (1 + erf(hidden / 2**0.5)) / 2)
        tokens = tokens + change * weights[at + "layer_scale2.lambda1"]
    return norm("layernorm", tokens)[0]


def siglip_mlp(weights, at, x):
    x = weights.linear(at + "mlp.fc1", x)
    x = x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2
    return weights.linear(at + "mlp.fc2", x)


def siglip_blocks(config, weights, tokens):
    for number in range(config["num_hidden_layers"]):
        at = f"encoder.layers.{number}."
        normal = weights.norm(at + "layer_norm1", tokens)
        parts = (weights.linear(f"{at}self_attn.{name}_proj", normal) for name in "qkv")
        attended = attend(config["num_attention_heads"], *parts)
        tokens = tokens + weights.linear(at + "self_attn.out_proj", attended)
        tokens = tokens + siglip_mlp(weights, at, weights.norm(at + "layer_norm2", tokens))
    return tokens


def siglip_picture(config, tensors, pixels):
    weights = Weights(tensors, "vision_model.")
    positions = weights["embeddings.position_embedding.weight"]
    tokens = weights.patches("embeddings.patch_embedding", pixels / 127.5 - 1, positions)
    tokens = weights.norm("post_layernorm", siglip_blocks(config, weights, tokens))
    matrix, bias = weights["head.attention.in_proj_weight"], weights["head.attention.in_proj_bias"]
    query, _, _ = np.hsplit(weights["head.probe"][0] @ matrix.T + bias, 3)
    _, keys, values = np.hsplit(tokens @ matrix.T + bias, 3)
    x = weights.linear(
        "head.attention.out_proj", attend(config["num_attention_heads"], query, keys, values)
    )
    x = x + siglip_mlp(weights, "head.", weights.norm("head.layernorm", x))
    return x[0] / np.linalg.norm(x)


def siglip_text(config, tensors, ids):
    weights = Weights(tensors, "text_model.")
    tokens = weights["embeddings.token_embedding.weight"][ids]
    tokens = siglip_blocks(
        config, weights, tokens + weights["embeddings.position_embedding.weight"]
    )
    x = weights.linear("head", weights.norm("final_layer_norm", tokens))[-1]
    return x / np.linalg.norm(x)
