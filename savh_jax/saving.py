"""`save` and `load`, for models and Hamming indexes."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import jax

from savh_jax.methods.model import Model
from savh_jax.methods.params import plain_values
from savh_jax.methods.table import get_method
from savh_jax.retrieval.index import Index
from savh_jax.storage.archive import Archive, read_manifest

__all__ = [
    "FORMAT_VERSIONS",
    "archive_for",
    "load",
    "load_origin",
    "model_as_tree",
    "model_from_tree",
    "save",
]

FORMAT_VERSIONS = {"model": 1, "code index": 1}


def archive_for(path: str | os.PathLike[str], kind: str) -> Archive:
    """The folder at `path`, as a place for a `"model"` or a `"code index"`."""
    return Archive(path, kind, FORMAT_VERSIONS[kind])


def model_as_tree(model: Model) -> dict[str, Any]:
    """A model in the form that is stored, with its parameters by name."""
    return vars(model) | {"params": plain_values(model.params)}


def model_from_tree(tree: dict[str, Any]) -> Model:
    """Undo `model_as_tree`. Call `get_method` before reading the tree, to define its types."""
    on_device = {name: jax.device_put(tree[name]) for name in ("scalers", "encoders")}
    params = get_method(tree["method"]).params(**tree["params"])
    return dataclasses.replace(Model(**tree), params=params, **on_device)


def save(value: Model | Index, path: str | os.PathLike[str], *, origin: Any = None) -> None:
    """Save a model or an index as the folder `path`.

    One saved there before is replaced, in a single step: a save that fails or is killed leaves it
    whole. Any other file or folder at `path` is refused. `origin` is a tree of plain values and
    arrays to keep with a model, such as its split; `load_origin` reads it.
    """
    if isinstance(value, Model):
        tree = {"model": model_as_tree(value), "origin": origin}
        archive_for(path, "model").write(tree, about={"method": value.method})
    elif isinstance(value, Index):
        archive_for(path, "code index").write(value)
    else:
        raise ValueError(f"save takes a model or an index, then a path; got {type(value).__name__}")


def load(path: str | os.PathLike[str]) -> Any:
    """Load the model or index that `save` wrote. No stored code is run."""
    if read_manifest(Path(path).expanduser())["kind"] == "code index":
        return archive_for(path, "code index").read()
    return model_from_tree(_model_archive(path).read()["model"])


def load_origin(path: str | os.PathLike[str]) -> Any:
    """Load the `origin` that a model was saved with."""
    return _model_archive(path).read(only=["origin"])["origin"]


def _model_archive(path: str | os.PathLike[str]) -> Archive:
    archive = archive_for(path, "model")
    get_method(archive.manifest()["about"]["method"])
    return archive
