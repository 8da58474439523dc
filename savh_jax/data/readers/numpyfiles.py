"""NumPy's `.npy` and `.npz` files, and SciPy's sparse `.npz`. Nothing is ever unpickled."""

import functools
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from savh_jax.data.readers.files import Variable, reading

__all__ = ["CSR_PARTS", "FORMAT_VERSION", "list_npy", "list_npz"]

FORMAT_VERSION = 1
CSR_PARTS = ("data", "indices", "indptr", "shape")


def list_npy(path: Path) -> list[Variable]:
    """List the one array of a `.npy` file. It is mapped into memory, and stays on disk."""
    with reading(path), path.open("rb") as file:
        return [Variable(path, None, _shape(file), functools.partial(_load, path))]


def list_npz(path: Path) -> list[Variable]:
    """List the arrays of a `.npz` file. The parts of a sparse matrix are listed as one."""
    with reading(path), zipfile.ZipFile(path) as archive:
        keys = [name[:-4] for name in archive.namelist() if name.endswith(".npy")]
        shapes = {key: _shape(archive.open(f"{key}.npy")) for key in keys}
    if "format_version" in shapes and (version := _load(path, "format_version")) != FORMAT_VERSION:
        raise ValueError(f"{path} has format version {version}; upgrade savh-jax to read it")
    shapes.pop("format_version", None)
    if {"format", "data", "shape"} <= shapes.keys():
        return [_list_sparse(path, None)]
    sparse = []
    for prefix in [key.removesuffix("indptr") for key in keys if key.endswith("indptr")]:
        if (parts := {prefix + part for part in CSR_PARTS}) <= shapes.keys():
            shapes = {key: shape for key, shape in shapes.items() if key not in parts}
            sparse.append(_list_sparse(path, prefix))
    dense = [Variable(path, k, s, functools.partial(_load, path, k)) for k, s in shapes.items()]
    return dense + sparse


def _shape(file: IO[bytes]) -> tuple[int, ...]:
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)[0]
    return np.lib.format.read_array_header_2_0(file)[0]


def _load(path: Path, key: str | None = None) -> Any:
    with reading(path):
        if key is None:
            return np.load(path, mmap_mode="r", allow_pickle=False)
        with np.load(path, allow_pickle=False) as archive:
            return archive[key]


def _list_sparse(path: Path, prefix: str | None) -> Variable:
    """List the CSR matrix whose parts start with `prefix`, or with `None` a whole SciPy file."""
    import scipy.sparse

    def read() -> Any:
        with reading(path), np.load(path, allow_pickle=False) as archive:
            if prefix is None:
                return scipy.sparse.csr_array(scipy.sparse.load_npz(path))
            *parts, shape = (archive[prefix + part] for part in CSR_PARTS)
            return scipy.sparse.csr_array(tuple(parts), tuple(shape))

    name = prefix or ""
    return Variable(path, name.rstrip("/_") or None, (*_load(path, f"{name}shape").flat,), read)
