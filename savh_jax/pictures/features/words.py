"""Captions and tags to a bag of words, or to LDA topics."""

import dataclasses
import functools
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from savh_jax.pictures.features.settings import TextSettings
from savh_jax.pictures.features.topics import Topics, fit_topics
from savh_jax.records import stored

__all__ = ["Vocabulary", "fit_vocabulary", "is_pair", "split_words"]

_IDEOGRAPHS = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
# Thai and Lao, Tibetan and Myanmar, Khmer, kana; and Hangul, whose words carry their particles.
_UNSPACED = f"{_IDEOGRAPHS}\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\uac00-\ud7af"
_RUNS = re.compile(f"([{_UNSPACED}]+)|([^{_UNSPACED} ]+)")
_WHOLE_WORD = re.compile(f"[{_IDEOGRAPHS}\uac00-\ud7af]")


@functools.cache
def _for_splitting(character: str) -> str:
    """Keep letters, digits and marks, set an emoji apart, and make all else a space.

    The pattern `\\w` would cut a Hindi or Thai word at each vowel mark.
    """
    category = unicodedata.category(character)
    if character in "\ufe0e\ufe0f\u00ad\u200c\u200d":  # these change only how text is drawn
        return ""
    if category == "So" and unicodedata.east_asian_width(character) == "W":
        return f" {character} "
    return character if category[0] in "LMN" else " "


def split_words(text: str, *, singles: bool = False) -> list[str]:
    """Return the words of `text` in lower case; single ASCII letters and digits only if `singles`.

    In a script without spaces, each pair of neighbouring characters counts as a word, and so does
    each ideograph.

    >>> split_words("A Red-shoe, 紅鞋子")
    ['red', 'shoe', '紅鞋', '鞋子', '紅', '鞋', '子']
    """
    plain = "".join(map(_for_splitting, unicodedata.normalize("NFKC", text).casefold()))
    words = []
    for run, word in _RUNS.findall(plain):
        if len(run) > 1:
            words += [*map("".join, itertools.pairwise(run)), *_WHOLE_WORD.findall(run)]
        elif run or singles or len(word) > 1 or not word.isascii():
            words.append(run or word)
    return words


@stored("vocabulary")
@dataclasses.dataclass(frozen=True, eq=False)
class Vocabulary:
    """Maps texts to vectors: which of `words` each has, or else its share of each topic."""

    words: tuple[str, ...]
    topics: Topics | None = None

    @functools.cached_property
    def columns(self) -> dict[str, int]:
        return {word: column for column, word in enumerate(self.words)}

    @property
    def n_features(self) -> int:
        return len(self.words) if self.topics is None else len(self.topics.components)

    def __call__(self, texts: Sequence[str]) -> Any:
        """A row a text: sparse 0/1 words, or dense topics. No known word gives a row of zeros."""
        counts = self.counts(texts)
        return counts.sign().astype(np.uint8) if self.topics is None else self.topics(counts)

    def vector(self, text: str) -> Float[np.ndarray, "1 e"]:
        """The row of one text, dense. For words, it spares a search the import of SciPy."""
        if self.topics is not None:
            return self([text])
        row = np.zeros((1, len(self.words)), np.float32)
        row[0, self._known(text)] = 1
        return row

    def counts(self, texts: Sequence[str]) -> Any:
        """How often each text uses each word, as a CSR matrix."""
        from scipy.sparse import csr_array

        rows = [self._known(text) for text in texts]
        columns = np.fromiter(itertools.chain.from_iterable(rows), np.int32)
        starts = np.cumsum([0, *map(len, rows)])
        counts = csr_array((np.ones(len(columns)), columns, starts), (len(rows), len(self.words)))
        counts.sum_duplicates()
        return counts

    def _known(self, text: str) -> list[int]:
        return [self.columns[word] for word in split_words(text) if word in self.columns]


def is_pair(word: str) -> bool:
    """Say whether `split_words` made `word` of two characters that are also words by themselves."""
    return len(_WHOLE_WORD.findall(word)) == 2


def fit_vocabulary(
    texts: Sequence[str], settings: TextSettings, seed: int = 0
) -> Vocabulary | None:
    """Choose the words, in alphabetical order, and learn any topics. `None` if there is no word."""
    counts = Counter(word for text in texts for word in set(split_words(text)))
    if not counts:
        return None
    by_count = sorted(counts, key=lambda word: (-counts[word], word))
    if counts[by_count[0]] < settings.min_count:
        raise ValueError(
            f"min_count (--min-count) is {settings.min_count:,}, but the most frequent word, "
            f"{by_count[0]!r}, is in the text of only {counts[by_count[0]]:,} pictures"
        )
    kept = [word for word in by_count[: settings.max_words] if counts[word] >= settings.min_count]
    vocabulary = Vocabulary(tuple(sorted(kept)))
    if settings.n_topics is None:
        return vocabulary
    return Vocabulary(
        vocabulary.words, fit_topics(vocabulary.counts(texts), settings.n_topics, seed)
    )
