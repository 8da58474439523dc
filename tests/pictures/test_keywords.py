import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from savh_jax.pictures.keywords import index_keywords

CAPTIONS = [
    "Black dress",
    "two black dresses, and a scarf",
    "",
    "Café in Zürich\nA woman runs",
    "iPhone 7 case",
    "iPhone 8 case",
    "北京的冬天",
    "南京在东北以南",
    "红色的鞋",
    "part AB1234, photograph",
    "T-shirt",
    "tshirt",
]
KEYWORDS = index_keywords(CAPTIONS)


def best(text):
    """The rows that match at all, those with most of the words first."""
    hits = KEYWORDS.search(text)
    if hits is None:
        return []
    return [row for row in np.argsort(-hits.coverage, kind="stable") if hits.coverage[row]]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("dress", [0, 1]),
        ("DRESSES", [1, 0]),
        ("scarves", [1]),
        ("women running", [3]),
        ("cafe zurich", [3]),
        ("iphone 8", [5, 4]),
        ("tshirts", [10, 11]),
        ("t-shirt", [10, 11]),
        ("ab-1234", [9]),
        ("blakc", [0, 1]),
        ("scraf", [1]),
        ("fotograph", [9]),
        ("zebra dress", [0, 1]),
        ("北京", [6, 7]),
        ("鞋", [8]),
        ("红鞋", [8]),
        ("北海", []),
        ("AB1235", []),
        ("cat", []),
        ("a zebra", []),
        ("", []),
        ('") OR *', []),
    ],
)
def test_what_a_query_matches(text, rows):
    assert best(text) == rows


def test_spellings_name_only_the_words_that_no_caption_has():
    assert KEYWORDS.spellings("blakc dresses zebra") == {"blakc": "black", "zebra": None}


def test_any_one_caption_of_a_picture_or_all_of_them_is_whole():
    for text in ("a woman runs!", "Café in Zürich", CAPTIONS[3]):
        assert np.flatnonzero(KEYWORDS.search(text).is_whole).tolist() == [3]
    assert not KEYWORDS.search("dress black").is_whole.any()


WORDS = st.lists(st.sampled_from(["ox", "elk", "yak", "gnu", "emu"]), max_size=6)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(WORDS, min_size=1, max_size=8), WORDS)
def test_scores_follow_the_bm25_formula(documents, query):
    hits = index_keywords([" ".join(words) for words in documents]).search(" ".join(query))
    captioned = [words for words in documents if words]
    counts = {word: sum(word in words for words in captioned) for word in query}
    idf = {w: math.log(1 + (len(captioned) - n + 0.5) / (n + 0.5)) for w, n in counts.items() if n}
    if not idf:
        assert hits is None
        return
    mean = np.mean([len(words) for words in captioned])
    bm25 = [
        sum(idf[w] * d.count(w) / (d.count(w) + 1.5 * (0.25 + 0.75 * len(d) / mean)) for w in idf)
        for d in documents
    ]
    coverage = [sum(idf[w] for w in idf if w in d) / sum(idf.values()) for d in documents]
    np.testing.assert_allclose(hits.bm25, np.divide(bm25, max(bm25)), atol=1e-4)
    np.testing.assert_allclose(hits.coverage, coverage, atol=1e-6)
