"""Labels as users hold them, turned into a 0/1 matrix or into a compact form for scoring."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from savh_jax.checks import as_matrix, is_sparse

__all__ = ["as_label_matrix", "check_spellings", "from_objects", "label_pairs", "pack_labels"]


class _Pairs(NamedTuple):
    """Item `rows[i]` has the class `classes[i]`. Rows ascend."""

    kind: str
    n_items: int
    rows: np.ndarray
    classes: np.ndarray
    n_columns: int = 0


def as_label_matrix(labels: Any) -> np.ndarray:
    """Return a boolean `(items, classes)` matrix.

    Args:
        labels: class numbers of any base or class names, of shape `(n,)` or `(n, 1)`, which get a
            column each in sorted order; or a dense or sparse matrix of 0 and 1 (or -1 and 1),
            which keeps its columns. A row of zeros or an empty name means no label.
    """
    pairs = _as_pairs(labels, "labels")
    (columns,), n_columns = _number_classes([pairs])
    matrix = np.zeros((pairs.n_items, n_columns), bool)
    matrix[pairs.rows, columns] = True
    return matrix


def label_pairs(labels: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of the ones in `as_label_matrix(labels)`, without making it."""
    pairs = _as_pairs(labels, "labels")
    return pairs.rows, _number_classes([pairs])[0][0]


def pack_labels(*label_sets: Any, names: tuple[str, ...] = ()) -> tuple[np.ndarray, ...]:
    """Put sets of labels into one compact form, a row an item, so that they can be compared.

    The form is whichever is cheaper: `uint32` words with a bit a class, or `int32` lists of class
    numbers filled out with -1. `retrieval.metrics.relevance` reads both.

    Args:
        *label_sets: each as for `as_label_matrix`, and all of one kind.
        names: what to call each set in an error message.
    """
    names = names or ("labels",) * len(label_sets)
    sets = [_as_pairs(labels, name) for labels, name in zip(label_sets, names, strict=True)]
    if len({pairs.kind for pairs in sets if pairs.n_items}) > 1:
        listed = " and ".join(f"{n} as {pairs.kind}" for n, pairs in zip(names, sets, strict=True))
        raise ValueError(f"labels must have one form to be compared, but these came: {listed}")
    numbers, n_classes = _number_classes(sets)
    n_words = max(1, -(-n_classes // 32))
    longest = max(int(np.bincount(pairs.rows, minlength=1).max()) for pairs in sets)
    packed = []
    for (_, n_items, rows, *_), own in zip(sets, numbers, strict=True):
        if longest < n_words and longest**2 <= n_classes:  # lists cost the square of their length
            packed.append(np.full((n_items, longest), -1, np.int32))
            packed[-1][rows, np.arange(len(rows)) - np.searchsorted(rows, rows)] = own
        else:
            packed.append(np.zeros((n_items, n_words), np.uint32))
            bits = np.uint32(1) << (own % 32).astype(np.uint32)
            np.add.at(packed[-1].reshape(-1), rows.astype(np.int64) * n_words + own // 32, bits)
    return tuple(packed)


def check_spellings(source: object, names: Iterable[str]) -> None:
    """Refuse one class typed in two ways, which would be scored as two."""
    spellings: dict[str, str] = {}
    for name in dict.fromkeys(names):
        key = " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
        if (first := spellings.setdefault(key, name)) != name:
            raise ValueError(f"{source} has the labels {first!r} and {name!r}; use one spelling")


def _number_classes(sets: list[_Pairs]) -> tuple[list[np.ndarray], int]:
    """Give the classes of all the sets the same numbers from 0. A matrix keeps its columns."""
    classes = [pairs.classes for pairs in sets]
    if all(pairs.n_columns for pairs in sets):
        return classes, max(pairs.n_columns for pairs in sets)
    names, numbers = np.unique(np.concatenate(classes), return_inverse=True)
    return np.split(numbers, np.cumsum([len(own) for own in classes[:-1]], dtype=int)), len(names)


def _as_pairs(labels: Any, name: str) -> _Pairs:
    if labels is None:
        raise ValueError(f"{name} are missing")
    if isinstance(labels, list | tuple) and any(isinstance(item, str) for item in labels):
        labels = np.asarray(labels, object)  # NumPy would turn a NaN among names into "nan"
    try:
        labels = labels if is_sparse(labels) else np.asarray(labels)
    except ValueError:
        raise ValueError(f"{name} have rows of different lengths; use a 0/1 matrix") from None
    if labels.ndim not in (1, 2):
        raise ValueError(f"{name} must have a row an item, but their shape is {labels.shape}")
    if labels.ndim == 2 and labels.shape[1] != 1:
        return _matrix_pairs(as_matrix(labels, name), name)
    return _class_pairs((labels.toarray() if is_sparse(labels) else labels).ravel(), name)


def _matrix_pairs(matrix: Any, name: str) -> _Pairs:
    if is_sparse(matrix):
        rows, columns = (matrix > 0).nonzero()
    else:  # several times faster than `nonzero` in two dimensions
        rows, columns = np.divmod(np.flatnonzero(matrix > 0), matrix.shape[1])
    values = matrix.data if is_sparse(matrix) else matrix
    ones, zeros, minus_ones = (np.count_nonzero(values == value) for value in (1, 0, -1))
    has_zeros = zeros > 0 or values.size < np.prod(matrix.shape)
    if ones + zeros + minus_ones < values.size or (has_zeros and minus_ones):
        raise ValueError(
            f"{name} of shape {matrix.shape} must hold only 0 and 1, or only -1 and 1; "
            "class numbers go in a single column"
        )
    n_items, n_columns = matrix.shape
    return _Pairs(f"a matrix of {n_columns:,} columns", n_items, rows, columns, n_columns)


def _class_pairs(values: np.ndarray, name: str) -> _Pairs:
    if values.dtype.kind in "OST":
        values = from_objects(values, name)
    if values.dtype.kind == "U":
        values = np.strings.strip(values)  # MATLAB fills out names with spaces
        (rows,) = np.nonzero(values != "")
        return _Pairs("class names", len(values), rows, values[rows])
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be numbers or names, but their dtype is {values.dtype}")
    with np.errstate(invalid="ignore"):
        numbers = values.astype(np.int64)
    if values.dtype.kind == "f" and (bad := np.flatnonzero(numbers != values)).size:
        raise ValueError(f"{name} must be whole numbers, but row {bad[0]} has {values[bad[0]]}")
    return _Pairs("class numbers", len(values), np.arange(len(values)), numbers)


def from_objects(array: np.ndarray, name: str) -> np.ndarray:
    """Turn Python objects into text or numbers. `None` or NaN among text must not become a name."""
    items = [str(item) if isinstance(item, Path) else item for item in array.flat]
    are_text = any(isinstance(item, str | bytes) for item in items)
    for row, item in enumerate(items):
        if not isinstance(item, (str, bytes) if are_text else (int, float, np.number, np.bool_)):
            raise ValueError(f"{name} must be all text or all numbers, but row {row} has {item!r}")
    return np.reshape([x.decode() if isinstance(x, bytes) else x for x in items], array.shape)
