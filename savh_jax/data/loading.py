"""Read and write data sets."""

import contextlib
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from savh_jax.checks import check_choice, check_count
from savh_jax.data.assembly import assemble
from savh_jax.data.dataset import Dataset, Split
from savh_jax.data.layouts import Catalogue, Family, choose_roles
from savh_jax.data.numpyfiles import write_npz
from savh_jax.data.published import is_nuswide, keep_frequent_concepts
from savh_jax.data.sources import list_file, list_variables
from savh_jax.data.variables import Variable
from savh_jax.storage.outputs import Output, check_output

__all__ = ["DATASET_FILE", "load_dataset", "load_labels", "load_matrix", "save_dataset"]

DATASET_FILE = Output("data set", (".npz",))
_ROLES = ("image", "text", "labels")
_SPLIT_PARTS = ("query", "database", "train")
_NUSWIDE_CONCEPTS = 10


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
    if n_concepts is not None:
        check_count(n_concepts, "n_concepts")
        if not is_nuswide(variables):
            raise ValueError(f"n_concepts is for NUS-WIDE as published, which {path} is not")
    catalogue = Catalogue(path, [variable for variable in variables if not _is_extra(variable)])
    roles = choose_roles(catalogue, {"image": image, "text": text, "labels": labels})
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
    write_npz(path, values)


def _locate(path: str | Path) -> Path:
    if not isinstance(path, str | Path):
        raise ValueError(f"path must name a file or a folder, but it is a {type(path).__name__}")
    if str(path) == "emoji":
        return Path(str(resources.files("savh_jax.data") / "emoji" / "emoji_dino.npz"))
    return Path(path).expanduser()


def _is_extra(variable: Variable) -> bool:
    """Say whether this is one of the arrays that only our own format has."""
    name = variable.name
    own_name = name in ("ids", "captions") or name.startswith(("side/", "split/"))
    return own_name and variable.file.suffix.lower() == ".npz"


def _from_extras(extras: dict[str, Any]) -> dict[str, Any]:
    fields = {name: extras.get(name) for name in ("ids", "captions")}
    fields["side"] = {
        n.removeprefix("side/"): v for n, v in extras.items() if n.startswith("side/")
    }
    if any(name.startswith("split/") for name in extras):
        fields["split"] = Split(
            *(extras.get(f"split/{part}", np.zeros(0)) for part in _SPLIT_PARTS)
        )
    return fields


def _build(
    path: Path, variables: list[Variable], roles: dict[str, Family], n_concepts: int | None = None
) -> Dataset:
    home = next(iter(roles["image"].values())).file
    extras = {v.name: v.read(False) for v in variables if _is_extra(v) and v.file == home}
    arrays = assemble(roles)
    try:
        data = Dataset(**(arrays | _from_extras(extras)))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if is_nuswide(variables):
        return keep_frequent_concepts(data, n_concepts or _NUSWIDE_CONCEPTS)
    return data


def _load_role(path: str | Path, variable: str | None, role: str) -> Any:
    path = _locate(path)
    alone = not path.is_dir() and len(variables := list_file(path)) == 1
    if not alone:
        variables = list_variables(path)
    catalogue = Catalogue(path, variables, option="variable")
    family = catalogue.only(role) if variable is None else catalogue.named(variable, role)
    roles = None
    if not alone and (len(family) > 1 or path.suffix.lower() != ".npz"):
        # Where the other roles are clear, they settle which way a matrix lies and its rows.
        with contextlib.suppress(ValueError):
            roles = choose_roles(catalogue, dict.fromkeys(_ROLES) | {role: variable})
    if roles is None or role not in roles:
        return assemble({role: family})[role]
    return getattr(_build(path, variables, roles), role)
