"""HDF5 files: plain ones, and MATLAB's version 7.3, in which every axis is reversed."""

import functools
import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from savh_jax.data.matlab import MAX_VIEWS
from savh_jax.data.variables import (
    VALUES_PER_BLOCK,
    DamageError,
    Variable,
    check_size,
    make_sparse,
    reading,
    stack_rows,
)

__all__ = ["list_hdf5"]

_ERRORS = (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError)
_NUMERIC_CLASSES = ("double", "single", "logical", "int", "uint")
_STANDARD_TYPES = tuple(
    getattr(h5py.h5t, f"{name}{bits}{order}")
    for name, sizes in (
        ("STD_I", (8, 16, 32, 64)),
        ("STD_U", (8, 16, 32, 64)),
        ("IEEE_F", (32, 64)),
    )
    for bits in sizes
    for order in ("LE", "BE")
)


def list_hdf5(path: Path) -> list[Variable]:
    """List the numeric and sparse variables, also those one level down in a group or a cell."""
    with path.open("rb") as raw:
        has_matlab_header = raw.read(6) == b"MATLAB"
    variables = []
    with reading(path, *_ERRORS), h5py.File(path, "r", locking=False) as file:
        for key, address, node in _walk(file):
            reverse = has_matlab_header or bool(_matlab_class(node))
            if isinstance(node, h5py.Group):
                shape = (int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1)
            else:
                shape = node.shape[::-1] if reverse else node.shape
            read = functools.partial(_read, path, address, shape, reverse)
            variables.append(Variable(path, key, shape, read))
    return variables


def _matlab_class(node: Any) -> str:
    return np.asarray(node.attrs.get("MATLAB_class", "")).astype(str).item()


def _walk(group: Any, prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Yield each matrix's name, its address in the file, and its node."""
    for name in group:
        # Other kinds of link can lead out of the file.
        if name.startswith("#") or not isinstance(group.get(name, getlink=True), h5py.HardLink):
            continue
        node = group[name]
        if _is_matrix(node):
            yield prefix + name, node.name, node
        elif isinstance(node, h5py.Group) and not prefix:
            yield from _walk(node, name + ("." if _matlab_class(node) else "/"))
        elif _is_cell(node):
            for number, reference in enumerate(node[()].flat, 1):
                if _is_matrix(entry := group.file[reference]):
                    yield f"{prefix}{name}{{{number}}}", reference, entry


def _is_cell(node: Any) -> bool:
    is_references = isinstance(node, h5py.Dataset) and h5py.check_ref_dtype(node.dtype)
    return bool(is_references and node.shape and node.size <= MAX_VIEWS)


def _is_matrix(node: Any) -> bool:
    if isinstance(node, h5py.Group):
        return "MATLAB_sparse" in node.attrs
    return (
        isinstance(node, h5py.Dataset)
        and node.shape is not None
        and node.dtype.kind in "biuf"
        and "MATLAB_empty" not in node.attrs
        and (_matlab_class(node) or "double").startswith(_NUMERIC_CLASSES)
    )


def _read(path: Path, address: Any, shape: tuple[int, ...], reverse: bool, sparse: bool) -> Any:
    with reading(path, *_ERRORS), h5py.File(path, "r", locking=False) as file:
        node = file[address]
        if isinstance(node, h5py.Group):
            empty = np.zeros(0, np.uint8)  # a matrix of zeros has neither values nor indices
            parts = [node.get(name) for name in ("data", "ir", "jc")]
            arrays = [empty if part is None else _checked(path, part)[()] for part in parts]
            return make_sparse(path, "csc", arrays, shape)
        node = _checked(path, node)
        if sparse and node.ndim == 2 and node.size:
            axis = int(node.shape[1] > node.shape[0])
            matrix = stack_rows(_blocks(node, axis), sparse)
            return matrix if axis == reverse else matrix.T
        array = np.asarray(node[()], node.dtype.newbyteorder("="))
        return array.T if reverse else array


def _checked(path: Path, node: Any) -> Any:
    """Check that all the values are in this file. HDF5 gives zeros for those that it lacks."""
    if not isinstance(node, h5py.Dataset) or node.shape is None:
        raise DamageError(f"{node.name} is not an array")
    if node.is_virtual or node.external:
        raise DamageError(f"the values of {node.name} are in other files")
    usual = node.dtype.kind == "b" or node.dtype.newbyteorder("=") == np.float16
    if not (usual or node.id.get_type() in _STANDARD_TYPES):
        raise DamageError(f"{node.name} has no standard number type")
    if node.chunks is None:
        complete = node.nbytes == node.id.get_storage_size() <= path.stat().st_size
    else:
        complete = _has_every_chunk(node, path.stat().st_size)
    if not complete:
        raise DamageError(f"a part of {node.name} is missing")
    check_size(path, node.name, node.shape, node.dtype.itemsize)
    return node


def _has_every_chunk(node: Any, file_size: int) -> bool:
    chunks: list[Any] = []
    node.id.chunk_iter(chunks.append)
    starts = [range(0, side, step) for side, step in zip(node.shape, node.chunks, strict=True)]
    if len(chunks) != math.prod(map(len, starts)):
        return False
    is_filtered = node.id.get_create_plist().get_nfilters() > 0
    chunk_bytes = math.prod(node.chunks) * node.dtype.itemsize
    return {chunk.chunk_offset for chunk in chunks} == set(itertools.product(*starts)) and all(
        chunk.byte_offset + chunk.size <= file_size
        and (
            chunk.size == chunk_bytes
            if not is_filtered
            else not chunk.filter_mask or chunk.size >= chunk_bytes
        )
        for chunk in chunks
    )


def _blocks(node: Any, axis: int) -> Iterator[np.ndarray]:
    """Yield slices along `axis` as rows. They hold whole chunks, so each is unpacked once."""
    chunk = node.chunks[axis] if node.chunks else 1
    step = max(1, VALUES_PER_BLOCK // node.shape[1 - axis] // chunk) * chunk
    for first in range(0, node.shape[axis], step):
        part = slice(first, first + step)
        yield np.asarray(node[:, part].T if axis else node[part], node.dtype.newbyteorder("="))
