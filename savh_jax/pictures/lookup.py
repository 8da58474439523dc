"""What a search needs beyond the codes. It is made again at each save, so it is never stale."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int, Int16, UInt8

from savh_jax.pictures.columns import Columns, index_columns
from savh_jax.pictures.entries import Entry
from savh_jax.pictures.keywords import Keywords, index_keywords
from savh_jax.pictures.neighbors import as_directions, nearest_rows, widen
from savh_jax.records import stored

__all__ = ["Lookup", "make_lookup"]

_CAPTIONED_NEIGHBORS, _CANDIDATES = 8, 32
_SAMPLE = 16_384


@stored("picture-lookup")
@dataclasses.dataclass(frozen=True, eq=False)
class Lookup:
    """The captions, cells and features, each arranged for searching.

    Attributes:
        directions: each picture's features, as `as_directions` gives them.
        neighbors: for each picture with no words, in order, the nearest pictures that have some.
    """

    keywords: Keywords
    columns: Columns
    directions: Int16[np.ndarray, "n d"]
    neighbors: Int[np.ndarray, "uncaptioned k"]

    @property
    def sample(self) -> slice:
        """Enough rows to estimate from, evenly spread."""
        return slice(None, None, -(-len(self.directions) // _SAMPLE))

    @functools.cached_property
    def centre(self) -> Float[np.ndarray, " d"]:
        """The mean direction."""
        return widen(self.directions[self.sample]).mean(axis=0)


def make_lookup(
    entries: Sequence[Entry],
    codes: UInt8[np.ndarray, "n bytes"],
    features: Float[np.ndarray, "n d"],
) -> Lookup:
    keywords, directions = index_keywords([e.text for e in entries]), as_directions(features)
    without, captioned = np.flatnonzero(~keywords.has_words), np.flatnonzero(keywords.has_words)
    neighbors = np.zeros((len(without), 0), np.int32)
    if len(without) and len(captioned):
        counts = _CAPTIONED_NEIGHBORS, _CANDIDATES
        neighbors, _ = nearest_rows(codes, directions, without, captioned, *counts)
    return Lookup(keywords, index_columns(entries), directions, neighbors)
