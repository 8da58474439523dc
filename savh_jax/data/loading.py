"""Read and write data sets."""

import contextlib
import re
from pathlib import Path
from typing import Any

import numpy as np

from savh_jax.checks import check_choice, check_count, is_sparse
from savh_jax.data.assembly import assemble
from savh_jax.data.dataset import Dataset, Split
from savh_jax.data.labels import from_objects
from savh_jax.data.layouts import Contents, Family
from savh_jax.data.readers.files import Variable
from savh_jax.data.readers.numpyfiles import CSR_PARTS, FORMAT_VERSION
from savh_jax.data.readers.sources import list_file, list_variables
from savh_jax.storage.files import replacing
from savh_jax.storage.outputs import Output, check_output

__all__ = ["DATASET_FILE", "load_dataset", "load_labels", "load_matrix", "save_dataset"]

DATASET_FILE = Output("data set", (".npz",))
_SPLIT_PARTS = ("query", "database", "train")
_EXTRA = re.compile(r"ids|captions|(side|split)/.+")  # the arrays that only our own format has
_NUSWIDE_CONCEPTS = 10
_EMOJI = Path(__file__).parent / "emoji" / "emoji_dino.npz"


def load_dataset(
    path: str | Path,
    *,
    image: str | int | None = None,
    text: str | int | None = None,
    labels: str | None = None,
    n_concepts: int | None = None,
) -> Dataset:
    """Read a data set from a file or a folder, with its split if it has one.

    The layouts are listed in docs/data-files.md. Variables with usual names are found by
    themselves; where they are not, the error lists the variables and their shapes.

    Args:
        path: `.npz`, `.mat`, HDF5 or LEAR files, a folder of them, or the built-in `"emoji"`.
        image: the picture features: a variable (`"XAll"`), the stem of a split one (`"I"` for
            `I_tr` and `I_te`), a view's number from 1, or a file.
        text: the text features, named likewise. `"none"` leaves them out.
        labels: the labels, named likewise. `"none"` leaves them out.
        n_concepts: keep this many of the most frequent labels, and the rows that have one. It is
            for NUS-WIDE as published, where the default is 10.

    Example:
        >>> load_dataset("emoji").image.shape
        (1911, 384)
    """
    path = _locate(path)
    variables = list_variables(path)
    contents = Contents(path, [v for v in variables if not _EXTRA.fullmatch(v.name)])
    if n_concepts is not None and contents.layout != "NUS-WIDE":
        raise ValueError(f"n_concepts is for NUS-WIDE as published, which {path} is not")
    n_concepts = _NUSWIDE_CONCEPTS if n_concepts is None else check_count(n_concepts, "n_concepts")
    choices = {"image": image, "text": text, "labels": labels}
    roles = contents.choose(choices)
    contents.check_unused(roles, [r for r in choices if r not in roles and choices[r] is None])
    return _build(path, variables, roles, n_concepts)


def load_matrix(path: str | Path, *, variable: str | None = None, role: str = "image") -> Any:
    """Read one matrix, a row an item: a NumPy array, or SciPy CSR.

    Args:
        path: a `.npy` file, a table of numbers, a LEAR file, or anything that `load_dataset` reads.
        variable: the variable to take, named as for `load_dataset`.
        role: `"image"` or `"text"`: which of a data set's matrices to take. Its rows are in the
            order that `load_dataset` gives them.
    """
    return _load_role(path, variable, check_choice(role, ("image", "text"), "role"))


def load_labels(path: str | Path, *, variable: str | None = None) -> np.ndarray:
    """Read class numbers, class names or a 0/1 matrix, from any file that `load_matrix` reads."""
    return _load_role(path, variable, "labels")


def save_dataset(data: Dataset, path: str | Path) -> None:
    """Write `data` to a `.npz` file, which replaces any that is there, whole or not at all."""
    if not isinstance(data, Dataset):
        raise ValueError(f"data must be a Dataset, but it is a {type(data).__name__}")
    path = check_output(path, DATASET_FILE, overwrite=True)
    values = {name: getattr(data, name) for name in ("image", "text", "labels", "ids", "captions")}
    values |= {f"side/{name}": value for name, value in data.side.items()}
    if data.split is not None:
        values |= {f"split/{part}": getattr(data.split, part) for part in _SPLIT_PARTS}
    arrays: dict[str, Any] = {"format_version": FORMAT_VERSION}
    for name, value in values.items():
        if is_sparse(value):
            arrays |= {f"{name}/{part}": getattr(value, part) for part in CSR_PARTS}
        elif value is not None:
            arrays[name] = from_objects(value, name) if value.dtype.hasobject else value
    with replacing(path) as file:
        np.savez(file, **arrays)


def _locate(path: str | Path) -> Path:
    if not isinstance(path, str | Path):
        raise ValueError(f"path must name a file or a folder, but it is a {type(path).__name__}")
    return _EMOJI if str(path) == "emoji" else Path(path).expanduser()


def _build(path: Path, variables: list[Variable], roles: dict[str, Family], n_concepts: int) -> Any:
    homes = {v.file for v in roles["image"].values() if v.file.suffix.lower() == ".npz"}
    extras = {v.name: v.read() for v in variables if _EXTRA.fullmatch(v.name) and v.file in homes}
    fields = assemble(roles) | {name: extras.get(name) for name in ("ids", "captions")}
    side = {n.removeprefix("side/"): v for n, v in extras.items() if n.startswith("side/")}
    try:
        if any(name.startswith("split/") for name in extras):
            fields["split"] = Split(*(extras.get(f"split/{part}", []) for part in _SPLIT_PARTS))
        data = Dataset(**fields, side=side)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if not any(v.file.is_dir() for v in variables) or np.ndim(data.labels) != 2:
        return data
    # NUS-WIDE keeps its most frequent concepts, in that order, and the rows that have any of them.
    counts = data.labels.sum(axis=0, dtype=np.int64)
    labels = data.labels[:, np.argsort(-counts, kind="stable")[:n_concepts]]
    rows = np.flatnonzero(labels.any(axis=1))
    text = None if data.text is None else data.text[rows]
    return Dataset(image=data.image[rows], text=text, labels=labels[rows], ids=rows)


def _load_role(path: str | Path, variable: str | None, role: str) -> Any:
    path = _locate(path)
    alone = not path.is_dir() and len(variables := list_file(path)) == 1
    contents = Contents(path, variables := variables if alone else list_variables(path), "variable")
    family = contents.only(role) if variable is None else contents.named(str(variable), role)
    roles = {}
    if not alone and (len(family) > 1 or path.suffix.lower() != ".npz"):
        # Where the other roles are clear, they settle which way a matrix lies and its rows.
        with contextlib.suppress(ValueError):
            roles = contents.choose({role: variable})
    if role not in roles:
        return assemble({role: family})[role]
    return getattr(_build(path, variables, roles, _NUSWIDE_CONCEPTS), role)
