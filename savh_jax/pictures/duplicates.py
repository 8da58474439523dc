"""Groups of pictures that are nearly the same."""

import numpy as np
from jaxtyping import Float, UInt8

from savh_jax.progress import track
from savh_jax.retrieval.index import build_index
from savh_jax.retrieval.searching import search_radius

__all__ = ["find_duplicates"]

_QUERIES_PER_BLOCK = 1024


def find_duplicates(
    codes: UInt8[np.ndarray, "n bytes"],
    features: Float[np.ndarray, "n d"],
    radius: int,
    min_similarity: float,
) -> list[np.ndarray]:
    """Return groups of rows, each its first row and the rows that are near to that one.

    Near means within `radius` bits, and at a cosine of at least `min_similarity`: the codes are
    learned so that pictures of one subject agree, and cannot tell those from copies. A row joins
    the first group that it can, so groups never grow into chains of ever less alike pictures.
    """
    index = build_index(codes, n_bits=8 * codes.shape[1])
    lengths = np.linalg.norm(features, axis=1)
    free = np.ones(len(codes), bool)
    groups = []
    with track("Finding duplicates", len(codes)) as advance:
        for first in range(0, len(codes), _QUERIES_PER_BLOCK):
            block = first + np.flatnonzero(free[first : first + _QUERIES_PER_BLOCK])
            found = search_radius(index, codes[block], radius) if len(block) else []
            for row, (_, near) in zip(block, found, strict=True):
                near = near[free[near] & (near > row)]
                if not free[row] or not len(near):
                    continue
                # The allowance for rounding lets exact copies pass a threshold of 1.
                floor = (min_similarity - 1e-5) * lengths[near] * lengths[row]
                if len(near := near[features[near] @ features[row] >= floor]):
                    free[near] = False
                    groups.append(np.concatenate([[row], near]))
            advance(_QUERIES_PER_BLOCK)
    return groups
