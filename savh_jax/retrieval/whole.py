"""The place of every item in every query's ranking, found by counting and not by sorting.

A first pass counts the items at each distance. In a second, an item's place is the number of
nearer items, plus the number at its own distance that have gone by. Both work on tiles of one
shape, so neither memory nor compilation depends on the number of queries or of items.
"""

import functools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int32, UInt32

from savh_jax.progress import track
from savh_jax.retrieval.hamming import distances
from savh_jax.retrieval.index import to_words
from savh_jax.retrieval.judged import Judged
from savh_jax.retrieval.metrics import share_label
from savh_jax.retrieval.searching import WIDE_VECTORS
from savh_jax.retrieval.selection import unfused

__all__ = ["count_by_distance", "count_by_place", "sum_precision"]

_LANES, _ROWS, _RUN = 128, 4096, 16
_compile = functools.partial(jax.jit, compiler_options=WIDE_VECTORS)


def count_by_distance(judged: Judged) -> np.ndarray:
    """Return `(queries, n_bits + 1, 2)` counts of the irrelevant and of the relevant items."""

    def count(rows: slice) -> np.ndarray:
        counts = _table(np.zeros((1, 1, 2)), judged)
        for cells in _tiles(judged, rows):
            counts = _tally(counts, cells).block_until_ready()
        by_lane = np.asarray(counts).reshape(_LANES, -1, 2)
        return by_lane[: rows.stop - rows.start, : judged.database.n_bits + 1]

    return np.concatenate(list(_each_batch(count, judged, "Counting distances")), dtype=np.int64)


def sum_precision(judged: Judged, counts: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each query's sum of the precision at its hits in the top `k`, and their number."""

    def add_up(rows: slice) -> np.ndarray:
        sums = np.zeros((2, _LANES))
        for places, precision in _places(judged, counts, rows, k):
            sums[0] += precision.sum(0)
            sums[1] += (places > 0).sum(0, dtype=np.uint16)
        return sums[:, : rows.stop - rows.start]

    precision, n_hits = np.hstack(list(_each_batch(add_up, judged, "Ranking")))
    return precision, n_hits


def count_by_place(judged: Judged, counts: np.ndarray, k: int) -> np.ndarray:
    """Return how many queries have a hit at each of the first `k` places."""

    def add_up(rows: slice) -> np.ndarray:
        totals = np.zeros(k + 1, np.int64)
        for tile, _ in _places(judged, counts, rows, k):
            places = tile[:, : rows.stop - rows.start]
            np.add.at(totals, places[places > 0], 1)
        return totals[1:]

    return functools.reduce(np.add, _each_batch(add_up, judged, "Ranking"))


def _each_batch(work: Callable[[slice], Any], judged: Judged, description: str) -> Iterator[Any]:
    """Run batches of queries on threads, since the compiler gives a scatter only one core."""
    n_queries = len(judged.queries)
    batches = [slice(at, min(at + _LANES, n_queries)) for at in range(0, n_queries, _LANES)]
    n_threads = min(os.cpu_count() or 1, 8)
    with ThreadPoolExecutor(n_threads) as pool, track(description, len(batches)) as advance:
        for result in pool.map(work, batches):
            yield result
            advance(1)


def _tiles(judged: Judged, rows: slice) -> Iterator[Array]:
    queries = jax.device_put(np.ascontiguousarray(to_words(judged.queries[rows], _LANES).T))
    query_labels = jax.device_put(_fill(judged.query_labels[rows], _LANES))
    for first in range(0, len(judged.database), _ROWS):
        codes = judged.database.codes[first : first + _ROWS]
        labels = _fill(judged.database_labels[first : first + _ROWS], _ROWS)
        yield _cells(queries, query_labels, to_words(codes, _ROWS), labels, len(codes))


def _places(judged: Judged, counts: np.ndarray, rows: slice, k: int) -> Iterator[tuple]:
    passed = _table(counts[rows].cumsum(1) - counts[rows], judged)
    for cells in _tiles(judged, rows):
        passed, after_run = _pass(passed, cells)
        yield tuple(np.asarray(part).reshape(cells.shape) for part in _place(cells, after_run, k))


def _table(counts: np.ndarray, judged: Judged) -> Any:
    """Lay out counts as a flat table of cells, with one more distance for the spare rows."""
    n_distances = -(-judged.database.n_bits // 32) * 32 + 2
    table = np.zeros((_LANES, n_distances, 2), np.int32)
    table[: counts.shape[0], : counts.shape[1]] = counts
    return table.ravel()


def _fill(rows: np.ndarray, n_rows: int) -> np.ndarray:
    return rows if len(rows) == n_rows else np.pad(rows, ((0, n_rows - len(rows)), (0, 0)))


@_compile
def _cells(
    queries: Array, query_labels: Array, words: Array, labels: Array, n_rows: Array
) -> UInt32[Array, "rows lanes"]:
    """Number each pair's cell of the table by its query, its distance and its relevance."""
    beyond = 32 * len(queries) + 1
    cells = 2 * distances(queries, words) + share_label(query_labels[None], labels[:, None])
    cells = jnp.where(jnp.arange(_ROWS)[:, None] < n_rows, cells, 2 * beyond)
    return cells + 2 * (beyond + 1) * jnp.arange(_LANES, dtype=jnp.uint32)[None]


@_compile
def _tally(table: Int32[Array, " cells"], cells: UInt32[Array, "rows lanes"]) -> Array:
    return table.at[cells].add(1, mode="promise_in_bounds")


@_compile
def _pass(
    passed: Int32[Array, " cells"], cells: UInt32[Array, "rows lanes"]
) -> tuple[Array, Int32[Array, "runs run lanes 2"]]:
    """Tally a run of rows at a time, and read each row's two cells as they stand after its run."""

    def pass_run(passed: Array, run: Array) -> tuple[Array, Array]:
        passed = passed.at[run].add(1, mode="promise_in_bounds")
        return passed, passed.reshape(-1, 2).at[run >> 1].get(mode="promise_in_bounds")

    return lax.scan(pass_run, passed, cells.reshape(-1, _RUN, _LANES))


@_compile
def _place(
    cells: UInt32[Array, "rows lanes"], after_run: Int32[Array, "runs run lanes 2"], k: Array
) -> tuple[Array, Array]:
    """Return the place, from 1, and the precision of each hit in the top `k`; 0 for the rest."""
    runs = cells.reshape(-1, _RUN, _LANES)
    later = _count_later(runs).astype(jnp.int32)
    places = after_run[..., 0] + after_run[..., 1] - (later & 255)
    is_hit = (runs & 1 == 1) & (places <= k)
    precision = (after_run[..., 1] - (later >> 8)) / places
    return jnp.where(is_hit, places, 0), jnp.where(is_hit, precision, 0)


@unfused
def _count_later(runs: UInt32[Array, "runs run lanes"]) -> UInt32[Array, "runs run lanes"]:
    """Count the later rows of a run at each row's distance, plus 256 for each relevant one."""
    own, other = runs[:, :, None], runs[:, None]
    is_later = np.tri(_RUN, k=-1, dtype=bool).T[None, :, :, None]
    return jnp.where((own ^ other < 2) & is_later, 1 + (other & 1) * 256, 0).sum(2)
