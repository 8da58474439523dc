"""The order of pictures that are equally far from a query.

Learned codes often coincide, and by row order alone a picture might not be the first to be found
by its own file.
"""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Float

from savh_jax.pictures.features.words import split_words

__all__ = ["missing_words", "sketch", "sketch_distances"]

_WIDTH = 32


def sketch(features: Float[np.ndarray, "n d"]) -> Float[np.ndarray, "n 32"]:
    """Fold unit-length features into 64 bytes a row, few enough for every search to read."""
    edges = np.unique(np.arange(_WIDTH) * features.shape[1] // _WIDTH)
    lengths = np.sqrt(np.vecdot(features, features))[:, None]
    return (np.add.reduceat(features, edges, axis=1) / np.maximum(lengths, 1e-30)).astype("float16")


def sketch_distances(
    sketches: Float[np.ndarray, "n 32"], query: Float[np.ndarray, "1 d"]
) -> Float[np.ndarray, " n"]:
    """How unlike the query's features each sketched picture is."""
    return np.linalg.norm(sketches.astype(np.float32) - sketch(query), axis=1)


def missing_words(texts: Iterable[str], query: str) -> list[int]:
    """How many of the query's words each text lacks."""
    words = set(split_words(query))
    return [len(words.difference(split_words(text))) for text in texts]
