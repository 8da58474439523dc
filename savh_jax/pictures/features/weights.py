"""A DINOv2 checkpoint from the Hugging Face hub or a folder, as JSON and safetensors only."""

import json
import os
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from savh_jax.pictures.features.extras import import_extra

__all__ = ["Checkpoint", "read_checkpoint"]

_FILES = ("config.json", "model.safetensors")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_SETTINGS = ("hidden_size", "num_attention_heads", "num_hidden_layers", "patch_size")


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """The weights, and a checksum of them. `source` is a hub name or an absolute path."""

    source: str
    config: dict[str, Any]
    tensors: dict[str, np.ndarray]
    checksum: int

    def tensor(self, name: str) -> np.ndarray:
        if name not in self.tensors:
            raise ValueError(f"the weights in {self.source} lack the tensor {name}")
        return np.asarray(self.tensors[name], np.float32)


def read_checkpoint(source: str | os.PathLike[str]) -> Checkpoint:
    """Read a folder if `source` is one, and otherwise a hub model, which is downloaded once."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        source, files = str(folder.resolve()), [folder / name for name in _FILES]
        if missing := [file.name for file in files if not file.is_file()]:
            raise FileNotFoundError(f"the weights folder {folder} has no {missing[0]}")
        config = _read_config(files[0], source)
        weights = files[1]
    elif isinstance(source, str) and _HUB_NAME.fullmatch(source):
        config = _read_config(_from_hub(source, _FILES[0]), source)
        weights = _from_hub(source, _FILES[1])
    else:
        raise FileNotFoundError(
            f"there is no weights folder {source}; give weights= (--weights) a folder, or a hub "
            "name such as facebook/dinov2-small"
        )
    try:
        stored = import_extra("safetensors.numpy").load_file(weights)
    except import_extra("safetensors").SafetensorError as error:
        raise ValueError(f"{weights} is damaged: {error}") from None
    # A fine-tuned classifier keeps the same network under a prefix.
    tensors = {name.removeprefix("dinov2."): stored[name] for name in sorted(stored)}
    checksum = 0
    for tensor in tensors.values():
        checksum = zlib.crc32(tensor.reshape(-1).view(np.uint8), checksum)
    return Checkpoint(source, config, tensors, checksum)


def _read_config(path: Path, source: str) -> dict[str, Any]:
    try:
        config = {"layer_norm_eps": 1e-6, "hidden_act": "gelu"} | json.loads(path.read_bytes())
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    kind = config.get("model_type"), config["hidden_act"]
    if kind != ("dinov2", "gelu"):
        raise ValueError(
            f"{source} holds a {kind[0]!r} model with {kind[1]!r} activations; only 'dinov2' with "
            "'gelu' can be used"
        )
    if missing := [name for name in _SETTINGS if not isinstance(config.get(name), int)]:
        raise ValueError(f"{path} does not give {missing[0]}")
    return config


def _from_hub(name: str, file: str) -> Path:
    """A file from the cache if it is there, so that a search never waits for the network."""
    hub = import_extra("huggingface_hub")
    if isinstance(cached := hub.try_to_load_from_cache(name, file), str):
        return Path(cached)
    try:
        return Path(hub.hf_hub_download(name, file))
    except Exception as error:  # the hub's client raises types of its HTTP library too
        raise OSError(
            f"{name} is not a folder, and could not be downloaded from the Hugging Face hub "
            f"({type(error).__name__}); give weights= (--weights) a folder with "
            f"{' and '.join(_FILES)}, or use extractor='sift' (--extractor sift)"
        ) from error
