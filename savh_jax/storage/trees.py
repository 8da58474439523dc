"""Trees of records, containers and arrays, as a JSON description and a flat set of arrays."""

import dataclasses
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np

from savh_jax.records import STORED_TYPES

__all__ = ["check_keys", "describe", "rebuild", "templates"]


def describe(tree: Any) -> tuple[Any, dict[str, np.ndarray]]:
    """Split a tree into a value that JSON can hold and the arrays that it refers to."""
    type_names = {cls: name for name, cls in STORED_TYPES.items()}
    arrays: dict[str, np.ndarray] = {}

    def visit(node: Any) -> Any:
        if isinstance(node, np.ndarray | np.generic | jax.Array):
            array = np.asarray(node, order="C")
            if array.dtype.kind not in "biuf":
                raise ValueError(f"cannot store an array of {array.dtype}; use a list")
            entry = {"dtype": array.dtype.name, "shape": array.shape, "crc32": _crc(array)}
            if array.size:  # Orbax cannot hold an empty array
                entry["key"] = key = f"a{len(arrays)}"
                arrays[key] = array
            return {"array": entry}
        if node is None or isinstance(node, str | int | float):
            return node
        if type(node) in type_names:
            fields = {f.name: visit(getattr(node, f.name)) for f in dataclasses.fields(node)}
            return {"record": type_names[type(node)], "fields": fields}
        if isinstance(node, Mapping):
            return {"dict": [[key, visit(value)] for key, value in node.items()]}
        if isinstance(node, list):
            return [visit(item) for item in node]
        if isinstance(node, tuple):
            return {"tuple": [visit(item) for item in node]}
        raise ValueError(f"cannot store a {type(node).__name__}; mark its class with @stored")

    return visit(tree), arrays


def templates(description: Any) -> Iterator[tuple[str, np.ndarray]]:
    """The key of each array that a description refers to, with a stand-in that takes no memory."""
    match description:
        case {"array": {"key": key, "dtype": dtype, "shape": shape}}:
            yield key, np.broadcast_to(np.zeros((), dtype), shape)
        case list() | dict():
            for part in description.values() if isinstance(description, dict) else description:
                yield from templates(part)


def check_keys(description: Any) -> None:
    """Refuse a description whose arrays are not numbered as `describe` numbers them."""
    keys = [key for key, _ in templates(description)]
    if sorted(keys) != sorted(f"a{number}" for number in range(len(keys))):
        raise ValueError("an array is missing from its description, or is there twice")


def rebuild(description: Any, arrays: Mapping[str, Any]) -> Any:
    """Undo `describe`, with NumPy arrays as leaves. Only `@stored` types are ever built."""
    match description:
        case list(items):
            return [rebuild(item, arrays) for item in items]
        case {"tuple": items}:
            return tuple(rebuild(items, arrays))
        case {"dict": pairs}:
            return {key: rebuild(value, arrays) for key, value in pairs}
        case {"record": name, "fields": fields}:
            return STORED_TYPES[name](**{k: rebuild(v, arrays) for k, v in fields.items()})
        case {"array": entry}:
            shape, dtype = tuple(entry["shape"]), np.dtype(entry["dtype"])
            array = np.asarray(
                arrays[entry["key"]] if all(shape) else np.zeros(shape, dtype), order="C"
            )
            if (array.shape, array.dtype) != (shape, dtype):
                raise ValueError("an array does not match its description")
            if _crc(array) != entry["crc32"]:
                raise ValueError("an array does not match its checksum")
            return array
        case dict():
            raise KeyError(next(iter(description), None))
    return description


def _crc(array: np.ndarray) -> int:
    return zlib.crc32(array.reshape(-1).view(np.uint8).data)
