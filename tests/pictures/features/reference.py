"""DINOv2 in float64 NumPy, one picture, patch and head at a time."""

import itertools

import cv2
import numpy as np
from scipy.special import erf, expit, softmax


def dinov2(config, tensors, pixels):
    weights = {name: tensor.astype(np.float64) for name, tensor in tensors.items()}

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    planes = ((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)
    patch = config["patch_size"]
    side = len(pixels) // patch
    first, *grid = weights["embeddings.position_embeddings"][0]
    old = round(len(grid) ** 0.5)
    # OpenCV's bicubic rule is the same as PyTorch's.
    channels = np.reshape(grid, (old, old, -1)).transpose(2, 0, 1).copy()
    grid = np.dstack([cv2.resize(c, (side, side), interpolation=cv2.INTER_CUBIC) for c in channels])

    tokens = [weights["embeddings.cls_token"][0, 0] + first]
    kernel = "embeddings.patch_embeddings.projection"
    for y, x in itertools.product(range(side), repeat=2):
        window = planes[:, y * patch : (y + 1) * patch, x * patch : (x + 1) * patch]
        response = (weights[f"{kernel}.weight"] * window).sum((1, 2, 3))
        tokens.append(response + weights[f"{kernel}.bias"] + grid[y, x])
    tokens = np.array(tokens)

    for number in range(config["num_hidden_layers"]):
        at = f"encoder.layer.{number}."
        normal = norm(at + "norm1", tokens)
        parts = (
            np.hsplit(linear(f"{at}attention.attention.{n}", normal), config["num_attention_heads"])
            for n in ("query", "key", "value")
        )
        heads = [
            softmax(q @ k.T / q.shape[1] ** 0.5, 1) @ v for q, k, v in zip(*parts, strict=True)
        ]
        mixed = linear(at + "attention.output.dense", np.hstack(heads))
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
