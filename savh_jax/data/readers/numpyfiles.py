"""Arrays that NumPy reads: `.npy`, `.npz` and LEAR's vector files. Nothing is ever unpickled."""

import functools
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy

from savh_jax.data.readers.files import Variable, reading

__all__ = ["CSR_PARTS", "FORMAT_VERSION", "VECS_TYPES", "list_npy", "list_npz", "list_vecs"]

FORMAT_VERSION = 1
CSR_PARTS = ("data", "indices", "indptr", "shape")
_SCIPY_PARTS = ("format", "row", "col", "coords", "offsets", "_is_array")
VECS_TYPES = {".hvecs": "<u2", ".hvecs32": "<u4", ".fvec": "<f4", ".fvecs": "<f4"}


def list_npy(path: Path) -> list[Variable]:
    """List the one array of a `.npy` file. It is mapped into memory, and stays on disk."""
    with reading(path), path.open("rb") as file:
        return [Variable(path, None, _shape(file), functools.partial(_read, path, None))]


def list_vecs(path: Path) -> list[Variable]:
    """List the matrix of a LEAR file. There is no header: a row is its length, then its values."""
    with reading(path):
        values = np.memmap(path, VECS_TYPES[path.suffix.lower()], "r")
        lengths = values.view(f"<u{values.itemsize}")
        if len(values) % (step := int(lengths[0]) + 1) or (lengths[::step] != step - 1).any():
            raise ValueError(f"it is cut short, or not all its rows have {step - 1:,} values")
    matrix = values.reshape(-1, step)[:, 1:]
    return [Variable(path, None, matrix.shape, lambda: np.array(matrix))]


def list_npz(path: Path) -> list[Variable]:
    """List the arrays of a `.npz` file. The parts of a sparse matrix are listed as one."""
    with reading(path), zipfile.ZipFile(path) as members, np.load(path) as archive:
        if (version := archive.get("format_version", 1)) != FORMAT_VERSION:
            raise ValueError(f"it has format version {version}; upgrade savh-jax")
        sparse = {key[:-6] for key in archive if key.endswith("indptr") or key == "format"}
        sparse = {prefix for prefix in sparse if f"{prefix}shape" in archive}
        shapes = {prefix: tuple(archive[f"{prefix}shape"].tolist()) for prefix in sorted(sparse)}
        parts = {prefix + part for prefix in sparse for part in (*CSR_PARTS, *_SCIPY_PARTS)}
        for key in (name[:-4] for name in members.namelist() if name.endswith(".npy")):
            if key not in parts and key != "format_version":
                shapes[key] = _shape(members.open(f"{key}.npy"))
    readers = {key: functools.partial(_read, path, key) for key in shapes}
    return [Variable(path, key.rstrip("/_") or None, shapes[key], readers[key]) for key in shapes]


def _shape(file: IO[bytes]) -> tuple[int, ...]:
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)[0]
    return np.lib.format.read_array_header_2_0(file)[0]


def _read(path: Path, key: str | None) -> Any:
    with reading(path):
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if key is None or key in loaded:
            return loaded if key is None else loaded[key]
        if not key and "format" in loaded:
            return scipy.sparse.csr_array(scipy.sparse.load_npz(path))
        *parts, shape = (loaded[key + part] for part in CSR_PARTS)
        return scipy.sparse.csr_array(tuple(parts), tuple(shape))
