"""Find the variables that a path stands for: those of a file, its companions, or a folder."""

import re
from collections.abc import Callable
from pathlib import Path

from savh_jax.data.folders import is_picture_name, list_files
from savh_jax.data.readers.files import Variable
from savh_jax.data.readers.numeric import list_numeric
from savh_jax.data.readers.numpyfiles import list_npy, list_npz
from savh_jax.data.readers.published import READERS, WIKI_LISTS, list_nuswide

__all__ = ["MATLAB_SUFFIXES", "list_file", "list_variables"]

MATLAB_SUFFIXES = (".mat", ".h5", ".hdf5", ".hdf")
_NUSWIDE_DEPTH = 3
_DCMH = re.compile(r"(?P<set>.*?)(?P<kind>[xiyl])all([-_.][^.]*)?\.(mat|h5|hdf5)", re.IGNORECASE)
_LEAR = re.compile(r"(?P<set>.+)_(train|test)_(?P<kind>\w+)\.(hvecs|hvecs32|fvecs?|txt)")
_NOT_IMAGE = ("y", "l", "tags", "annot", "classes")


def _list_matlab(path: Path) -> list[Variable]:
    from savh_jax.data.readers.matlab import list_matlab  # h5py and SciPy are slow to import

    return list_matlab(path)


_READERS: dict[str, Callable[[Path], list[Variable]]] = {
    ".npz": list_npz,
    ".npy": list_npy,
    **dict.fromkeys(MATLAB_SUFFIXES, _list_matlab),
    **READERS,
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat"), list_numeric),
}


def _reader(path: Path) -> Callable[[Path], list[Variable]] | None:
    return _READERS.get(path.name) or _READERS.get(path.suffix.lower())


def list_file(path: Path) -> list[Variable]:
    """List the variables of one file."""
    if not path.exists():
        raise FileNotFoundError(f"there is no file or folder {path}")
    if not path.is_file() or not path.stat().st_size:
        raise ValueError(f"{path} is empty, or is a pipe; save its contents to a file")
    if (reader := _reader(path)) is None:
        raise ValueError(f"{path} is not a kind of file that holds features: {', '.join(_READERS)}")
    return reader(path)


def list_variables(path: Path) -> list[Variable]:
    """List the variables of a folder, or of a file and those published as one set with it."""
    if not path.is_dir():
        return list_file(path) + [v for file in _companions(path) for v in list_file(file)]
    files = list_files(path, _NUSWIDE_DEPTH)
    if nuswide := list_nuswide(path, files):
        return nuswide
    paths = [path / name for name in files if "/" not in name and _reader(Path(name))]
    if any(map(is_picture_name, files)) and all(_reader(file) is list_numeric for file in paths):
        raise ValueError(f"{path} holds pictures, not features; `savh features` extracts those")
    return [variable for file in paths if file.stat().st_size for variable in list_file(file)]


def _companions(path: Path) -> list[Path]:
    """Return the files beside `path` that hold the other parts of its set."""
    if path.name == "raw_features.mat":
        return [file for name in WIKI_LISTS if (file := path.with_name(name)).is_file()]
    if own := _DCMH.fullmatch(path.name) or _LEAR.fullmatch(path.name):
        others = (own.re.fullmatch(file.name) for file in sorted(path.parent.iterdir()))
        return [path.with_name(other[0]) for other in others if other and _joins(own, other)]
    return []


def _joins(own: re.Match[str], other: re.Match[str]) -> bool:
    """A file of picture features is joined by text and labels, but not by other such features."""
    kinds = {own["kind"].lower(), other["kind"].lower()}
    is_wanted = own.re is _LEAR if len(kinds) == 1 else not kinds.isdisjoint(_NOT_IMAGE)
    return is_wanted and own[0] != other[0] and own["set"] == other["set"]
