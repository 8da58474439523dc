"""Top-k and radius search of an index."""

from typing import Any, NamedTuple

import jax
import numpy as np

from savh_jax.retrieval.hamming import nearest
from savh_jax.retrieval.index import Index

__all__ = ["Neighbors", "search", "search_radius"]


class Neighbors(NamedTuple):
    distances: np.ndarray
    ids: np.ndarray


def search(index: Index, query_codes: Any, k: int = 100) -> Neighbors:
    """Find each query's `k` nearest codes."""
    found = jax.jit(nearest, static_argnums=2)(query_codes, index.codes, k)
    return Neighbors(*map(np.asarray, found))


def search_radius(index: Index, query_codes: Any, radius: int = 2) -> list[Neighbors]:
    """Find, for each query, every code within `radius`."""
    found = zip(*search(index, query_codes, len(index)), strict=True)
    return [Neighbors(d[d <= radius], ids[d <= radius]) for d, ids in found]
