"""Which features to compute. It does not import JAX, so `savh --help` can show its defaults."""

import os
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from savh_jax.checks import check_choice, check_count

__all__ = [
    "DEFAULT_SIZE",
    "DEFAULT_WEIGHTS",
    "MAX_SIZE",
    "FeatureSettings",
    "TextSettings",
    "take_settings",
]

DEFAULT_WEIGHTS = {"dinov2": "facebook/dinov2-small", "siglip": "google/siglip-base-patch16-224"}
DEFAULT_SIZE = 224
MAX_SIZE = 1036

S = TypeVar("S", "FeatureSettings", "TextSettings")


@dataclass(frozen=True, kw_only=True)
class FeatureSettings:
    """How pictures become vectors.

    Attributes:
        extractor: `"dinov2"`; `"siglip"`, which also finds uncaptioned pictures by words; or
            `"sift"` for a bag of dense SIFT words, which needs no download.
        weights: the network's name on the Hugging Face hub, or a folder that holds it. By default
            `facebook/dinov2-small` or `google/siglip-base-patch16-224`.
        size: pictures are resized to this many pixels a side. Time grows with its square. By
            default 224, or the size that SigLIP's weights were trained at.
        n_visual_words: the length of a SIFT histogram.
    """

    extractor: str = "dinov2"
    weights: str | os.PathLike[str] | None = None
    size: int | None = None
    n_visual_words: int = 1000

    def __post_init__(self) -> None:
        check_choice(self.extractor, (*DEFAULT_WEIGHTS, "sift"), "extractor")
        if self.size is not None:
            object.__setattr__(self, "size", check_count(self.size, "size", 16, MAX_SIZE))
        check_count(self.n_visual_words, "n_visual_words", 2, 8192)
        unused = "weights" if self.extractor == "sift" else "n_visual_words"
        if getattr(self, unused) != getattr(FeatureSettings, unused):
            raise ValueError(f"{unused} does not apply to the extractor {self.extractor!r}")


@dataclass(frozen=True, kw_only=True)
class TextSettings:
    """How captions become vectors.

    Attributes:
        min_count: keep the words that at least this many pictures have.
        max_words: of those, keep the most frequent, up to this many.
        n_topics: replace the words by this many LDA topics.
    """

    min_count: int = 1
    max_words: int = 4096
    n_topics: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "min_count", check_count(self.min_count, "min_count"))
        object.__setattr__(self, "max_words", check_count(self.max_words, "max_words"))
        if self.n_topics is not None:
            object.__setattr__(self, "n_topics", check_count(self.n_topics, "n_topics", 2, 1000))


def take_settings(cls: type[S], options: dict[str, Any]) -> S:
    """Make a `cls` from those of `options` that name its fields, and remove them."""
    names = [field.name for field in fields(cls)]
    return cls(**{name: options.pop(name) for name in names if name in options})
