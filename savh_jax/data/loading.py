"""Read and write data sets."""

import os
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from savh_jax.checks import as_matrix, is_sparse
from savh_jax.data.dataset import Dataset, Split

__all__ = ["load_dataset", "load_emoji", "load_matrix", "save_dataset"]

FORMAT_VERSION = 1
_CSR_PARTS = ("data", "indices", "indptr", "shape")
_SPLIT_PARTS = ("query", "database", "train")


def load_emoji() -> Dataset:
    """Return the built-in set: 1,911 emoji with DINOv2 features, keywords and 99 classes."""
    with resources.as_file(resources.files("savh_jax.data") / "emoji" / "emoji_dino.npz") as path:
        return load_dataset(path)


def load_dataset(
    path: str | Path,
    *,
    image: str | None = None,
    text: str | None = None,
    labels: str | None = None,
) -> Dataset:
    """Read a data set file, or the built-in set `"emoji"`. The keywords name variables."""
    if str(path) == "emoji":
        return load_emoji()
    arrays = _read_archive(Path(path))
    for name in (image or "image", text, labels):
        if name is not None and name not in arrays:
            raise ValueError(f"{path} has no variable {name!r}; it holds {', '.join(arrays)}")
    split = None
    if "split/query" in arrays:
        split = Split(*(arrays[f"split/{part}"] for part in _SPLIT_PARTS))
    return Dataset(
        image=arrays[image or "image"],
        text=arrays.get(text or "text"),
        labels=arrays.get(labels or "labels"),
        ids=arrays.get("ids"),
        captions=arrays.get("captions"),
        side={name[5:]: value for name, value in arrays.items() if name.startswith("side/")},
        split=split,
    )


def load_matrix(path: str | Path, *, variable: str | None = None, role: str = "image") -> Any:
    """Read one matrix, a row an item."""
    if Path(path).suffix == ".npy":
        return as_matrix(np.load(path, mmap_mode="r"), str(path))
    if Path(path).suffix in (".csv", ".txt"):
        delimiter = "," if Path(path).suffix == ".csv" else None
        return as_matrix(np.loadtxt(path, delimiter=delimiter, ndmin=2), str(path))
    return getattr(load_dataset(path, **{role: variable}), role)


def _read_archive(path: Path) -> dict[str, Any]:
    with np.load(path) as archive:
        arrays = dict(archive)
    if (version := arrays.pop("format_version", 1)) > FORMAT_VERSION:
        raise ValueError(f"{path} has format version {version}; upgrade savh-jax to read it")
    for name in [key.removesuffix("/indptr") for key in arrays if key.endswith("/indptr")]:
        from scipy.sparse import csr_array

        data, indices, indptr, shape = (arrays.pop(f"{name}/{part}") for part in _CSR_PARTS)
        arrays[name] = csr_array((data, indices, indptr), shape=tuple(shape))
    return arrays


def save_dataset(data: Dataset, path: str | Path) -> None:
    """Write `data` to an `.npz` file. The file appears whole or not at all."""
    values = {name: getattr(data, name) for name in ("image", "text", "labels", "ids", "captions")}
    values |= {f"side/{name}": value for name, value in data.side.items()}
    if data.split is not None:
        values |= {f"split/{part}": getattr(data.split, part) for part in _SPLIT_PARTS}
    arrays: dict[str, Any] = {"format_version": FORMAT_VERSION}
    for name, value in values.items():
        if is_sparse(value):
            arrays |= {f"{name}/{part}": getattr(value, part) for part in _CSR_PARTS}
        elif value is not None:
            arrays[name] = value.astype(str) if value.dtype == object else value
    partial = Path(f"{path}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            np.savez(file, **arrays)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
