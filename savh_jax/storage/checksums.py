"""Checksums that tie a checkpoint or a result to its data."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from savh_jax.checks import dense_rows

__all__ = ["checksum"]

_VALUES_PER_BLOCK = 1 << 22


def checksum(arrays: Mapping[str, Any]) -> str:
    """A SHA-256 digest of named numeric arrays, cut to 128 bits. `None` counts as absent.

    Matrices count by their values in float32, so that sparse and dense copies agree.
    """
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        if array is None:
            continue
        digest.update(f"{name}{array.shape}".encode())
        dtype = np.float32 if array.ndim == 2 else np.int64
        step = max(1, _VALUES_PER_BLOCK // max(1, int(np.prod(array.shape[1:]))))
        for first in range(0, array.shape[0], step):
            digest.update(dense_rows(array, slice(first, first + step), dtype).tobytes())
    return f"sha256:{digest.hexdigest()[:32]}"
