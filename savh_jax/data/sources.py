"""Find the variables that a path stands for: those of a file, its companions, or a folder."""

import re
from collections.abc import Callable
from pathlib import Path

from savh_jax.data.folders import is_picture_name, list_files
from savh_jax.data.matlab import list_matlab
from savh_jax.data.numeric import list_numeric
from savh_jax.data.numpyfiles import list_npy, list_npz
from savh_jax.data.published import WIKI_LISTS, list_nuswide, list_wiki_classes
from savh_jax.data.variables import Variable
from savh_jax.data.vecs import VECS_TYPES, list_vecs

__all__ = ["list_file", "list_variables"]

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_NUSWIDE_DEPTH = 3
_DCMH = re.compile(r"(?P<set>.*?)(?P<kind>[xiyl])all([-_.][^.]*)?\.(mat|h5|hdf5)", re.IGNORECASE)
_LEAR = re.compile(r"(?P<set>.+)_(train|test)_(?P<kind>\w+)\.(hvecs|hvecs32|fvecs?|txt)")
_NOT_IMAGE = ("y", "l", "tags", "annot", "classes")


def _list_hdf5(path: Path) -> list[Variable]:
    from savh_jax.data.hdf5 import list_hdf5  # h5py is slow to import

    return list_hdf5(path)


def _list_mat(path: Path) -> list[Variable]:
    with path.open("rb") as file:
        head = file.read(520)
    is_hdf5 = _HDF5_SIGNATURE in (head[:8], head[512:]) or head.startswith(b"MATLAB 7.3")
    return _list_hdf5(path) if is_hdf5 else list_matlab(path)


_READERS: dict[str, Callable[[Path], list[Variable]]] = {
    ".npz": list_npz,
    ".npy": list_npy,
    ".mat": _list_mat,
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), _list_hdf5),
    **dict.fromkeys(VECS_TYPES, list_vecs),
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat"), list_numeric),
}


def _reader(path: Path) -> Callable[[Path], list[Variable]] | None:
    return list_wiki_classes if path.name in WIKI_LISTS else _READERS.get(path.suffix.lower())


def list_file(path: Path) -> list[Variable]:
    """List the variables of one file."""
    if not path.exists():
        raise FileNotFoundError(f"there is no file or folder {path}")
    if not path.is_file():
        raise ValueError(f"{path} is a pipe or a device; save its contents to a file")
    if (reader := _reader(path)) is None:
        raise ValueError(f"{path} is not a kind of file that holds features: {', '.join(_READERS)}")
    if path.stat().st_size == 0:
        raise ValueError(f"{path} is empty")
    return reader(path)


def list_variables(path: Path) -> list[Variable]:
    """List the variables of a folder, or of a file and those published as one set with it."""
    if not path.is_dir():
        return [variable for file in (path, *_companions(path)) for variable in list_file(file)]
    files = list_files(path, _NUSWIDE_DEPTH)
    if nuswide := list_nuswide(path, files):
        return nuswide
    paths = [path / name for name in files if "/" not in name and _reader(Path(name))]
    if any(map(is_picture_name, files)) and all(_reader(file) is list_numeric for file in paths):
        raise ValueError(f"{path} holds pictures, not features; `savh features` extracts those")
    return [variable for file in paths if file.stat().st_size for variable in list_file(file)]


def _companions(path: Path) -> list[Path]:
    """Return the files beside `path` that hold the other parts of its set."""
    if not path.is_file():
        return []
    if path.name == "raw_features.mat":
        return [file for name in WIKI_LISTS if (file := path.with_name(name)).is_file()]
    for pattern in (_DCMH, _LEAR):
        if own := pattern.fullmatch(path.name):
            others = (pattern.fullmatch(file.name) for file in sorted(path.parent.iterdir()))
            return [path.with_name(other[0]) for other in others if other and _joins(own, other)]
    return []


def _joins(own: re.Match[str], other: re.Match[str]) -> bool:
    """A file of picture features is joined by text and labels, but not by other such features."""
    kind, other_kind = own["kind"].lower(), other["kind"].lower()
    if own[0] == other[0] or own["set"] != other["set"]:
        return False
    if kind == other_kind:
        return own.re is _LEAR  # its training or test half
    return other_kind in _NOT_IMAGE or kind in _NOT_IMAGE
