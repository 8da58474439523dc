"""A named array in a file, read only when it is wanted, and what all the formats' readers share."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from savh_jax.checks import is_sparse

__all__ = [
    "MAX_BYTES",
    "MAX_COMPRESSION",
    "VALUES_PER_BLOCK",
    "DamageError",
    "Variable",
    "check_size",
    "compact",
    "make_sparse",
    "reading",
    "row_blocks",
    "stack_rows",
]

MAX_BYTES = 64 << 30
"""The largest variable that is read into memory."""

MAX_SPARSE_SIDE = 100_000_000
"""The most rows or columns of a sparse matrix, whose empty ones take no room in a file."""

MAX_COMPRESSION = 1032
"""Deflate cannot shrink data more than this, so a file that claims more is damaged."""

VALUES_PER_BLOCK = 1 << 22
_SPARSE_FROM_VALUES = 10_000_000
_SPARSE_UP_TO_DENSITY = 0.1


@dataclass(frozen=True)
class Variable:
    """An array in a file.

    Attributes:
        file: the file that holds it.
        key: its name there; `X{2}` for a cell's entry. `None` if it is all that the file holds.
        shape: as its author saw it. `None` if that is not known until it is read.
        read: returns it. Called with `True`, it may save memory by returning a sparse matrix.
    """

    file: Path
    key: str | None
    shape: tuple[int, ...] | None
    read: Callable[[bool], Any]

    @property
    def name(self) -> str:
        """What a user calls it."""
        return self.key or self.file.name

    @property
    def place(self) -> str:
        """What an error message calls it."""
        return f"{self.file}: {self.key}" if self.key else str(self.file)


class DamageError(Exception):
    """A file contradicts itself. `reading` adds its name."""


@contextlib.contextmanager
def reading(path: Path, *errors: type[Exception]) -> Iterator[None]:
    """Turn a `DamageError`, or one of a library's `errors`, into one message that names `path`."""
    caught: tuple[type[Exception], ...] = (DamageError, *errors)
    try:
        yield
    except caught as error:
        if isinstance(error, _TooLargeError | PermissionError):
            raise
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise ValueError(f"{path} is damaged or cut short ({cause}); copy it again") from None


class _TooLargeError(ValueError):
    """The file may be sound, so `reading` lets this through."""


def check_size(path: Path, name: str, shape: Sequence[int], itemsize: int) -> None:
    """Refuse an array that is past the stated limit, or that this machine cannot hold."""
    size = math.prod(shape) * itemsize
    if size < 1 << 28:
        return
    import psutil

    limit = min(MAX_BYTES, psutil.virtual_memory().total)
    if size > limit:
        raise _TooLargeError(
            f"{path}: {name} needs {size / 2**30:,.1f} GiB, and the limit on this machine is "
            f"{limit / 2**30:.1f} GiB; save it as .npy, which is read from disk as it is needed"
        )


def make_sparse(path: Path, form: str, arrays: Sequence[np.ndarray], shape: Sequence[int]) -> Any:
    """Build a `csr` or `csc` matrix from its values, indices and offsets, if they agree.

    SciPy does not check all of this, and its compiled code would then write out of bounds.
    """
    import scipy.sparse

    shape = tuple(int(side) for side in shape)
    values, indices, offsets = arrays
    if len(shape) != 2 or min(shape) < 0 or any(array.ndim != 1 for array in arrays):
        raise DamageError("a sparse matrix has a wrong shape")
    if max(shape) > MAX_SPARSE_SIDE:
        raise _TooLargeError(
            f"{path} has a sparse matrix of shape {shape}; the limit is {MAX_SPARSE_SIDE:,} a side"
        )
    n_major, n_minor = shape if form == "csr" else shape[::-1]
    if not (
        {indices.dtype.kind, offsets.dtype.kind} <= {"i", "u"}
        and len(offsets) == n_major + 1
        and offsets[0] == 0
        and np.all(offsets[:-1] <= offsets[1:])
        and (count := int(offsets[-1])) <= min(len(values), len(indices))
        and np.all((indices[:count] >= 0) & (indices[:count] < n_minor))
    ):
        raise DamageError("a sparse matrix's indices do not fit its shape")
    values = values[:count].astype(_sparse_dtype(values.dtype))
    index_type = np.int32 if count < 2**31 else np.int64
    parts = (values, indices[:count].astype(index_type), offsets.astype(index_type))
    return getattr(scipy.sparse, f"{form}_array")(parts, shape=shape)


def _sparse_dtype(dtype: np.dtype) -> np.dtype:
    """SciPy's sparse matrices have no half precision and no foreign byte order."""
    native = dtype.newbyteorder("=")
    return np.dtype(np.float32) if native == np.float16 else native


def row_blocks(matrix: Any) -> Iterator[Any]:
    """Yield a matrix a few rows at a time."""
    step = max(1, VALUES_PER_BLOCK // max(1, matrix.shape[1]))
    for first in range(0, max(1, matrix.shape[0]), step):
        yield matrix[first : first + step]


def compact(matrix: np.ndarray) -> Any:
    """Return a matrix that is large and mostly zeros as CSR, and any other as it is."""
    if _is_worth_sparse(matrix.size, int(np.count_nonzero(matrix))):
        return stack_rows(map(_to_csr, row_blocks(matrix)))
    return matrix


def _is_worth_sparse(n_values: int, n_nonzero: int) -> bool:
    return n_values >= _SPARSE_FROM_VALUES and n_nonzero <= _SPARSE_UP_TO_DENSITY * n_values


def stack_rows(blocks: Iterable[Any], sparse: bool = False) -> Any:
    """Stack blocks of rows. With `sparse`, dense blocks give what `compact` would make of them.

    A sparse result is never dense as a whole: blocks are made sparse as they come.
    """
    kept: list[Any] = []
    n_values = n_nonzero = n_converted = 0
    for block in blocks:
        kept.append(block)
        n_values += math.prod(block.shape)
        if sparse:
            n_nonzero += int(np.count_nonzero(block))
            if _is_worth_sparse(n_values, n_nonzero):
                kept[n_converted:] = map(_to_csr, kept[n_converted:])
                n_converted = len(kept)
    if n_converted and n_converted < len(kept):  # the first rows were emptier than the whole
        kept = [block.toarray() if is_sparse(block) else block for block in kept]
    if any(map(is_sparse, kept)):
        import scipy.sparse

        return scipy.sparse.vstack(list(map(_to_csr, kept)), format="csr")
    if len(kept) == 1:
        return kept[0]
    # np.concatenate would hold two copies. Here each block is let go once it is copied.
    dtype = np.result_type(*{block.dtype for block in kept})
    stacked = np.empty((sum(map(len, kept)), *kept[0].shape[1:]), dtype)
    end = len(stacked)
    while kept:
        block = kept.pop()
        stacked[end - len(block) : end] = block
        end -= len(block)
    return stacked


def _to_csr(block: Any) -> Any:
    from scipy.sparse import csr_array

    return csr_array(block.astype(_sparse_dtype(block.dtype), copy=False))
