"""Hamming distances from look-up tables, for processors that cannot count bits in a vector.

AVX2 takes a dozen instructions to count the bits of one vector. A table holds, for each value of
one byte of a code, that byte's distance from every query, so one addition does the same work.
"""

import functools
import operator
from collections.abc import Iterable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, UInt, UInt8, UInt32
from numpy._core._multiarray_umath import __cpu_features__

from savh_jax.linalg.rows import map_row_blocks
from savh_jax.retrieval.top_k import unfused

__all__ = ["is_faster", "run_minima"]

_VECTOR = 32  # the queries in one vector, at a byte each
_GROUP = 8  # tables in use at once: at 64 queries they take 128 kB, and stay in the L2 cache
_IN_A_BYTE = 255 // (8 * _GROUP)  # the groups whose distances can be added without widening
# A block of rows is an eighth of them all, within these limits. A small one stays in the cache,
# and a large one repays the loading of its tables, and being shared among cores.
_LEAST_ROWS, _MOST_ROWS = 2048, 65536


def is_faster(n_queries: int, device: Any) -> bool:
    """Say whether tables beat counting bits, on this device and for a batch of this size."""
    only_avx2 = __cpu_features__.get("AVX2") and not __cpu_features__.get("AVX512F")
    return device.platform == "cpu" and bool(only_avx2) and n_queries >= _VECTOR


def run_minima(
    queries: UInt32[Array, "words q"], runs: UInt32[Array, "runs run words"], dtype: np.dtype
) -> UInt[Array, "runs q"]:
    """Return each query's least distance in each run of rows, as `dtype`."""
    run = runs.shape[1]
    query_bytes = jnp.stack([_byte(queries.T, place) for place in range(4 * len(queries))])
    values = jnp.arange(256, dtype=jnp.uint8)[None, :, None]
    tables = lax.population_count(query_bytes.astype(jnp.uint8)[:, None] ^ values)
    groups = {first: tables[first : first + _GROUP] for first in range(0, len(tables), _GROUP)}

    def of_block(runs: Array) -> Array:
        parts = [
            unfused(functools.partial(_look_up, first=first))(group, runs)
            for first, group in groups.items()
        ]
        sets = [parts[first : first + _IN_A_BYTE] for first in range(0, len(parts), _IN_A_BYTE)]

        def distances(row: int) -> Array:
            return _add(_add(part[:, row] for part in some).astype(dtype) for some in sets)

        # A row of each run at a time, as a CPU does not vectorise a `min` of bytes.
        return functools.reduce(jnp.minimum, map(distances, range(run)))

    n_rows = min(max(len(runs) * run // 8, _LEAST_ROWS), _MOST_ROWS)
    return map_row_blocks(of_block, runs, n_rows // run)


def _look_up(
    tables: UInt8[Array, "group 256 q"], codes: UInt32[Array, "*n words"], first: int
) -> UInt8[Array, "*n q"]:
    """The distances over as many bytes, from the `first`, as there are tables."""
    return _add(
        table.at[_byte(codes, place)].get(mode="promise_in_bounds")
        for place, table in enumerate(tables, first)
    )


def _byte(codes: UInt32[Array, "*n words"], place: int) -> UInt32[Array, "*n"]:
    return codes[..., place // 4] >> 8 * (place % 4) & 255


def _add(arrays: Iterable[Array]) -> Array:
    return functools.reduce(operator.add, arrays)
