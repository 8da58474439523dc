"""The ways to turn pixels into a vector. Each is a small record that an index can store."""

import dataclasses
import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, UInt8

from savh_jax.compilation import COMPILER_OPTIONS
from savh_jax.pictures.features.extras import import_extra
from savh_jax.pictures.features.settings import FeatureSettings
from savh_jax.pictures.features.sift import SiftWords, fit_sift_words
from savh_jax.pictures.features.weights import read_checkpoint
from savh_jax.records import stored

__all__ = ["DinoFeatures", "Extractor", "Network", "make_extractor", "with_weights"]

Network = Callable[[UInt8[np.ndarray, "n size size 3"]], Float[np.ndarray, "n d"]]
"""Maps a batch of pictures to their features. Several threads may call it at once."""


@stored("dinov2-features")
@dataclasses.dataclass(frozen=True)
class DinoFeatures:
    """DINOv2's class token. The weights are named, not held; their checksum must match."""

    weights: str
    checksum: int
    size: int
    n_features: int

    def __str__(self) -> str:
        return f"DINOv2 ({self.weights}) at {self.size} px"

    @property
    def fingerprint(self) -> str:
        """Differs between any two extractors that give different features."""
        return f"dinov2 {self.checksum} {self.size}"

    def network(self) -> Network:
        """Load the weights, or reuse those that were loaded last."""
        return _load_network(self)


Extractor = DinoFeatures | SiftWords


def make_extractor(settings: FeatureSettings, paths: Sequence[Path], seed: int = 0) -> Extractor:
    """Set up the extractor that `settings` name. SIFT learns its words from some of `paths`."""
    import_extra("PIL.Image")
    size = int(settings.size)
    if settings.extractor == "sift":
        return fit_sift_words(paths, size, settings.n_visual_words, seed)
    checkpoint = read_checkpoint(settings.weights)
    patch = checkpoint.config["patch_size"]
    if size % patch:
        raise ValueError(
            f"size must be a multiple of the network's patch size, {patch}, but it is {size}; "
            f"try {-(-size // patch) * patch}"
        )
    width = checkpoint.config["hidden_size"]
    return DinoFeatures(checkpoint.source, checkpoint.checksum, size, width)


def with_weights(extractor: Extractor, weights: str | os.PathLike[str] | None) -> Extractor:
    """The same extractor, told where its weights are now."""
    if weights is None:
        return extractor
    if not isinstance(extractor, DinoFeatures):
        raise ValueError("weights (--weights) is for DINOv2, and this index uses SIFT")
    folder = Path(weights).expanduser()
    source = folder.resolve() if folder.is_dir() else weights
    return dataclasses.replace(extractor, weights=os.fspath(source))


@functools.lru_cache(maxsize=1)
def _load_network(extractor: DinoFeatures) -> Network:
    from savh_jax.pictures.features.dinov2 import (
        Dinov2,  # Flax is slow to import, and text needs none of it
    )

    checkpoint = read_checkpoint(extractor.weights)
    if checkpoint.checksum != extractor.checksum:
        raise ValueError(
            f"the weights in {checkpoint.source} are not those that the pictures were indexed "
            "with; name the folder of the right ones with weights= (--weights)"
        )
    module = jax.device_put(Dinov2(checkpoint.config, checkpoint.tensor, extractor.size))
    return lambda pixels: np.asarray(_forward(module, pixels))


@functools.partial(jax.jit, compiler_options=COMPILER_OPTIONS)
def _forward(module: Any, pixels: jax.Array) -> jax.Array:
    return module(pixels)
