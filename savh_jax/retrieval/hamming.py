"""Exact Hamming search, as pure functions.

One pass over the database keeps only the least distance in each block of rows. The `k` nearest
codes must lie in the `k` blocks with the least minima, so only those blocks are scored in full.
Queries run along the last axis throughout, which gives each of them a vector lane.
"""

import functools
import math
import operator
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Int32, UInt, UInt8, UInt16, UInt32

from savh_jax.compilation import on_cpu
from savh_jax.retrieval import lookup, top_k
from savh_jax.retrieval.top_k import unfused

__all__ = [
    "MAX_K",
    "MISSING",
    "all_distances",
    "as_words",
    "batch_size",
    "distance",
    "is_large",
    "mark_within",
    "nearest",
    "nearest_in_batch",
    "rank",
]

MISSING = 2**31 - 1
"""The distance of a result that does not exist, as in Faiss. Its id is -1."""

MAX_K = 4_000_000
"""The most results for one query: a distance and a place must fit one 32-bit sort key."""

_RUN = 16  # rows in the innermost loop: the CPU compiler unrolls this many, and no more
_CPU_BATCH, _ACCELERATOR_BATCH = (64, 1 << 27), (2048, 1 << 30)  # the most queries and bytes


def nearest(
    query_codes: UInt8[ArrayLike, "q bytes"], database_codes: UInt8[ArrayLike, "n bytes"], k: int
) -> tuple[Int32[Array, "q k"], Int32[Array, "q k"]]:
    """Return the distances and rows of each query's `k` nearest codes, nearest first.

    The search is exact, and ties go to the lower row. Places beyond the size of the database get
    the distance `MISSING` and the id -1. Queries go in batches, so that working memory does not
    grow with their number. `k` is static.
    """
    widths = np.shape(query_codes)[1], np.shape(database_codes)[1]
    if widths[0] != widths[1]:
        raise ValueError(f"the queries have {widths[0]} bytes, but the database has {widths[1]}")
    queries, database = as_words(query_codes), as_words(database_codes)
    (n_queries, n_words), n_rows = queries.shape, len(database)
    if not (n_queries and n_rows):
        return jnp.full((n_queries, k), MISSING, "int32"), jnp.full((n_queries, k), -1, "int32")
    size = min(batch_size(n_rows, k), n_queries)
    large = is_large(n_queries, n_rows, k)
    batches = jnp.pad(queries, ((0, -n_queries % size), (0, 0))).reshape(-1, size, n_words)
    found, ids = lax.map(lambda one: nearest_in_batch(one, database, n_rows, k, large), batches.mT)
    return found.reshape(-1, k)[:n_queries], ids.reshape(-1, k)[:n_queries]


def nearest_in_batch(
    queries: UInt32[Array, "words q"],
    database: UInt32[Array, "capacity words"],
    n_rows: int | Int32[Array, ""],
    k: int,
    large: bool,
    by_table: bool = False,
) -> tuple[Int32[Array, "q k"], Int32[Array, "q k"]]:
    """Do the work of `nearest` for one batch, on the first `n_rows` rows of `database`.

    `n_rows` may be traced, so that a database can grow without compiling again; the rows after it
    must repeat the last real one. `large` is the verdict of `is_large` on the whole job.
    `by_table` scans by `lookup`. `nearest` never does, so that its trace, by which a checkpoint
    knows a sweep, is the same on every processor.
    """
    capacity, n_words = database.shape
    beyond = 32 * n_words + 1
    n_rows = jnp.asarray(n_rows, jnp.uint32)
    n_found, block = min(k, capacity), _block_size(capacity, k)
    if block == 1:
        rows = jnp.arange(capacity, dtype=jnp.uint32)[:, None]
        scored = _narrow(all_distances(queries, database), n_words)
    else:
        blocks = jnp.pad(database, ((0, -capacity % block), (0, 0)), mode="edge")
        blocks = blocks.reshape(-1, block, n_words)
        runs = blocks.reshape(-1, _RUN, n_words)
        if by_table:
            minima = lookup.run_minima(queries, runs, np.min_scalar_type(beyond))
        else:
            minima = _run_minima(queries, runs)
        minima = minima.reshape(len(blocks), block // _RUN, -1).min(1)
        starts = block * jnp.arange(len(blocks), dtype=jnp.uint32)[:, None]
        minima = jnp.where(starts < n_rows, minima, beyond)
        best = top_k.smallest(minima, k, beyond, large)
        best = best if large else top_k.sort_columns(best, large)
        scored = _score_blocks(queries.T, blocks, best).mT.reshape(k * block, -1)
        rows = block * best[:, None] + jnp.arange(block, dtype=jnp.uint32)[None, :, None]
        rows = rows.reshape(scored.shape)
    found, ids = rank(jnp.where(rows < n_rows, scored, beyond), n_found, beyond, large)
    if block > 1:
        ids = block * top_k.take_rows(best, ids // block) + ids % block
    spare = ((0, 0), (0, k - n_found))
    exists = jnp.pad(beyond > found.T, spare)
    return (
        jnp.where(exists, jnp.pad(found.T, spare).astype(jnp.int32), MISSING),
        jnp.where(exists, jnp.pad(ids.T, spare).astype(jnp.int32), -1),
    )


def rank(
    values: UInt[Array, "m q"], k: int, largest: int, large: bool
) -> tuple[UInt32[Array, "k q"], UInt32[Array, "k q"]]:
    """Return each column's `k` smallest values in order, and their rows; ties to the lower row."""
    if k > MAX_K:
        raise ValueError(f"a search returns at most {MAX_K:,} results a query, but k is {k:,}")
    rows = top_k.smallest(values, k, largest, large)
    places = jnp.arange(k, dtype=jnp.uint32)[:, None]
    keys = top_k.take_rows(values, rows).astype(jnp.uint32) * k + places
    narrow = np.min_scalar_type((largest + 1) * k) if large else jnp.uint32
    keys = top_k.sort_columns(keys.astype(narrow), large).astype(jnp.uint32)
    return keys // k, top_k.take_rows(rows, keys % k)


def mark_within(
    queries: UInt32[Array, "words q"], database: UInt32[Array, "n words"], radius: ArrayLike
) -> UInt16[Array, "n/16 q"]:
    """Mark the codes within `radius` of each query: row `i` is bit `i % 16` of row `i // 16`."""
    is_within = all_distances(queries, database.reshape(-1, _RUN, database.shape[1])) <= radius
    bits = (1 << np.arange(_RUN, dtype=np.uint32))[None, :, None]
    return jnp.where(is_within, bits, 0).sum(1, dtype=jnp.uint32).astype(jnp.uint16)


def distance(first: Any, second: Any) -> Any:
    """Return the Hamming distance of packed codes, whose bytes or words run along the last axis.

    The other axes broadcast. NumPy arrays give a NumPy array.
    """
    differing = first ^ second
    if isinstance(differing, np.ndarray):
        return np.bitwise_count(differing).sum(-1, dtype=np.uint16)
    return lax.population_count(differing).sum(-1, dtype=jnp.uint32)


def all_distances(first: UInt[Any, "words m"], second: UInt[Any, "*n words"]) -> UInt[Any, "*n m"]:
    """Return the distance of every pair, a word at a time, so that `first` fills the lanes."""
    columns = first.reshape(len(first), *(1,) * (second.ndim - 1), -1, 1)
    parts = (distance(second[..., i, None, None], word) for i, word in enumerate(columns))
    return functools.reduce(operator.add, parts)


def as_words(codes: UInt8[ArrayLike, "n bytes"]) -> UInt32[Array, "n words"]:
    """Regroup packed codes as 32-bit words, filled out with zeros."""
    codes = jnp.asarray(codes)
    if codes.dtype != jnp.uint8:
        raise ValueError(f"codes must be packed as uint8, but their dtype is {codes.dtype}")
    n_words = -(-codes.shape[1] // 4)
    codes = jnp.pad(codes, ((0, 0), (0, -codes.shape[1] % 4)))
    return lax.bitcast_convert_type(codes.reshape(len(codes), n_words, 4), jnp.uint32)


def is_large(n_queries: int, n_rows: int, k: int) -> bool:
    """Say whether a job repays the extra compilation of the faster ways to scan and select."""
    return n_queries * n_rows * k > 1 << 30


def batch_size(n_rows: int, k: int) -> int:
    """Return how many queries to search at once: a power of two that bounds working memory."""
    block = _block_size(n_rows, k)
    scored = 6 * (k * block if block > 1 else n_rows)
    n_lanes, n_bytes = _CPU_BATCH if on_cpu() else _ACCELERATOR_BATCH
    fitting = n_bytes // (n_rows // _RUN + scored + 32 * k)
    return min(n_lanes, 1 << max(fitting.bit_length() - 1, 0))


def _block_size(n_rows: int, k: int) -> int:
    """Balance the number of blocks against the number of rows in the `k` best of them."""
    if n_rows <= max(2 * _RUN * k, 4096):
        return 1
    return min(max(1 << round(math.log2(n_rows / (2 * k)) / 2), _RUN), 32 * _RUN)


@unfused
def _run_minima(
    queries: UInt32[Array, "words q"], runs: UInt32[Array, "runs run words"]
) -> UInt[Array, "runs q"]:
    # A lone query cannot fill the lanes, so the words of the database do.
    if queries.shape[1] == 1:
        return _narrow(distance(runs, queries.T[None]).min(1, keepdims=True), len(queries))
    return _narrow(all_distances(queries, runs).min(1), len(queries))


@unfused
def _score_blocks(
    queries: UInt32[Array, "q words"],
    blocks: UInt32[Array, "blocks block words"],
    best: UInt32[Array, "k q"],
) -> UInt[Array, "k q block"]:
    codes = jnp.take(blocks, best, axis=0, mode="clip")
    return _narrow(distance(codes, queries[None, :, None]), queries.shape[1])


def _narrow(values: Array, n_words: int) -> Array:
    """Store distances in the narrowest type that also holds one beyond the greatest."""
    return values.astype(np.min_scalar_type(32 * n_words + 1))
