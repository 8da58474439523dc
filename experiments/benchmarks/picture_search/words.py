"""Search by words, beside BM25 as it comes and with stemming."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import bm25s
import numpy as np
import pandas as pd
from Stemmer import Stemmer

import savh_jax as savh
from experiments.benchmarks.picture_search.data import Rows, Sets
from experiments.benchmarks.picture_search.pictures import type_shares

N_QUERIES = 300
Search = Callable[[str, int], list[int]]
Table = list[dict[str, Any]]


def bm25(texts: Sequence[str], stemmer: Any = None) -> Search:
    options = {"stemmer": stemmer, "show_progress": False}
    library = bm25s.BM25()
    library.index(bm25s.tokenize(list(texts), **options), show_progress=False)

    def search(text: str, k: int) -> list[int]:
        (words,) = bm25s.tokenize(text, return_ids=False, **options)
        scores = library.get_scores_from_ids(library.get_tokens_ids(words))
        rows = np.argpartition(-scores, k)[:k]
        return [row for row in rows[np.argsort(-scores[rows])] if scores[row] > 0]

    return search


def rivals(index: savh.PictureIndex, texts: Sequence[str]) -> dict[str, Search]:
    return {
        "the index": lambda text, k: [match.row for match in index.search(text=text, k=k)],
        "BM25": bm25(texts),
        "BM25, stemmed": bm25(texts, Stemmer("english")),
    }


def first_results(
    name: str, searches: dict[str, Search], texts: Sequence[str], n_added: int, rng: Any
) -> Table:
    """Any row with the word or the caption is right."""
    with_word, with_caption = defaultdict(set), defaultdict(set)
    for row, text in enumerate(texts):
        for word in re.findall(r"\b[a-z]{3,}\b", text.lower()):
            with_word[word].add(row)
        for caption in text.splitlines():
            with_caption[caption].add(row)

    def captions(among: Sequence[str]) -> dict[str, set[int]]:
        return {line: with_caption[line] for text in among for line in text.splitlines()}

    def slip(word: str) -> str:
        at = rng.integers(1, len(word) - 1)
        return word[:at] + rng.choice(["", word[at] * 2, "x"]) + word[at + 1 :]

    common = {w: rows for w, rows in with_word.items() if len(rows) > 3 and len(w) > 4}
    kinds = {
        "a word of 1 to 3 pictures": {w: rows for w, rows in with_word.items() if len(rows) <= 3},
        "a picture's own caption": captions(texts[:-n_added]),
        "an added picture's caption": captions(texts[-n_added:]),
        "a word with a typo": {s: r for w, r in common.items() if (s := slip(w)) not in with_word},
    }
    table = []
    for kind, right in kinds.items():
        queries = rng.permutation(list(right))[:N_QUERIES].tolist()
        shares = {
            rival: 100 * np.mean([not right[q].isdisjoint(search(q, 1)) for q in queries])
            for rival, search in searches.items()
        }
        table.append({"collection": name, "query": kind, "queries": len(queries), **shares})
    return table


def attributes(name: str, searches: dict[str, Search], rows: pd.DataFrame, rng: Any) -> Table:
    """Queries such as "Black Dresses", for pairs that at least 5 products have."""
    table: Table = [{"collection": name, "search": rival} for rival in searches]
    types, is_hidden = rows["type"].to_numpy(), rows["text"].to_numpy() == ""
    for column in ("colour", "brand"):
        values = rows[column].to_numpy()
        pairs = [p for p, n in Counter(zip(values, types, strict=True)).items() if n >= 5 and p[0]]
        pairs = rng.permutation(pairs)[:N_QUERIES].tolist()
        for line, search in zip(table, searches.values(), strict=True):
            found = [(search(f"{value} {kind}", 10), value, kind) for value, kind in pairs]
            line[column] = 10 * np.mean([sum(values[top] == value) for top, value, _ in found])
            line[f"type, with {column}"] = 10 * np.mean([sum(types[t] == k) for t, _, k in found])
    # Of a type's pictures with no caption: the share among as many results as the type has.
    sizes = {kind: size for kind, size in Counter(types).items() if size >= 20}
    for line, search in zip(table, searches.values(), strict=True):
        wanted = {kind: is_hidden & (types == kind) for kind in sizes if is_hidden.any()}
        shares = [own[search(kind, sizes[kind])].sum() / own.sum() for kind, own in wanted.items()]
        line["hidden pictures found"] = 100 * np.mean(shares) if shares else "-"
    return table


def with_half_hidden(rows: Rows) -> Rows:
    text = rows.table["text"].where(rows.table.index % 2 == 0, "")
    return rows._replace(table=rows.table.assign(text=text))


def score(sets: Sets, rng: Any) -> tuple[Table, Table, Table]:
    first, shares, types = Table(), Table(), Table()
    for name, rows, n_added in (
        ("40,246 products", sets.products, 500),
        ("Flickr", sets.flickr, 100),
    ):
        old, new = rows.part(slice(-n_added)), rows.part(slice(-n_added, None))
        index, texts = sets.index(old), rows.table["text"].tolist()
        if "type" in rows.table:  # while the last rows are still strangers to the index
            types.append(type_shares(index, old, new))
        index.add_features(new.features, table=new.table, text_column="text")
        searches = rivals(index, texts)
        first += first_results(name, searches, texts, n_added, rng)
        if "type" in rows.table:
            shares += attributes(name, searches, rows.table, rng)
    shop = sets.shop.part(slice(2000))
    for name, rows in {
        "40,246, half hidden": with_half_hidden(sets.products),
        "2,000 products": shop,
        "2,000, half hidden": with_half_hidden(shop),
    }.items():
        searches = rivals(sets.index(rows), rows.table["text"].tolist())
        shares += attributes(name, searches, rows.table, rng)
    return first, shares, types
