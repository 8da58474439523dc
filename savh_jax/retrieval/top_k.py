"""The k smallest of many small whole numbers, for each column of a matrix.

`lax.top_k` and `lax.sort` handle one value at a time on a CPU, and would take nine tenths of a
search. The routines here use only operations on whole rows, so each column has a vector lane.
They take most of a second to compile, so a job that is not `large` gets the built-in ones.
"""

import functools
import operator
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, UInt, UInt32

from savh_jax.compilation import on_cpu
from savh_jax.linalg.basics import largest_columns

__all__ = ["smallest", "sort_columns", "take_rows", "unfused"]

_WORD = 32


def smallest(values: UInt[Array, "m q"], k: int, largest: int, large: bool) -> UInt32[Array, "k q"]:
    """Return the rows of each column's `k` smallest values, none of which exceeds `largest`.

    Ties go to the lower row, and equal values come in row order. If the job is `large`, all do:
    the `k`-th value is found by counting, and the rows below it are marked, with as many of those
    equal to it as are needed.
    """
    if not large:
        # Only float32 has a fast kernel.
        return largest_columns(-values.T.astype(jnp.float32), k).T.astype(jnp.uint32)
    values = jnp.pad(values, ((0, -len(values) % _WORD), (0, 0)), constant_values=largest)
    values = values.reshape(-1, _WORD, values.shape[1])

    def count_below(bound: Array) -> Array:
        # Whole rows are added first, as a CPU does not vectorise a `sum` of bytes.
        rows = ((row < bound).astype(values.dtype) for row in jnp.unstack(values, axis=1))
        return functools.reduce(operator.add, rows).sum(0, jnp.uint32, keepdims=True)

    def mark(compare: Callable[[Array, Array], Array], values: Array, bound: Array) -> Array:
        bits = (1 << np.arange(_WORD, dtype=np.uint32))[None, :, None]
        return jnp.where(compare(values, bound[None]), bits, 0).sum(1, dtype=jnp.uint32)

    kth = _bisect(lambda bound: count_below(bound) < k, largest, jnp.zeros_like(values[0, :1]))
    below = unfused(functools.partial(mark, operator.lt))(values, kth)
    equal = unfused(functools.partial(mark, operator.eq))(values, kth)
    last = _find_ones(equal, k - 1 - lax.population_count(below).sum(0, jnp.uint32, keepdims=True))
    starts = _WORD * jnp.arange(len(values), dtype=jnp.uint32)[:, None]
    up_to_last = ~np.uint32(0) >> (_WORD - 1 - jnp.minimum(last - starts, _WORD - 1))
    taken = below | jnp.where(starts <= last, equal & up_to_last, 0)
    return _find_ones(taken, jnp.arange(k, dtype=jnp.uint32)[:, None])


def _find_ones(words: UInt32[Array, "m q"], wanted: UInt32[Array, "k #q"]) -> UInt32[Array, "k q"]:
    """Return where the `wanted`-th ones are, reading each column as one string of bits."""
    counts = lax.population_count(words)
    before = counts.cumsum(0, dtype=jnp.uint32) - counts
    zeros = jnp.zeros_like(words, shape=(len(wanted), words.shape[1]))
    row = _bisect(lambda row: take_rows(before, row) <= wanted, len(words) - 1, zeros)
    row = jnp.minimum(row, len(words) - 1)
    word, skip = take_rows(words, row), wanted - take_rows(before, row)
    bit = _bisect(lambda bit: lax.population_count(word & ((1 << bit) - 1)) <= skip, 31, zeros)
    return row * _WORD + bit


def _bisect(holds: Callable[[Array], Array], largest: int, zeros: Array) -> Array:
    """Return the last number for which `holds` is true, among those as long as `largest`."""

    def try_bit(found: Array, bit: Array) -> tuple[Array, None]:
        return jnp.where(holds(found | bit), found | bit, found), None

    return lax.scan(try_bit, zeros, _falling_bits(largest, zeros.dtype))[0]


def _falling_bits(largest: int, dtype: np.dtype) -> Array:
    return jnp.asarray(1 << np.arange(largest.bit_length(), dtype=dtype)[::-1])


def sort_columns(keys: UInt[Array, "k q"], large: bool) -> UInt[Array, "k q"]:
    """Sort each column, by a bitonic network where there are columns enough to fill the lanes."""
    if not large or keys.shape[1] < _WORD:
        return lax.sort(keys, dimension=0, is_stable=False)
    n_levels = (len(keys) - 1).bit_length()
    rows = jnp.arange(1 << n_levels)
    greatest = ~np.zeros((), keys.dtype)
    padded = jnp.pad(keys, ((0, len(rows) - len(keys)), (0, 0)), constant_values=greatest)
    # Row r meets row r ^ flip: first its mirror image in a run, then ever nearer rows.
    flips = [
        flip
        for level in range(n_levels)
        for flip in [(2 << level) - 1, *(1 << step for step in reversed(range(level)))]
    ]

    def exchange(keys: Array, flip: Array) -> tuple[Array, None]:
        others = jnp.take(keys, rows ^ flip, axis=0, mode="clip")
        is_first = (rows < rows ^ flip)[:, None]
        return jnp.where(is_first, jnp.minimum(keys, others), jnp.maximum(keys, others)), None

    return lax.scan(exchange, padded, jnp.asarray(np.array(flips, rows.dtype)))[0][: len(keys)]


def take_rows(matrix: Array, rows: UInt32[Array, "k q"]) -> Array:
    """Return `matrix[rows[i, j], j]`, reading the last row for any row beyond it."""
    return jnp.take_along_axis(matrix, rows, axis=0, mode="clip")


def unfused(function: Callable[..., Array]) -> Callable[..., Array]:
    """Make the compiler store a function's arguments and result, not merge it with its neighbours.

    Merged, these loops lose their vector instructions and run up to 40 times slower. On a CPU,
    `lax.optimization_barrier` alone is dropped before loops are merged; a branch is not. On a GPU
    the barrier is enough, and a branch would wait for the host.
    """

    def never(*arrays: Array) -> Array:
        return jnp.zeros_like(function(*arrays))

    def call(*arrays: Array) -> Array:
        if on_cpu():
            return lax.cond(lax.optimization_barrier(True), function, never, *arrays)
        return lax.optimization_barrier(function(*lax.optimization_barrier(arrays)))

    return call
