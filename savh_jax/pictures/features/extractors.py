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
from savh_jax.pictures.features.weights import (
    Architecture,
    Checkpoint,
    Normalisation,
    read_checkpoint,
)
from savh_jax.records import stored

__all__ = ["DinoFeatures", "Extractor", "Network", "make_extractor", "with_weights"]

Network = Callable[[UInt8[np.ndarray, "n size size 3"]], Float[np.ndarray, "n d"]]
"""Maps a batch of pictures to their features. Several threads may call it at once."""


@stored("dinov2-features")
@dataclasses.dataclass(frozen=True)
class DinoFeatures:
    """DINOv2's class token. The weights are named, not held, and must match when they are loaded.

    The defaults describe an index of format 1, which recorded no more than the checksum, and laid
    every transparent picture on white. Its later pictures and queries are treated alike.
    """

    weights: str
    checksum: int
    size: int
    n_features: int
    revision: str | None = None
    architecture: Architecture | None = None
    normalisation: Normalisation = dataclasses.field(default_factory=Normalisation)
    always_on_white: bool = True

    def __str__(self) -> str:
        revision = f", revision {self.revision[:12]}" if self.revision else ""
        return f"DINOv2 ({self.weights}{revision}) at {self.size} px"

    @property
    def fingerprint(self) -> str:
        """Differs between any two extractors that give different features."""
        return repr(dataclasses.replace(self, weights="", revision=None))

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
    patch = checkpoint.architecture.patch_size
    if size % patch:
        raise ValueError(
            f"size must be a multiple of the network's patch size, {patch}, but it is {size}; "
            f"try {-(-size // patch) * patch}"
        )
    return DinoFeatures(
        weights=checkpoint.source,
        checksum=checkpoint.checksum,
        size=size,
        n_features=checkpoint.architecture.hidden_size,
        revision=checkpoint.revision,
        architecture=checkpoint.architecture,
        normalisation=checkpoint.normalisation,
        always_on_white=False,
    )


def with_weights(extractor: Extractor, weights: str | os.PathLike[str] | None) -> Extractor:
    """The same extractor, told where its weights are now."""
    if weights is None:
        return extractor
    if not isinstance(extractor, DinoFeatures):
        raise ValueError("weights (--weights) is for DINOv2, and this index uses SIFT")
    folder = Path(weights).expanduser()
    source = os.fspath(folder.resolve() if folder.is_dir() else weights)
    revision = extractor.revision if source == extractor.weights else None
    return dataclasses.replace(extractor, weights=source, revision=revision)


@functools.lru_cache(maxsize=1)
def _load_network(extractor: DinoFeatures) -> Network:
    # Flax is slow to import, and a search by text needs none of it.
    from savh_jax.pictures.features.dinov2 import Dinov2

    checkpoint = read_checkpoint(extractor.weights, extractor.revision, extractor.normalisation)
    if difference := _difference(extractor, checkpoint):
        raise ValueError(
            f"the weights in {checkpoint.source} are not those that the pictures were indexed "
            f"with ({difference}); name the folder of the right ones with weights= (--weights)"
        )
    module = jax.device_put(
        Dinov2(checkpoint.architecture, extractor.normalisation, checkpoint.tensor, extractor.size)
    )
    return lambda pixels: np.asarray(_forward(module, pixels))


def _difference(extractor: DinoFeatures, checkpoint: Checkpoint) -> str | None:
    """Name something in the checkpoint that would give other features."""
    if checkpoint.checksum != extractor.checksum:
        return "the tensors differ"
    if extractor.architecture is None:
        return None
    now = vars(checkpoint.architecture) | vars(checkpoint.normalisation)
    for name, value in (vars(extractor.architecture) | vars(extractor.normalisation)).items():
        if now[name] != value:
            return f"{name} was {value} and is now {now[name]}"
    return None


@functools.partial(jax.jit, compiler_options=COMPILER_OPTIONS)
def _forward(module: Any, pixels: jax.Array) -> jax.Array:
    return module(pixels)
