"""Leaving out the columns that no training row uses, so that cost follows those in use."""

from typing import Any

import numpy as np
from jaxtyping import Array, Float, Int

from savh_jax.encoders.scaling import Scaler
from savh_jax.records import record, static, stored

__all__ = ["SelectedColumns", "columns_in_use", "is_wide"]

_WIDE = 4096


@stored("selected-columns")
@record
class SelectedColumns:
    """Scales some of `n_features` columns, and ignores the others."""

    columns: Int[Array, " used"]
    scaler: Scaler
    n_features: int = static()

    def __call__(self, features: Float[Array, "n d"]) -> Float[Array, "n used"]:
        return self.scaler(features[:, self.columns])


def is_wide(matrix: Any) -> bool:
    """Say whether a matrix has so many columns that unused ones are worth looking for."""
    return bool(matrix.shape[1] > _WIDE)


def columns_in_use(matrix: Any, rows: Any = slice(None)) -> np.ndarray | slice:
    """An index of the columns to keep: all, unless `rows` of a wide matrix use under half."""
    if not is_wide(matrix):
        return slice(None)
    used = np.asarray((matrix[rows] != 0).sum(axis=0)).ravel() > 0
    used[0] |= not used.any()  # a matrix needs a column
    return np.flatnonzero(used).astype(np.int32) if used.mean() < 0.5 else slice(None)
