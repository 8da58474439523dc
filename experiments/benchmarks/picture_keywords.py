"""Three keyword libraries at the picture index's job: a BM25 score for every caption that matches.

    pip install tantivy
    python -m experiments.benchmarks.picture_keywords fashion_dino_rows.csv

All matches are needed, and not just the best few, because filters and codes then reorder them.
"""

import argparse
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bm25s
import numpy as np

from experiments.benchmarks.timing import print_table
from savh_jax.data.captions import read_captions
from savh_jax.pictures.features.words import split_words

Search = Callable[[list[str]], Any]


def with_bm25s(captions: list[list[str]]) -> Search:
    library = bm25s.BM25()
    library.index(captions, show_progress=False)
    return library.get_scores


def with_fts5(captions: list[list[str]]) -> Search:
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE t USING fts5(text, content='')")
    database.executemany(
        "INSERT INTO t(rowid, text) VALUES (?, ?)", enumerate(map(" ".join, captions))
    )
    query = "SELECT rowid, rank FROM t WHERE t MATCH ?"
    return lambda words: database.execute(query, [" OR ".join(words)]).fetchall()


def with_tantivy(captions: list[list[str]]) -> Search:
    import tantivy

    index = tantivy.Index(tantivy.SchemaBuilder().add_text_field("text").build())
    writer = index.writer(num_threads=1)
    for words in captions:
        writer.add_document(tantivy.Document(text=" ".join(words)))
    writer.commit()
    index.reload()
    searcher = index.searcher()
    return lambda words: searcher.search(index.parse_query(" ".join(words)), len(captions)).hits


def main() -> None:
    parser = argparse.ArgumentParser(description="Time three keyword libraries.")
    parser.add_argument("table", type=Path, help="a table of captions")
    table = read_captions(parser.parse_args().table, None, None, None)
    captions = [split_words(" ".join(row.texts)) for row in table]
    queries = [captions[row][-2:] for row in np.random.default_rng(0).choice(len(captions), 100)]
    rows = []
    for name, build in {"bm25s": with_bm25s, "FTS5": with_fts5, "tantivy": with_tantivy}.items():
        start = time.process_time()
        search = build(captions)
        built = time.process_time()
        for words in queries:
            search(words)
        each = (time.process_time() - built) / len(queries)
        rows.append({"library": name, "indexing, s": built - start, "a query, ms": 1000 * each})
    print_table(f"{len(captions):,} captions, two-word queries, CPU time", rows)


if __name__ == "__main__":
    main()
