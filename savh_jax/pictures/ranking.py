"""The one ranking: what the captions say, plus what the pictures look like.

A pass over the codes chooses candidates, and only their features are read. It runs in NumPy, since
one query is too little work to repay a dispatch, and no `k` or filter then costs a compilation.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8

from savh_jax.pictures.contents import Snapshot
from savh_jax.pictures.keywords import Hits
from savh_jax.pictures.lookup import Lookup
from savh_jax.pictures.neighbors import unit
from savh_jax.retrieval.hamming import distance
from savh_jax.retrieval.rerank import score_bits

__all__ = ["Look", "Ranking", "rank"]

# A caption with all of the query's words scores 1. These are the weights beside that.
_BM25 = 0.02
_LIKE_BEST_MATCHES = 0.1
_LIKE_PICTURE = 1.0
_MEANING = 0.5

_N_BEST_MATCHES = 32
_FEWEST_CANDIDATES, _MOST_CANDIDATES = 100, 2000

Scores = Float[np.ndarray, " n"]
Rows = Int[np.ndarray, " m"]


class Look(NamedTuple):
    """What a picture looks like: its code, and its features at unit length."""

    code: UInt8[np.ndarray, " bytes"]
    direction: Float[np.ndarray, " d"]


class Ranking(NamedTuple):
    """Rows, best first, with their scores and their Hamming distances from the query's code."""

    rows: Int[np.ndarray, " k"]
    scores: Float[np.ndarray, " k"]
    distances: Int[np.ndarray, " k"]


class _Evidence(NamedTuple):
    """A score that codes estimate for all rows, and that features refine for a few."""

    code: UInt8[np.ndarray, " bytes"]
    rough: Scores
    refine: Callable[[Rows, Float[np.ndarray, "m d"]], Scores]


def rank(
    index: Snapshot,
    allowed: Rows,
    k: int,
    picture: Look | None = None,
    hits: Hits | None = None,
    meaning: Float[np.ndarray, " d"] | None = None,
) -> Ranking | None:
    """The best `k` of the `allowed` rows. `None` if nothing speaks for any of them.

    Args:
        index: what is searched.
        allowed: the rows that may be returned.
        k: how many to return, at most.
        picture: the query's picture.
        hits: how the captions match the query's words.
        meaning: those words in the pictures' feature space, if the extractor can put them there.
    """
    words = _word_scores(index.lookup, hits)
    evidence = []
    if picture is not None:
        is_alone = hits is None and meaning is None
        evidence.append(_likeness(index, picture, _LIKE_PICTURE, nearest_first=is_alone))
    if meaning is not None:
        evidence.append(_meaning(index, meaning))
    if not evidence and words[allowed].any():
        best = _best_matches(index, words, allowed)
        evidence.append(_likeness(index, best, _LIKE_BEST_MATCHES, nearest_first=False))
    return _combine(index, words, evidence, allowed, k) if evidence and len(allowed) else None


def _combine(
    index: Snapshot, words: Scores, evidence: Sequence[_Evidence], allowed: Rows, k: int
) -> Ranking:
    n_candidates = max(k, np.clip(len(words) // 10, _FEWEST_CANDIDATES, _MOST_CANDIDATES))
    rough = sum((part.rough for part in evidence), words)
    rows = _highest(rough, allowed, n_candidates)
    directions = index.lookup.directions[rows].astype(np.float32)
    scores = sum((part.refine(rows, directions) for part in evidence), words[rows])
    order = np.argsort(-scores, kind="stable")[:k]
    distances = distance(index.contents.codes[rows[order]], evidence[0].code)
    return Ranking(rows[order], scores[order], distances)


def _word_scores(lookup: Lookup, hits: Hits | None) -> Scores:
    """A picture with no caption scores as its neighbours' captions do, on average."""
    if hits is None:
        return np.zeros(len(lookup.directions), np.float32)
    scores = hits.coverage + _BM25 * hits.bm25
    if lookup.neighbors.size:
        scores[~lookup.keywords.has_words] = scores[lookup.neighbors].mean(axis=1)
    return scores + hits.is_whole


def _best_matches(index: Snapshot, words: Scores, allowed: Rows) -> Look:
    """The mean look of the rows that match best. It needs no fit to have seen the words."""
    rows = _highest(words, allowed[words[allowed] > 0], _N_BEST_MATCHES)
    weights = np.exp(10 * (words[rows] - words[rows].max()))
    bits = np.unpackbits(index.contents.codes[rows], axis=1)
    code = np.packbits(weights @ bits > weights.sum() / 2)
    return Look(code, unit(weights @ index.lookup.directions[rows].astype(np.float32)))


def _likeness(index: Snapshot, look: Look, weight: float, *, nearest_first: bool) -> _Evidence:
    """Codes know the subject, which the captions taught them, and features know the picture.

    Both are scaled so that equal pictures get 1, and unrelated ones about 0.
    """
    codes, lookup = index.contents.codes, index.lookup
    word = np.dtype(f"u{np.gcd(codes.shape[1], 8)}")
    differing = distance(codes.view(word), look.code.view(word)).astype(np.float32)
    agreement = 1 - differing * (2 / index.contents.model.n_bits)
    usual_gap = max(1 - look.direction @ lookup.centre, 1e-3)

    def refine(rows: Rows, directions: np.ndarray) -> Scores:
        gaps = np.square(directions - look.direction).sum(axis=1) / 2  # 1 − cosine, to the last bit
        scores = weight * (agreement[rows] + 1 - gaps / usual_gap) / 2
        if nearest_first:  # a copy may have another code, but its features stand out
            scores += ((gaps.min() + 1e-9) / (gaps + 1e-9)) ** 64
        return scores

    return _Evidence(look.code, weight * agreement, refine)


def _meaning(index: Snapshot, direction: Float[np.ndarray, " d"]) -> _Evidence:
    """A text lies far from all pictures, so hashing it would not do. Decode the codes instead."""
    projection = index.decoder @ direction
    rough = score_bits(index.contents.codes, projection)
    rough -= rough.mean()
    scale, usual = _MEANING / max(rough.max(), 1e-6), direction @ index.lookup.centre
    code = np.packbits(projection > 0, bitorder="little")
    return _Evidence(code, scale * rough, lambda _, found: scale * (found @ direction - usual))


def _highest(scores: Scores, rows: Rows, count: int) -> Rows:
    """The `count` of `rows` that score highest, in row order."""
    if len(rows) <= count:
        return rows
    return rows[np.sort(np.argpartition(-scores[rows], count - 1)[:count])]
