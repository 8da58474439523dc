"""The index: an immutable set of packed codes."""

from typing import Any

import numpy as np

from savh_jax.records import record, static, stored

__all__ = ["Index", "build_index"]


@stored("index")
@record
class Index:
    """Packed codes to search, a row an item."""

    codes: Any
    n_bits: int = static()

    def __len__(self) -> int:
        return len(self.codes)


def build_index(codes: Any, *, n_bits: int | None = None) -> Index:
    """Make an index of packed codes."""
    codes = np.array(codes)
    return Index(codes, n_bits or 8 * codes.shape[1])
