"""A tiny random DINOv2 and SigLIP, and small folders of captioned pictures."""

import csv
import functools
import io
import json

import numpy as np
import sentencepiece
from PIL import Image
from safetensors.numpy import save_file

SIZE = 28
COLOURS = {"red": (220, 30, 30), "green": (30, 200, 40), "blue": (30, 40, 220)}
CONFIG = {
    "model_type": "dinov2",
    "hidden_size": 24,
    "num_attention_heads": 2,
    "num_hidden_layers": 3,
    "patch_size": 7,
    "layer_norm_eps": 1e-6,
}
SIGLIP_CONFIG = {
    "model_type": "siglip",
    "text_config": {"num_attention_heads": 3, "num_hidden_layers": 2},
    "vision_config": {"num_attention_heads": 2, "num_hidden_layers": 2},
}


def random_layer(tensors, rng, name, *shape):
    scale = np.prod(shape[1:]) ** -0.5 if shape[1:] else 0.1
    tensors[f"{name}.weight"] = rng.normal(len(shape) == 1, scale, shape)
    tensors[f"{name}.bias"] = rng.normal(0, 0.1, shape[0])


def save_checkpoint(folder, tensors, config):
    tensors = {name: tensor.astype(np.float32) for name, tensor in tensors.items()}
    folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    return tensors


def write_checkpoint(folder, seed=0, *, gated=False):
    """Write weights as the hub has them, for a grid of 5 by 5 patches. Returns the tensors."""
    width, rng = CONFIG["hidden_size"], np.random.default_rng(seed)
    tensors = {
        "embeddings.cls_token": rng.normal(size=(1, 1, width)),
        "embeddings.position_embeddings": rng.normal(size=(1, 26, width)),
    }
    layer = functools.partial(random_layer, tensors, rng)
    layer("embeddings.patch_embeddings.projection", width, 3, 7, 7)
    layer("layernorm", width)
    for number in range(CONFIG["num_hidden_layers"]):
        at = f"encoder.layer.{number}."
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            layer(f"{at}attention.{name}", width, width)
        layer(at + ("mlp.weights_in" if gated else "mlp.fc1"), 80 if gated else 40, width)
        layer(at + ("mlp.weights_out" if gated else "mlp.fc2"), width, 40)
        for half in (1, 2):
            layer(f"{at}norm{half}", width)
            tensors[f"{at}layer_scale{half}.lambda1"] = rng.uniform(0.5, 1, width)
    return save_checkpoint(folder, tensors, CONFIG | {"use_swiglu_ffn": gated})


def write_siglip(folder, seed=0):
    """The same for SigLIP, with 4 by 4 patches of 7 pixels, and texts of 12 letters."""
    width, rng = 24, np.random.default_rng(seed)
    tensors = {
        "text_model.embeddings.token_embedding.weight": rng.normal(size=(32, width)),
        "text_model.embeddings.position_embedding.weight": rng.normal(size=(12, width)),
        "vision_model.embeddings.position_embedding.weight": rng.normal(size=(16, width)),
        "vision_model.head.probe": rng.normal(size=(1, 1, width)),
        "vision_model.head.attention.in_proj_weight": rng.normal(0, 0.2, (3 * width, width)),
        "vision_model.head.attention.in_proj_bias": rng.normal(0, 0.1, 3 * width),
    }
    layer = functools.partial(random_layer, tensors, rng)
    layer("vision_model.embeddings.patch_embedding", width, 3, 7, 7)
    blocks = [f"{tower}_model.encoder.layers.{i}." for tower in ("text", "vision") for i in (0, 1)]
    for at in [*blocks, "vision_model.head."]:
        layer(at + "mlp.fc1", 40, width)
        layer(at + "mlp.fc2", width, 40)
    maps = [f"{at}self_attn.{name}_proj" for at in blocks for name in ("q", "k", "v", "out")]
    for name in [*maps, "text_model.head", "vision_model.head.attention.out_proj"]:
        layer(name, width, width)
    norms = [
        "text_model.final_layer_norm",
        "vision_model.post_layernorm",
        "vision_model.head.layernorm",
    ]
    for name in norms + [f"{at}layer_norm{half}" for at in blocks for half in (1, 2)]:
        layer(name, width)
    tensors = save_checkpoint(folder, tensors, SIGLIP_CONFIG)

    letters = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["the quick brown fox jumps over a lazy dog"]),
        model_writer=letters,
        model_type="char",
        minloglevel=2,
    )
    (folder / "spiece.model").write_bytes(letters.getvalue())
    return tensors


def picture(colour, seed):
    """Blotches around one colour."""
    noise = np.random.default_rng([seed, *COLOURS[colour]]).normal(0, 60, (4, 4, 3))
    blotches = (np.array(COLOURS[colour]) + noise).clip(0, 255).astype(np.uint8)
    return Image.fromarray(blotches).resize((40, 32), Image.Resampling.BICUBIC)


def write_table(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["file_name", "caption", "colour"], *rows])


def write_pictures(folder, seeds, caption="{colour} thing"):
    """Write `<colour><seed>.png` in each colour, and a table unless `caption` is `None`."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for colour in COLOURS:
        for seed in seeds:
            picture(colour, seed).save(folder / f"{colour}{seed}.png")
            rows.append([f"{colour}{seed}.png", (caption or "").format(colour=colour), colour])
    if caption is not None:
        write_table(folder / "metadata.csv", rows)
    return folder
