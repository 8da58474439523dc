"""Query pictures and texts to codes, and found rows to matches."""

import difflib
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import UInt8

from savh_jax.methods.encoding import encode
from savh_jax.pictures.contents import Contents
from savh_jax.pictures.features.extraction import query_features
from savh_jax.pictures.features.words import split_words
from savh_jax.pictures.ties import missing_words, sketch_distances
from savh_jax.retrieval.index import build_index
from savh_jax.retrieval.searching import search

__all__ = ["Match", "encode_pictures", "encode_text", "matches", "search_picture", "search_text"]

_WORDS_NAMED = 5
_TIES_COMPARED = 256  # beyond the last result; in a larger tie, the lower rows win


class Match(NamedTuple):
    """A picture that was found.

    Attributes:
        name: its path from the folder that it was indexed from.
        path: its file.
        text: its caption, or `""`.
        distance: how many bits of its code differ from the query's.
        row: its row among the index's codes.
    """

    name: str
    path: Path
    text: str
    distance: int
    row: int


def matches(contents: Contents, distances: np.ndarray, rows: np.ndarray) -> list[Match]:
    """Look up the pictures in some rows."""
    entries = (contents.entries[row] for row in rows)
    return [
        Match(entry.name, contents.path_of(entry), entry.text, int(distance), int(row))
        for entry, distance, row in zip(entries, distances, rows, strict=True)
    ]


def search_picture(contents: Contents, picture: Any, k: int) -> list[Match]:
    features = query_features(contents.extractor, [picture])
    code = encode(contents.model, features)
    return _nearest(
        contents, code, k, lambda rows: sketch_distances(contents.sketches[rows], features)
    )


def search_text(contents: Contents, text: str, k: int) -> list[Match]:
    def lacking(rows: np.ndarray) -> list[int]:
        return missing_words((contents.entries[row].text for row in rows), text)

    return _nearest(contents, encode_text(contents, text), k, lacking)


def _nearest(
    contents: Contents, code: np.ndarray, k: int, tie_order: Callable[[np.ndarray], Any]
) -> list[Match]:
    n_wanted = min(k + _TIES_COMPARED, len(contents.codes))
    index = build_index(contents.codes, n_bits=contents.model.n_bits)
    (distances,), (rows,) = search(index, code, n_wanted)
    end = np.searchsorted(distances, distances[k - 1], "right")
    order = np.lexsort((tie_order(rows[:end]), distances[:end]))[:k]
    return matches(contents, distances[order], rows[order])


def encode_pictures(contents: Contents, pictures: Sequence[Any]) -> UInt8[np.ndarray, "n bytes"]:
    if not isinstance(pictures, list | tuple) or not pictures:
        raise ValueError("pictures must be a list of one or more pictures")
    return encode(contents.model, query_features(contents.extractor, pictures))


def encode_text(contents: Contents, text: str) -> UInt8[np.ndarray, "1 bytes"]:
    """The code of a text. With no known word it would be arbitrary, so that is an error."""
    if not isinstance(text, str):
        raise ValueError(f"a text query must be a string, but it is {type(text).__name__}")
    vocabulary, model = contents.vocabulary, contents.model
    if vocabulary is None or not model.params.use_text:
        raise ValueError(
            "this index was fitted without text, so it can be searched only by picture; "
            "add captions, and refit"
        )
    if "text" not in model.encoders:
        raise ValueError(
            f"the method {model.method!r} has no hash function for text; refit with one that "
            "'savh methods' says encodes text"
        )
    words = list(dict.fromkeys(split_words(text)))
    unknown = [word for word in words if word not in vocabulary.columns]
    if len(unknown) == len(words):
        hint = _hint(contents, unknown[:_WORDS_NAMED], vocabulary.words)
        raise ValueError(f"the index knows no word of {text[:200]!r}{hint}")
    if unknown:
        named = ", ".join(unknown[:_WORDS_NAMED]) + (", ..." if unknown[_WORDS_NAMED:] else "")
        warnings.warn(f"ignored words that the index does not know: {named}", stacklevel=3)
    return encode(model, vocabulary.vector(text), modality="text")


def _hint(contents: Contents, unknown: list[str], known: Sequence[str]) -> str:
    for entry in contents.entries if unknown else ():
        has_a_chance = any(word in entry.text.casefold() for word in unknown)
        if has_a_chance and not set(unknown).isdisjoint(split_words(entry.text)):
            if entry.is_new:
                return "; text that came after the last fit has it, so refit the index"
            return "; it was too rare, so refit with a higher max_words or a lower min_count"
    near = [match for word in unknown for match in difflib.get_close_matches(word, known, 1, 0.75)]
    return f"; did you mean {' '.join(near)!r}?" if near else ""
