"""A bag of visual words from dense SIFT, the kind of picture feature that the SAVH paper uses."""

import contextlib
import dataclasses
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Array, Float, UInt8

from savh_jax.graphs.kmeans import kmeans
from savh_jax.linalg.basics import squared_distances
from savh_jax.pictures.features.decoding import UnreadableError, quiet_pillow, square_pixels
from savh_jax.pictures.features.extras import import_extra
from savh_jax.progress import track
from savh_jax.records import stored

__all__ = ["SiftWords", "dense_sift", "fit_sift_words"]

_STEP = 8
_PATCH = 16
_SAMPLED_PICTURES = 500
_SAMPLES_PER_WORD = 50
_MAX_SAMPLES = 50_000


@stored("sift-words")
@dataclasses.dataclass(frozen=True, eq=False)
class SiftWords:
    """Counts, for each word, the patches of a picture that are nearest to it."""

    size: int
    words: Float[np.ndarray, "n_words 128"]
    always_on_white: bool = True  # as in an index of format 1

    def __str__(self) -> str:
        return f"dense SIFT ({self.n_features:,} words) at {self.size} px"

    @property
    def n_features(self) -> int:
        return len(self.words)

    @property
    def fingerprint(self) -> str:
        """Differs between any two extractors that give different features."""
        return f"sift {zlib.crc32(self.words.tobytes())} {self.size} {self.always_on_white}"

    def network(self) -> Callable[[np.ndarray], np.ndarray]:
        """A function from a batch of pictures to their counts."""
        import_extra("cv2")
        words = jax.device_put(self.words)
        return lambda batch: np.stack([_count(dense_sift(pixels), words) for pixels in batch])


@jax.jit
def _count(descriptors: Float[Array, "n 128"], words: Float[Array, "m 128"]) -> Float[Array, " m"]:
    nearest = squared_distances(descriptors, words).argmin(axis=1)
    return jax.numpy.bincount(nearest, length=len(words)).astype(np.float32)


def dense_sift(pixels: UInt8[np.ndarray, "size size 3"]) -> Float[np.ndarray, "n 128"]:
    """Upright SIFT of 16-pixel patches every 8 pixels, as square roots of shares (RootSIFT)."""
    opencv = import_extra("cv2")
    grid = range(_PATCH // 2, len(pixels) - _PATCH // 2 + 1, _STEP)
    # OpenCV's descriptor is 6 keypoint sizes wide.
    points = [opencv.KeyPoint(x, y, _PATCH / 6, 0) for y in grid for x in grid]
    grey = opencv.cvtColor(pixels, opencv.COLOR_RGB2GRAY)
    _, descriptors = opencv.SIFT_create().compute(grey, points)
    return np.sqrt(descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True), 1))


def fit_sift_words(paths: Sequence[Path], size: int, n_words: int, seed: int = 0) -> SiftWords:
    """Learn the words by k-means, on patches drawn from a sample of the pictures."""
    generator = np.random.default_rng(seed)
    chosen = generator.permutation(len(paths))[:_SAMPLED_PICTURES]
    per_picture = -(-min(_SAMPLES_PER_WORD * n_words, _MAX_SAMPLES) // len(chosen))
    samples = []
    with track("Learning visual words", len(chosen)) as advance, quiet_pillow():
        for row in chosen:
            with contextlib.suppress(UnreadableError):  # the extraction will name it
                descriptors = dense_sift(square_pixels(paths[row], size))
                samples.append(generator.permutation(descriptors)[:per_picture])
            advance(1)
        if not samples:
            square_pixels(paths[chosen[0]], size)  # raises, with the reason
        learn = jax.jit(kmeans, static_argnums=1)
        words = learn(np.concatenate(samples), n_words, jax.random.key(seed))
        return SiftWords(size, np.asarray(words, np.float32), always_on_white=False)
