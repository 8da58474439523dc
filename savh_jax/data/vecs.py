"""LEAR's vector files. There is no header: each row is its length and then its values."""

from pathlib import Path

import numpy as np

from savh_jax.data.variables import DamageError, Variable, check_size, reading

__all__ = ["VECS_TYPES", "list_vecs"]

VECS_TYPES = {
    ".hvecs": ("<u2", "<u2"),
    ".hvecs32": ("<u4", "<u4"),
    ".fvec": ("<u4", "<f4"),
    ".fvecs": ("<u4", "<f4"),
}
"""The types of the length and of the values, by suffix."""


def list_vecs(path: Path) -> list[Variable]:
    """List the one matrix of such a file."""
    length_type, value_type = map(np.dtype, VECS_TYPES[path.suffix.lower()])
    size = path.stat().st_size
    with path.open("rb") as file:
        width = int.from_bytes(file.read(length_type.itemsize), "little")
    n_rows, excess = divmod(size, (width + 1) * value_type.itemsize)

    def read(sparse: bool) -> np.ndarray:
        with reading(path):
            if excess or not width:
                raise DamageError(f"{size:,} bytes are not whole rows of {width:,} values")
            check_size(path, "the matrix", (n_rows, width), value_type.itemsize)
            rows = np.fromfile(path, value_type).reshape(n_rows, width + 1)
            if (wrong := np.flatnonzero(rows[:, 0].view(length_type) != width)).size:
                raise DamageError(f"row {wrong[0]:,} is not {width:,} values long, as row 0 is")
        return rows[:, 1:]

    return [Variable(path, None, (n_rows, width), read)]
