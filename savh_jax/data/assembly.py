"""Read the chosen variables and join them into a data set, keeping the split that they imply."""

import hashlib
import warnings
from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Any

import numpy as np

from savh_jax.checks import as_matrix, dense_rows, is_sparse
from savh_jax.data.dataset import Split
from savh_jax.data.labels import as_label_matrix, pack_labels
from savh_jax.data.layouts import Family
from savh_jax.data.variables import Variable, check_size, compact, row_blocks, stack_rows

__all__ = ["assemble"]

_Turns = dict[str, bool | None]
_ROW_ORDER = ("database", "train", "query")
_TURNABLE = (".mat", ".h5", ".hdf5", ".hdf")


def assemble(roles: dict[str, Family]) -> dict[str, Any]:
    """Return an array for each role, a row an item, and under `split` the stored split."""
    names = sorted(next(iter(roles.values())), key=lambda part: (*_ROW_ORDER, part).index(part))
    variables = {name: {role: family[name] for role, family in roles.items()} for name in names}
    parts = _read_parts(variables)
    split = _remove_repeats(parts) if "query" in parts and len(parts) > 1 else None
    arrays = {role: _join(role, roles[role], parts) for role in roles}
    return arrays | {"split": split}


def _read_parts(variables: dict[str, dict[str, Variable]]) -> dict[str, dict[str, Any]]:
    parts: dict[str, dict[str, Any]] = {name: {} for name in variables}
    # The text comes first: it may be large while it is dense, and then nothing else is held.
    for role in ("text", "labels", "image"):
        for name, sources in variables.items():
            if role in sources:
                parts[name][role] = _read(sources[role], role)
    turns = {name: _find_turns(parts[name], variables[name]) for name in parts}
    for name, part in parts.items():
        for role, turn in turns[name].items():
            variable = variables[name][role]
            turn = _square_is_turned(variable, role, turns.values()) if turn is None else turn
            part[role] = _checked(part[role].T if turn else part[role], role, variable)
    return parts


def _square_is_turned(variable: Variable, role: str, turns: Iterable[_Turns]) -> bool:
    """A square matrix lies as its other parts do, or else as the other features do."""
    known = [(other, turn) for part in turns for other, turn in part.items() if turn is not None]
    ways = {turn for other, turn in known if other == role}
    ways = ways or {turn for other, turn in known if other != "labels"}
    if len(ways) > 1:
        raise ValueError(
            f"{variable.place} is square, and the other matrices do not agree on whether an item "
            "is a row or a column; save them all with a row an item"
        )
    return any(ways)


def _read(variable: Variable, role: str) -> Any:
    if role != "labels" and variable.shape is not None and len(variable.shape) != 2:
        pixels = "; `savh features` turns pictures into features" if len(variable.shape) > 2 else ""
        raise ValueError(
            f"{variable.place} must be a matrix with a row an item, but its shape is "
            f"{variable.shape}{pixels}"
        )
    # NumPy's files are loaded as they were saved.
    sparse = role == "text" and variable.file.suffix.lower() not in (".npz", ".npy")
    array = variable.read(sparse)
    if array.ndim == 0 or 0 in array.shape:
        raise ValueError(f"{variable.place} holds no items: its shape is {array.shape}")
    return compact(array) if sparse and array.ndim == 2 and not is_sparse(array) else array


def _find_turns(arrays: dict[str, Any], variables: dict[str, Variable]) -> _Turns:
    """Say which arrays have an item in each column, as MATLAB's often do. `None` is either way."""

    def lengths(role: str) -> tuple[int, ...]:
        shape = arrays[role].shape
        turnable = variables[role].file.suffix.lower() in _TURNABLE
        return shape[:2] if turnable or (role == "labels" and shape[0] == 1) else shape[:1]

    if list(arrays) == ["labels"] and arrays["labels"].shape[0] == 1:
        return {"labels": variables["labels"].file.suffix.lower() in _TURNABLE}
    first = next(role for role in ("image", "text", "labels") if role in arrays)
    for count in lengths(first):
        if all(count in lengths(role) for role in arrays):
            return {
                role: None if lengths(role) == (count, count) else lengths(role)[0] != count
                for role in arrays
            }
    listed = ", ".join(
        f"{variables[role].name} is {'×'.join(map(str, array.shape))}"
        for role, array in reversed(arrays.items())
    )
    raise ValueError(f"{variables[first].file}: the row counts differ: {listed}")


def _checked(array: Any, role: str, variable: Variable) -> Any:
    if role != "labels":
        return as_matrix(array, variable.place)
    if is_sparse(array):
        check_size(variable.file, variable.name, array.shape, array.dtype.itemsize)
        array = array.toarray()
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    try:
        if array.ndim > 1:
            matrix = as_label_matrix(array)
            return array if variable.file.suffix == ".npz" else matrix.view(np.uint8)
        if array.dtype.kind == "f":
            pack_labels(array)  # refuses fractions and NaN
    except ValueError as error:
        raise ValueError(f"{variable.place}: {error}") from None
    is_numbers = array.dtype.kind in "biuf" and variable.file.suffix != ".npz"
    return array.astype(np.int64) if is_numbers else array


def _join(role: str, family: Family, parts: dict[str, dict[str, Any]]) -> Any:
    if len(parts) == 1:
        return next(iter(parts.values())).pop(role)
    forms = {(part[role].shape[1:], part[role].dtype.kind in "SU") for part in parts.values()}
    if len(forms) > 1:
        listed = ", ".join(
            f"{family[name].name} {part[role].shape}" for name, part in parts.items()
        )
        file = next(iter(family.values())).file
        raise ValueError(f"{file}: the parts of the {role} have different columns: {listed}")
    return stack_rows(part.pop(role) for part in parts.values())


def _remove_repeats(parts: dict[str, dict[str, Any]]) -> Split:
    """Leave one row for each item, and return the split.

    A file with a database often repeats some of its rows as the training set, and sometimes as the
    queries. Were they kept twice, a new random split would put a query's twin in the database.
    """
    counts = {name: next(iter(part.values())).shape[0] for name, part in parts.items()}
    if "database" not in parts:
        rows = np.arange(counts["train"] + counts["query"])
        return Split(rows[counts["train"] :], rows[: counts["train"]], rows[: counts["train"]])
    keys = {name: _row_keys(part) for name, part in parts.items()}
    if (_find(keys["query"], keys["database"]) >= 0).all() and counts["database"] > counts["query"]:
        warnings.warn(
            "every query in the file is also in its database, where it would find itself; the "
            "queries were taken out of the database and the training rows",
            stacklevel=4,
        )
        for name in parts.keys() - {"query"}:
            keep = np.delete(np.arange(counts[name]), _found(keys["query"], keys[name]))
            parts[name] = {role: array[keep] for role, array in parts[name].items()}
            keys[name] = [keys[name][row] for row in keep]
    end = len(keys["database"])
    database = train = np.arange(end)
    if "train" in parts:
        train = _find(keys["train"], keys["database"])
        new = np.flatnonzero(train < 0)
        train[new] = end + np.arange(len(new))
        parts["train"] = {role: array[new] for role, array in parts["train"].items()}
        end += len(new)
    return Split(end + np.arange(counts["query"]), database, train)


def _row_keys(part: dict[str, Any]) -> list[bytes]:
    """Digest each item's features, whatever type they were stored in."""
    matrices = [part[role] for role in ("image", "text") if role in part] or [part["labels"]]
    digests = [hashlib.blake2b(digest_size=16) for _ in range(matrices[0].shape[0])]
    for matrix in matrices:
        blocks = row_blocks(matrix if matrix.ndim == 2 else matrix[:, None])
        rows = (row for block in blocks for row in np.ascontiguousarray(dense_rows(block) + 0))
        for digest, row in zip(digests, rows, strict=True):
            digest.update(row)
    return [digest.digest() for digest in digests]


def _find(wanted: Iterable[bytes], among: Iterable[bytes]) -> np.ndarray:
    """Give each wanted key a place of its own in `among`, or -1."""
    places: dict[bytes, deque[int]] = defaultdict(deque)
    for place, key in enumerate(among):
        places[key].append(place)
    return np.array([places[key].popleft() if places.get(key) else -1 for key in wanted], np.int64)


def _found(wanted: Iterable[bytes], among: Iterable[bytes]) -> np.ndarray:
    places = _find(wanted, among)
    return places[places >= 0]
