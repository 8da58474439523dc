"""NumPy's `.npy` and `.npz` files. Nothing is ever unpickled."""

import functools
import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from savh_jax.checks import is_sparse
from savh_jax.data.variables import (
    MAX_COMPRESSION,
    DamageError,
    Variable,
    check_size,
    make_sparse,
    reading,
)
from savh_jax.storage.files import replacing

__all__ = ["FORMAT_VERSION", "list_npy", "list_npz", "write_npz"]

FORMAT_VERSION = 1
_SPARSE_PARTS = ("data", "indices", "indptr", "shape")
_ERRORS = (
    *(ValueError, TypeError, OSError, EOFError, RuntimeError, OverflowError, SyntaxError),
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError),
)


def list_npy(path: Path) -> list[Variable]:
    """List the one array of a `.npy` file. It is mapped into memory, and stays on disk."""
    with path.open("rb") as file, reading(path, *_ERRORS):
        shape, dtype = _read_header(file, path.stat().st_size)

    def read(sparse: bool) -> np.ndarray:
        _refuse_pickle(path, "the array", dtype)
        with reading(path, *_ERRORS):
            return np.load(path, mmap_mode="r")

    return [Variable(path, None, shape, read)]


def list_npz(path: Path) -> list[Variable]:
    """List the arrays of a `.npz` file. The parts of a sparse matrix are listed as one."""
    size = path.stat().st_size
    found = {}
    with reading(path, *_ERRORS), zipfile.ZipFile(path) as archive:
        _check_directory(path, archive)
        for member in archive.infolist():
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise DamageError("NumPy does not use this kind of compression")
            ratio = 1 if member.compress_type == zipfile.ZIP_STORED else MAX_COMPRESSION
            if member.file_size > size * ratio:
                raise DamageError(f"{member.filename} claims more bytes than the file can hold")
            with archive.open(member) as file:
                if member.filename.endswith(".npy"):
                    shape, dtype = _read_header(file, member.file_size)
                    key = member.filename.removesuffix(".npy")
                    read = functools.partial(_read_member, path, key, shape, dtype)
                    found[key] = Variable(path, key, shape, read)
    if "format_version" in found:
        _check_version(path, found.pop("format_version").read(False))
    for prefix in [key.removesuffix("indptr") for key in found if key.endswith("indptr")]:
        if all(prefix + part in found for part in _SPARSE_PARTS):
            variable = _sparse_variable(path, prefix, found)
            found[variable.name] = variable
    return list(found.values())


def _read_header(file: IO[bytes], size: int) -> tuple[tuple[int, ...], np.dtype]:
    """Read a header, and check it against the `size` of its file before memory is set aside."""
    npy = np.lib.format
    first_version = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(
        file
    )
    wanted, held = math.prod(shape) * dtype.itemsize, size - file.tell()
    if not dtype.hasobject and (wanted != held or min(shape, default=0) < 0):
        raise DamageError(f"an array of shape {shape} needs {wanted:,} bytes and has {held:,}")
    return shape, dtype


def _check_directory(path: Path, archive: zipfile.ZipFile) -> None:
    """One wrong length in a zip's directory hides the later members, and zipfile does not tell."""
    with path.open("rb") as file:
        file.seek(-12 - len(archive.comment), os.SEEK_END)
        count = int.from_bytes(file.read(2), "little")
    if min(len(archive.infolist()), 0xFFFF) != count:
        raise DamageError("its list of contents is incomplete")


def _check_version(path: Path, version: np.ndarray) -> None:
    if version.shape or version.dtype.kind not in "iu" or not 1 <= version <= FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade savh-jax"
        )


def _refuse_pickle(path: Path, name: str, dtype: np.dtype) -> None:
    if dtype.hasobject:
        raise ValueError(
            f"{path}: {name} holds pickled Python objects, which can run code when they are "
            "loaded; save numbers or strings (`.astype(str)`), or use savh.save_dataset"
        )


def _read_member(
    path: Path, key: str, shape: tuple[int, ...], dtype: np.dtype, sparse: bool
) -> np.ndarray:
    _refuse_pickle(path, repr(key), dtype)
    check_size(path, key, shape, dtype.itemsize)
    with (
        reading(path, *_ERRORS),
        zipfile.ZipFile(path) as archive,
        archive.open(f"{key}.npy") as file,
    ):
        return np.lib.format.read_array(file)


def _sparse_variable(path: Path, prefix: str, found: dict[str, Variable]) -> Variable:
    """Join what `write_npz` stores under `prefix`, or what `scipy.sparse.save_npz` stores."""
    *parts, sides = (found.pop(prefix + part) for part in _SPARSE_PARTS)
    stated = found.pop(prefix + "format", None)
    found.pop(prefix + "_is_array", None)
    form = "csr" if stated is None else str(stated.read(False).astype(str))
    shape = sides.read(False)
    if form not in ("csr", "csc") or shape.shape != (2,) or shape.dtype.kind not in "iu":
        raise ValueError(f"{path} holds a sparse matrix that is not two-dimensional CSR or CSC")

    def read(sparse: bool) -> Any:
        arrays = [part.read(False) for part in parts]
        with reading(path):
            return make_sparse(path, form, arrays, shape.tolist())

    return Variable(path, prefix.rstrip("/_") or None, tuple(shape.tolist()), read)


def write_npz(path: Path, values: Mapping[str, Any]) -> None:
    """Write the values that are not `None`. The file appears whole, or not at all."""
    arrays: dict[str, Any] = {"format_version": FORMAT_VERSION}
    for name, value in values.items():
        if is_sparse(value):
            arrays |= {f"{name}/{part}": getattr(value, part) for part in _SPARSE_PARTS}
        elif value is not None:
            arrays[name] = _without_objects(value, name)
    with replacing(path) as file:
        np.savez(file, **arrays)


def _without_objects(array: np.ndarray, name: str) -> np.ndarray:
    if not array.dtype.hasobject:
        return array
    items = [os.fspath(item) if isinstance(item, Path) else item for item in array.flat]
    are_text = {isinstance(item, str) for item in items}
    if len(are_text) > 1 or not all(map(np.isscalar, items)):
        raise ValueError(f"{name} must be all text or all numbers; write '' for missing text")
    return np.array(items).reshape(array.shape)
