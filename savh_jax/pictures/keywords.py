"""Keyword search over captions: BM25 from bm25s, with word endings, accents and typos allowed."""

import dataclasses
import functools
import hashlib
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8, UInt64

from savh_jax.pictures.features.words import is_pair, split_words
from savh_jax.records import stored

__all__ = ["Hits", "Keywords", "index_keywords"]

# What a caption earns for a word, if it has it only ...
_OTHER_FORM = 0.9  # with another ending, other accents, or other hyphens
_APART = 0.5  # as two ideographs that are not side by side
_MAX_QUERY_WORDS = 1000
_MAX_CORRECTED = 20  # each takes a pass over all words

_HYPHENATED = re.compile(r"\b[a-z0-9]++(?:-[a-z0-9]++)++\b")
_ACCENTS = re.compile("(?<=[a-zα-ω])[\u0300-\u036f]+")
_SINGULARS = {
    **{"men": "man", "women": "woman", "children": "child", "people": "person", "feet": "foot"},
    **{"teeth": "tooth", "geese": "goose", "mice": "mouse", "knives": "knife", "wives": "wife"},
    **{"leaves": "leaf", "loaves": "loaf", "wolves": "wolf", "calves": "calf", "buses": "bus"},
    **{"scarves": "scarf", "shelves": "shelf", "halves": "half", "lenses": "lens"},
    **{"mens": "man", "womens": "woman", "childrens": "child"},
}
_FILLER = re.compile(
    "an?|the|of|in|on|at|to|by|for|from|with|and|or|is|are|s|(photo|picture|image)s?"
)


class Hits(NamedTuple):
    """How well each caption matches a query.

    Attributes:
        coverage: the share of the query's words that it has, rare words counting more.
        bm25: its BM25 score, as a share of the best.
        is_whole: whether the query is the caption, word for word.
        knows_all: whether each of the query's words is in some caption, with no correction.
    """

    coverage: Float[np.ndarray, " n"]
    bm25: Float[np.ndarray, " n"]
    is_whole: Bool[np.ndarray, " n"]
    knows_all: bool


@stored("keywords")
@dataclasses.dataclass(frozen=True, eq=False)
class Keywords:
    """Every word of every caption, as a sparse matrix of BM25 scores with a column a word.

    Attributes:
        has_words: which rows have any.
        lines: the words in UTF-8, a line each.
        starts: where each word's part of `rows` and `scores` begins.
        captions: a hash of the words of each caption. A picture may have several.
        caption_rows: the row of each.
    """

    has_words: Bool[np.ndarray, " n"]
    lines: UInt8[np.ndarray, " bytes"]
    starts: Int[np.ndarray, " words+1"]
    rows: Int[np.ndarray, " uses"]
    scores: Float[np.ndarray, " uses"]
    captions: UInt64[np.ndarray, " captions"]
    caption_rows: Int[np.ndarray, " captions"]

    @functools.cached_property
    def words(self) -> list[str]:
        return self.lines.tobytes().decode().split()

    @functools.cached_property
    def _n_captioned(self) -> int:
        return int(self.has_words.sum())

    @functools.cached_property
    def _forms(self) -> dict[str, list[int]]:
        """The words that have each stem, by number."""
        forms = defaultdict(list)
        for number, stem in enumerate(_stems(self.words)):
            forms[stem].append(number)
        return dict(forms)

    def spellings(self, text: str) -> dict[str, str | None]:
        """For each word that no caption has in any form, the word to use in its place, if any."""
        words = list(dict.fromkeys(_query_words(text) if self.words else ()))
        words = [word for word in words if not is_pair(word) and "-" not in word]
        absent = [
            w for w, stem in zip(words, _stems(words), strict=True) if stem not in self._forms
        ]
        return dict.fromkeys(absent) | {
            word: self._correct(word) for word in absent[:_MAX_CORRECTED]
        }

    def search(self, text: str) -> Hits | None:
        """Score every row. `None` if no caption has a word that matters."""
        written, spellings = _query_words(text), self.spellings(text)
        words = list(dict.fromkeys(spellings.get(word) or word for word in written))
        n_rows = len(self.has_words)
        coverage, bm25 = np.zeros((2, n_rows), np.float32)
        found, total = set(), 0.0
        # An ideograph counts through the pairs that it is in, so that half a name matches nothing.
        paired = {half for word in words if is_pair(word) for half in word}
        for word in words:
            rows, credits, scores = self._uses(word)
            rarity = self._rarity(len(rows))
            bm25[rows] += rarity * credits * scores
            if len(rows) and word not in paired:
                coverage[rows] += rarity * credits
                total += rarity
                found.add(word)
        if not found or (_are_fillers(found) and not _are_fillers(words)):
            return None
        is_whole = np.zeros(n_rows, bool)
        is_whole[self.caption_rows[self.captions == _digest(written)]] = True
        return Hits(coverage / np.float32(total), bm25 / bm25.max(), is_whole, not spellings)

    def _rarity(self, n_rows: int) -> float:
        """BM25's inverse document frequency."""
        return math.log((self._n_captioned + 1) / (n_rows + 0.5))

    def _uses(self, word: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows that have a word in some form, each once, with their credits and scores.

        The scores leave out the rarity, which is that of all the forms together.
        """
        parts = [(np.zeros(0, np.int32), np.zeros(0), np.zeros(0))]
        forms = self._forms.get(_stems([word])[0], [])
        for number in sorted(forms, key=lambda number: self.words[number] != word):
            span = slice(*self.starts[number : number + 2])
            rows, credit = self.rows[span], 1.0 if self.words[number] == word else _OTHER_FORM
            scores = self.scores[span] / self._rarity(len(rows))
            parts.append((rows, np.full(len(rows), credit), scores))
        if is_pair(word):
            rows = np.intersect1d(self._uses(word[0])[0], self._uses(word[1])[0])
            parts.append((rows, np.full(len(rows), _APART), np.zeros(len(rows))))
        rows, credits, scores = map(np.concatenate, zip(*parts, strict=True))
        first = np.unique(rows, return_index=True)[1] if len(parts) > 2 else slice(None)
        return rows[first], credits[first], scores[first]

    def _correct(self, word: str) -> str | None:
        """The commonest of the nearest words: one slip away, or two in a long word."""
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        if len(word) < 4 or not word.isalpha():
            return None
        limit = 1 if len(word) < 9 else 2
        near = process.extract(
            word, self.words, scorer=OSA.distance, score_cutoff=limit, limit=None
        )
        ranked = [(slips, self.starts[i] - self.starts[i + 1], other) for other, slips, i in near]
        return min(ranked)[2] if ranked else None


def index_keywords(texts: Sequence[str]) -> Keywords:
    """Index each row's text. Line feeds part its captions."""
    import bm25s

    numbers: dict[str, int] = {}
    documents, captions, caption_rows = [], list[int](), list[int]()
    for row, text in enumerate(texts):
        lines = [words for line in text.split("\n") if (words := _split(line))]
        whole = [word for words in lines for word in words]
        documents.append([numbers.setdefault(word, len(numbers)) for word in whole])
        digests = {_digest(words) for words in [*lines, whole] if words}
        captions += digests
        caption_rows += [row] * len(digests)
    has_words = np.array([bool(document) for document in documents])
    matrix = {"indptr": np.zeros(1, int), "indices": np.zeros(0, int), "data": np.zeros(0)}
    if numbers:
        captioned = list(filter(None, documents))
        matrix = bm25s.BM25(method="lucene").build_index_from_ids(
            list(numbers.values()), captioned, False
        )
    return Keywords(
        has_words=has_words,
        lines=np.frombuffer("\n".join(numbers).encode(), np.uint8),
        starts=matrix["indptr"],
        rows=np.flatnonzero(has_words).astype(np.int32)[matrix["indices"]],
        scores=matrix["data"],
        captions=np.array(captions, np.uint64),
        caption_rows=np.array(caption_rows, np.int32),
    )


def _split(text: str) -> list[str]:
    """The words, and each hyphenated one whole as well, so that "tshirt" finds "T-shirt"."""
    compounds = _HYPHENATED.findall(text.lower()) if "-" in text else []
    return split_words(text, singles=True) + compounds


def _query_words(text: str) -> list[str]:
    return _split(text)[:_MAX_QUERY_WORDS]


def _are_fillers(words: Iterable[str]) -> bool:
    return all(map(_FILLER.fullmatch, words))


def _stems(words: Sequence[str]) -> list[str]:
    from Stemmer import Stemmer

    plain = (w if w.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", w)) for w in words)
    # A stemmer must not be shared by threads, and takes microseconds to make.
    return Stemmer("english", 0).stemWords([_SINGULARS.get(w, w.replace("-", "")) for w in plain])


def _digest(words: Sequence[str]) -> int:
    text = " ".join(word for word in words if "-" not in word)
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())
