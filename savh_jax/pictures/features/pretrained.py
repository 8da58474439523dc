"""Extractors that run a pretrained network. Their weights are named, not held, and must match.

The networks' modules are imported on first use: Flax is slow to import, and many searches need none
of it.
"""

import dataclasses
import functools
import math
import os
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, UInt8

from savh_jax.compilation import jit
from savh_jax.pictures.features.tokens import read_tokenizer
from savh_jax.pictures.features.weights import (
    Architecture,
    Checkpoint,
    Normalisation,
    Tensors,
    Tower,
    find_checkpoint,
)
from savh_jax.records import stored

__all__ = ["DinoFeatures", "Network", "SiglipFeatures", "dino_features", "siglip_features"]

Network = Callable[[UInt8[np.ndarray, "n size size 3"]], Float[np.ndarray, "n d"]]
"""Maps a batch of pictures to their features. Several threads may call it at once."""

_SIGLIP_PIXELS = Normalisation(image_mean=(0.5,) * 3, image_std=(0.5,) * 3)
_TEXTS_REMEMBERED = 256  # a user who turns a page or changes a filter repeats the text


@dataclasses.dataclass(frozen=True)
class _Pretrained:
    weights: str
    checksum: int
    size: int
    n_features: int
    revision: str | None = None

    @property
    def fingerprint(self) -> str:
        """Differs between any two extractors that give different features."""
        return repr(dataclasses.replace(self, weights="", revision=None))

    def _described(self, name: str) -> str:
        revision = f", revision {self.revision[:12]}" if self.revision else ""
        return f"{name} ({self.weights}{revision}) at {self.size} px"


@stored("dinov2-features")
@dataclasses.dataclass(frozen=True)
class DinoFeatures(_Pretrained):
    """DINOv2's class token.

    The defaults describe an index of format 1, which recorded no more than the checksum, and laid
    every transparent picture on white. Its later pictures and queries are treated alike.
    """

    architecture: Architecture | None = None
    normalisation: Normalisation = dataclasses.field(default_factory=Normalisation)
    always_on_white: bool = True

    def __str__(self) -> str:
        return self._described("DINOv2")

    def network(self) -> Network:
        """Load the weights, or reuse those that were loaded last."""
        return _load_dinov2(self)


@stored("siglip-features")
@dataclasses.dataclass(frozen=True, kw_only=True)
class SiglipFeatures(_Pretrained):
    """SigLIP's embeddings, of unit length. Each tower is loaded only when it is needed."""

    picture_tower: Tower
    normalisation: Normalisation
    text_tower: Tower
    text_checksum: int
    always_on_white: bool = False

    def __str__(self) -> str:
        return self._described("SigLIP")

    def network(self) -> Network:
        """Load the picture tower, or reuse the one that was loaded last."""
        return _load_picture_tower(self)

    def embed_text(self, text: str) -> Float[np.ndarray, " d"]:
        """A text's place among the pictures; zeros if it has only spaces and punctuation."""
        return _load_text_tower(self)(text).copy()


def dino_features(weights: str | os.PathLike[str], size: int) -> DinoFeatures:
    """Describe the DINOv2 in a folder or on the hub."""
    checkpoint = find_checkpoint(weights, "dinov2")
    architecture = checkpoint.config(Architecture, "gelu")
    _check_size(size, architecture.patch_size)
    return DinoFeatures(
        weights=checkpoint.source,
        checksum=checkpoint.tensors().checksum,
        size=size,
        n_features=architecture.hidden_size,
        revision=checkpoint.revision,
        architecture=architecture,
        normalisation=checkpoint.normalisation(Normalisation(), download=True),
        always_on_white=False,
    )


def siglip_features(weights: str | os.PathLike[str], size: int | None) -> SiglipFeatures:
    """Describe the SigLIP in a folder or on the hub. By default `size` is that of its training."""
    checkpoint = find_checkpoint(weights, "siglip")
    text_tower, tensors = _read_tower(checkpoint, "text")
    text_checksum = tensors.checksum
    _tokenizer(checkpoint, tensors)  # so that it is downloaded or refused now, not at a search
    picture_tower, tensors = _read_tower(checkpoint, "vision")
    width, _, _, patch_size = tensors["embeddings.patch_embedding.weight"].shape
    size = size or patch_size * math.isqrt(len(tensors["embeddings.position_embedding.weight"]))
    _check_size(size, patch_size)
    return SiglipFeatures(
        weights=checkpoint.source,
        checksum=tensors.checksum,
        size=size,
        n_features=width,
        revision=checkpoint.revision,
        picture_tower=picture_tower,
        normalisation=checkpoint.normalisation(_SIGLIP_PIXELS, download=True),
        text_tower=text_tower,
        text_checksum=text_checksum,
    )


def _check_size(size: int, patch: int) -> None:
    if size % patch:
        raise ValueError(
            f"size must be a multiple of the network's patch size, {patch}, but it is {size}; "
            f"try {-(-size // patch) * patch}"
        )


def _read_tower(checkpoint: Checkpoint, name: str) -> tuple[Tower, Tensors]:
    config = checkpoint.config(Tower, "gelu_pytorch_tanh", f"{name}_config")
    return config, checkpoint.tensors(f"{name}_model.")


def _tokenizer(checkpoint: Checkpoint, tensors: Tensors) -> Callable[[str], np.ndarray | None]:
    n_tokens, length = (
        len(tensors[f"embeddings.{x}_embedding.weight"]) for x in ("token", "position")
    )
    return read_tokenizer(checkpoint.file("spiece.model"), n_tokens, length)


@functools.lru_cache(maxsize=1)
def _load_dinov2(extractor: DinoFeatures) -> Network:
    from savh_jax.pictures.features.dinov2 import Dinov2

    checkpoint = find_checkpoint(extractor.weights, "dinov2", extractor.revision)
    config, tensors = checkpoint.config(Architecture, "gelu"), checkpoint.tensors()
    scales = checkpoint.normalisation(extractor.normalisation, download=False)
    pairs = (extractor.architecture, config), (extractor.normalisation, scales)
    _check_unchanged(extractor.checksum, tensors, *(pairs if extractor.architecture else ()))
    return _compiled(Dinov2(config, tensors, extractor.normalisation, extractor.size))


@functools.lru_cache(maxsize=1)
def _load_picture_tower(extractor: SiglipFeatures) -> Network:
    from savh_jax.pictures.features.siglip import PictureTower

    checkpoint = find_checkpoint(extractor.weights, "siglip", extractor.revision)
    config, tensors = _read_tower(checkpoint, "vision")
    scales = checkpoint.normalisation(extractor.normalisation, download=False)
    pairs = (extractor.picture_tower, config), (extractor.normalisation, scales)
    _check_unchanged(extractor.checksum, tensors, *pairs)
    return _compiled(PictureTower(config, tensors, scales, extractor.size))


@functools.lru_cache(maxsize=1)
def _load_text_tower(extractor: SiglipFeatures) -> Callable[[str], np.ndarray]:
    from savh_jax.pictures.features.siglip import TextTower

    checkpoint = find_checkpoint(extractor.weights, "siglip", extractor.revision)
    config, tensors = _read_tower(checkpoint, "text")
    _check_unchanged(extractor.text_checksum, tensors, (extractor.text_tower, config))
    tokenize, tower = _tokenizer(checkpoint, tensors), _compiled(TextTower(config, tensors))

    @functools.lru_cache(maxsize=_TEXTS_REMEMBERED)
    def embed(text: str) -> np.ndarray:
        ids = tokenize(text)
        return np.zeros(extractor.n_features, np.float32) if ids is None else tower(ids[None])[0]

    return embed


def _check_unchanged(checksum: int, tensors: Tensors, *pairs: tuple[Any, Any]) -> None:
    """Refuse a checkpoint that would give other features. A pair is a record then, and now."""
    differences = ["the tensors differ"] if tensors.checksum != checksum else []
    differences += [
        f"{name} was {value} and is now {getattr(now, name)}"
        for then, now in pairs
        for name, value in vars(then).items()
        if getattr(now, name) != value
    ]
    if differences:
        raise ValueError(
            f"the weights in {tensors.source} are not those that the pictures were indexed with "
            f"({differences[0]}); name the folder of the right ones with weights= (--weights)"
        )


def _compiled(module: Any) -> Callable[[np.ndarray], np.ndarray]:
    module = jax.device_put(module)
    return lambda inputs: np.asarray(_forward(module, inputs))


@jit
def _forward(module: Any, inputs: jax.Array) -> jax.Array:
    return module(inputs)
