"""Time and memory. Each job has a new process, so that its peak is its own."""

import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import savh_jax as savh
from experiments.benchmarks.picture_search.data import Rows, Sets
from experiments.benchmarks.picture_search.words import bm25
from experiments.benchmarks.timing import peak_gigabytes
from savh_jax.pictures.neighbors import unit

COLOURS, KINDS = ("black", "blue", "red", "white", "green"), ("dress", "shoes", "watch", "shirt")
QUERIES = [f"{colour} {kind}" for colour in COLOURS for kind in KINDS]
_TIME_QUERIES = """
import sys, time, savh_jax
index, queries = savh_jax.open_index(sys.argv[1]), sys.argv[2:]
def milliseconds(queries, k):
    start = time.process_time()
    for text in queries:
        index.search(text=text, k=k)
    return 1000 * (time.process_time() - start) / len(queries)
milliseconds(queries, 12)
print(milliseconds(10 * queries, 12), milliseconds(queries[:1], 50))
"""


def beside_earlier(checkout: Path, index: Path) -> list[dict[str, Any]]:
    rows = []
    for name, folder in {"earlier": checkout, "now": Path(savh.__file__).parents[1]}.items():
        command = [sys.executable, "-c", _TIME_QUERIES, str(index.resolve()), *QUERIES]
        own = os.environ | {"PYTHONPATH": str(folder.resolve())}
        warm, new_k = map(float, subprocess.check_output(command, cwd=folder, env=own).split())
        rows.append({"release": name, "a query, ms": warm, "one with a new k, ms": new_k})
    return rows


def at_size(sets: Sets, n_rows: int) -> dict[str, Any]:
    figures: dict[str, Any] = {"rows": n_rows}
    for job in (_build, _search, _search_plainly, _change):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            figures |= process.submit(job, Sets(sets.data, sets.work), n_rows).result()
    return figures


def _repeated(sets: Sets, n_rows: int) -> Rows:
    """The products over and over, with new ids and a little noise."""
    rows = np.arange(n_rows) % len(sets.products.table)
    features = np.random.default_rng(0).standard_normal((n_rows, 384), np.float32)
    features *= 0.1 * sets.products.features.std()
    for first in range(0, n_rows, 10_000):
        features[first : first + 10_000] += sets.products.features[rows[first : first + 10_000]]
    return Rows(sets.products.table.iloc[rows].assign(id=range(n_rows)), features)


def _cpu_seconds(work: Callable[[], Any]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def _milliseconds(search: Callable[[Any], Any], queries: Sequence[Any]) -> float:
    search(queries[0])
    return 1000 * _cpu_seconds(lambda: list(map(search, queries))) / len(queries)


def _build(sets: Sets, n_rows: int) -> dict[str, float]:
    """The fit sees 2,000 rows, since its cost is the method's and not the index's."""
    rows = _repeated(sets, n_rows)
    seconds = _cpu_seconds(lambda: sets.index(rows, n_train=2000))
    size = sum(file.stat().st_size for file in (sets.work / "index").rglob("*"))
    return {"indexing, s": seconds, "indexing, GB": peak_gigabytes(), "on disk, GB": size / 1e9}


def _search(sets: Sets, _: int) -> dict[str, float]:
    start = time.process_time()
    index = savh.open_index(sets.work / "index")
    opened = time.process_time() - start
    vectors, where = np.random.default_rng(0).normal(size=(20, 384)), {"gender": "Women"}
    return {
        "opening, s": opened,
        "words, ms": _milliseconds(lambda text: index.search(text=text), QUERIES),
        "filtered, ms": _milliseconds(lambda text: index.search(text=text, where=where), QUERIES),
        "a vector, ms": _milliseconds(lambda one: index.search(features=one), list(vectors)),
        "searching, GB": peak_gigabytes(),
    }


def _search_plainly(sets: Sets, n_rows: int) -> dict[str, float]:
    rows = _repeated(sets, n_rows)
    search, units = bm25(rows.table["text"]), unit(rows.features)
    return {
        "BM25, ms": _milliseconds(lambda text: search(text, 12), QUERIES),
        "cosine, ms": _milliseconds(lambda q: np.argpartition(units @ -q, 12), list(units[:20])),
    }


def _change(sets: Sets, _: int) -> dict[str, float]:
    index = savh.open_index(sets.work / "index")
    return {"a change, s": _cpu_seconds(lambda: index.remove(0)), "a change, GB": peak_gigabytes()}
