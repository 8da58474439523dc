"""A DINOv2 checkpoint from the Hugging Face hub or a folder, as JSON and safetensors only."""

import json
import os
import re
import warnings
import zlib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from savh_jax.pictures.features.extras import import_extra
from savh_jax.records import stored

__all__ = ["Architecture", "Checkpoint", "Normalisation", "read_checkpoint"]

_CONFIG, _WEIGHTS, _PREPROCESSOR = "config.json", "model.safetensors", "preprocessor_config.json"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@stored("dinov2-architecture")
@dataclass(frozen=True)
class Architecture:
    """All that the features depend on in `config.json`, under its names."""

    hidden_size: int
    num_attention_heads: int
    num_hidden_layers: int
    patch_size: int
    layer_norm_eps: float
    use_swiglu_ffn: bool


@stored("pixel-normalisation")
@dataclass(frozen=True)
class Normalisation:
    """The same for `preprocessor_config.json`. The defaults are ImageNet's, as DINOv2's are."""

    rescale_factor: float = 1 / 255
    image_mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    image_std: tuple[float, ...] = (0.229, 0.224, 0.225)


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """`source` is an absolute path, or a hub name with the commit `revision`."""

    source: str
    revision: str | None
    architecture: Architecture
    normalisation: Normalisation
    tensors: dict[str, np.ndarray]
    checksum: int

    def tensor(self, name: str) -> np.ndarray:
        if name not in self.tensors:
            raise ValueError(f"the weights in {self.source} lack the tensor {name}")
        return np.asarray(self.tensors[name], np.float32)


def read_checkpoint(
    source: str | os.PathLike[str],
    revision: str | None = None,
    normalisation: Normalisation | None = None,
) -> Checkpoint:
    """Read a folder if `source` is one, and otherwise a hub model, which is downloaded once.

    Args:
        source: the folder or the hub name.
        revision: the hub's commit. By default the cached one, or else the newest.
        normalisation: stands in for a `preprocessor_config.json` that is not on this machine.
    """
    folder = Path(source).expanduser()
    if folder.is_dir():
        source, revision = str(folder.resolve()), None
        if missing := [name for name in (_CONFIG, _WEIGHTS) if not (folder / name).is_file()]:
            raise FileNotFoundError(f"the weights folder {folder} has no {missing[0]}")
        architecture = _read_architecture(folder / _CONFIG, source)
    elif isinstance(source, str) and _HUB_NAME.fullmatch(source):
        folder = _from_hub(source, _CONFIG, revision).parent
        revision = folder.name  # the cache has a folder for each commit
        architecture = _read_architecture(folder / _CONFIG, source)
        _from_hub(source, _WEIGHTS, revision)
        if normalisation is None:
            _fetch_preprocessor(source, revision)
    else:
        raise FileNotFoundError(
            f"there is no weights folder {source}; give weights= (--weights) a folder, or a hub "
            "name such as facebook/dinov2-small"
        )
    if (folder / _PREPROCESSOR).exists():
        normalisation = _read_normalisation(folder / _PREPROCESSOR)
    tensors, checksum = _read_tensors(folder / _WEIGHTS)
    normalisation = normalisation or Normalisation()
    return Checkpoint(source, revision, architecture, normalisation, tensors, checksum)


def _read_tensors(path: Path) -> tuple[dict[str, np.ndarray], int]:
    try:
        found = import_extra("safetensors.numpy").load_file(path)
    except import_extra("safetensors").SafetensorError as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    # A fine-tuned classifier keeps the same network under a prefix.
    tensors = {name.removeprefix("dinov2."): found[name] for name in sorted(found)}
    checksum = 0
    for tensor in tensors.values():
        checksum = zlib.crc32(tensor.reshape(-1).view(np.uint8), checksum)
    return tensors, checksum


def _read_settings(path: Path, **defaults: Any) -> dict[str, Any]:
    try:
        return defaults | json.loads(path.read_bytes())
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def _read_architecture(path: Path, source: str) -> Architecture:
    config = _read_settings(path, layer_norm_eps=1e-6, hidden_act="gelu", use_swiglu_ffn=False)
    kind = config.get("model_type"), config["hidden_act"]
    if kind != ("dinov2", "gelu"):
        raise ValueError(
            f"{source} holds a {kind[0]!r} model with {kind[1]!r} activations; only 'dinov2' with "
            "'gelu' can be used"
        )
    values = {field.name: config.get(field.name) for field in fields(Architecture)}
    for field in fields(Architecture):
        if type(values[field.name]) not in (field.type, int):
            raise ValueError(f"{path} does not give {field.name}")
    return Architecture(**values)  # type: ignore[arg-type]


def _read_normalisation(path: Path) -> Normalisation:
    given = _read_settings(path, **vars(Normalisation()), do_rescale=True, do_normalize=True)
    mean, std = (given["image_mean"], given["image_std"]) if given["do_normalize"] else (0, 1)
    try:
        mean, std = (tuple(np.full(3, value, float).tolist()) for value in (mean, std))
        factor = float(given["rescale_factor"] if given["do_rescale"] else 1)
        if not np.isfinite([factor, *mean, *std]).all() or min(factor, *std) <= 0:
            raise ValueError("its scales must be above 0, and its numbers finite")
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    return Normalisation(factor, mean, std)


def _from_hub(name: str, file: str, revision: str | None) -> Path:
    """A file from the cache if it is there, so that a search never waits for the network."""
    hub = import_extra("huggingface_hub")
    if isinstance(cached := hub.try_to_load_from_cache(name, file, revision=revision), str):
        return Path(cached)
    try:
        return Path(hub.hf_hub_download(name, file, revision=revision))
    except Exception as error:  # the hub's client raises types of its HTTP library too
        raise OSError(
            f"{name} is not a folder, and could not be downloaded from the Hugging Face hub"
            f"{f' at revision {revision}' if revision else ''} ({type(error).__name__}); give "
            f"weights= (--weights) a folder with {_CONFIG} and {_WEIGHTS}, or use "
            "extractor='sift' (--extractor sift)"
        ) from error


def _fetch_preprocessor(name: str, revision: str) -> None:
    try:
        _from_hub(name, _PREPROCESSOR, revision)
    except OSError:
        warnings.warn(
            f"could not get the {_PREPROCESSOR} of {name}, so pixels are normalised as for "
            "facebook/dinov2-small",
            stacklevel=1,
        )
