"""Each query's hits in ranked order, and its counts by distance, a few queries at a time.

A shallow cut-off uses search. A deep one ranks every item in NumPy, on threads: on a CPU its
vector sort is several times faster than XLA's sort, or than counting with XLA's scatter.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from savh_jax.progress import track
from savh_jax.retrieval.hamming import all_distances
from savh_jax.retrieval.index import to_words
from savh_jax.retrieval.labelled import LabelledCodes
from savh_jax.retrieval.metrics import share_label
from savh_jax.retrieval.searching import search_batches

__all__ = ["count_by_distance", "map_ranked_hits"]

T = TypeVar("T")

_PAIRS_PER_BATCH = 1 << 17
_BATCHES_PER_TASK = 8
_MOST_THREADS = 8


def count_by_distance(labelled: LabelledCodes) -> np.ndarray:
    """Return `(queries, n_bits + 1, 2)` counts of the irrelevant and of the relevant items."""
    n_cells = 2 * (labelled.database.n_bits + 1)

    def count(distances: np.ndarray, is_relevant: np.ndarray) -> list[np.ndarray]:
        return [np.bincount(cells, minlength=n_cells) for cells in 2 * distances + is_relevant]

    batches = list(_map_batches(count, labelled, "Counting distances"))
    return np.concatenate(batches).reshape(len(labelled.queries), -1, 2)


def map_ranked_hits(
    function: Callable[[np.ndarray], T], labelled: LabelledCodes, k: int
) -> Iterator[T]:
    """Apply `function` to each batch of queries' boolean hits in the top `k`, in ranked order."""
    if k > min(max(512, len(labelled.database) // 256), 1 << 20):
        yield from _map_sorted_hits(function, labelled, min(k, len(labelled.database)))
        return
    for rows, found in search_batches(labelled.database, labelled.queries, k):
        labels = labelled.query_labels[rows, None], labelled.database_labels[found.ids]
        yield function(share_label(*labels))


def _map_sorted_hits(
    function: Callable[[np.ndarray], T], labelled: LabelledCodes, k: int
) -> Iterator[T]:
    n_rows = len(labelled.database)
    # One key holds the distance, then the row, which breaks ties, and last the relevance.
    dtype = np.min_scalar_type(max(2 * n_rows * (labelled.database.n_bits + 1), 1 << 16))
    rows = np.arange(0, 2 * n_rows, 2, dtype=dtype)

    def rank(distances: np.ndarray, is_relevant: np.ndarray) -> T:
        keys = np.multiply(distances, 2 * n_rows, dtype=dtype)
        keys += rows
        keys += is_relevant
        if k < n_rows // 2:
            keys.partition(k)
            keys = keys[:, :k]
        keys.sort()
        return function((keys[:, :k].astype(np.uint8) & 1).view(bool))

    return _map_batches(rank, labelled, "Ranking")


def _map_batches(
    work: Callable[[np.ndarray, np.ndarray], T], labelled: LabelledCodes, description: str
) -> Iterator[T]:
    """Call `work` with the `(queries, items)` distances and relevance of each batch of queries."""
    n_queries, n_rows = len(labelled.queries), len(labelled.database)
    queries, planes = _as_planes(labelled.queries), _as_planes(labelled.database.codes)
    size = max(1, _PAIRS_PER_BATCH // (n_rows * labelled.query_labels.shape[1]))

    def run_batch(first: int) -> T:
        rows = slice(first, min(first + size, n_queries))
        distances = all_distances(planes, queries[:, rows].T)
        labels = labelled.query_labels[rows, None], labelled.database_labels[None]
        return work(distances, share_label(*labels))

    firsts = range(0, n_queries, size)
    tasks = [firsts[at : at + _BATCHES_PER_TASK] for at in range(0, len(firsts), _BATCHES_PER_TASK)]
    n_threads = min(os.cpu_count() or 1, _MOST_THREADS)
    with ThreadPoolExecutor(n_threads) as pool, track(description, len(firsts)) as advance:
        for results in pool.map(lambda task: [run_batch(first) for first in task], tasks):
            yield from results
            advance(len(results))


def _as_planes(codes: np.ndarray) -> np.ndarray:
    """Return the codes' words, a row a word, as wide as their length allows."""
    words = to_words(codes, len(codes))
    return np.ascontiguousarray((words if words.shape[1] % 2 else words.view(np.uint64)).T)
