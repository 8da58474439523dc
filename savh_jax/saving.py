"""`save` and `load`, for models and Hamming indexes."""

import os
from typing import Any

import jax

from savh_jax.checks import check_count
from savh_jax.methods.method import Method
from savh_jax.methods.model import Model
from savh_jax.retrieval.index import Index, as_codes
from savh_jax.storage.archive import Archive
from savh_jax.storage.manifest import read_manifest
from savh_jax.storage.outputs import local_path
from savh_jax.stored_models import model_as_tree, model_from_tree, with_method

__all__ = [
    "FORMAT_VERSIONS",
    "archive_for",
    "load",
    "load_origin",
    "save",
]

FORMAT_VERSIONS = {"model": 3, "code index": 1}


def archive_for(path: str | os.PathLike[str], kind: str) -> Archive:
    """The folder at `path`, as a place for a `"model"` or a `"code index"`."""
    return Archive(path, kind, FORMAT_VERSIONS[kind])


def save(value: Model | Index, path: str | os.PathLike[str], *, origin: Any = None) -> None:
    """Save a model or an index as the folder `path`.

    One saved there before is replaced, in a single step: a save that fails or is killed leaves it
    whole. Any other file or folder at `path` is refused. `origin` is a tree of plain values and
    arrays to keep with a model, such as its split; `load_origin` reads it.

    Under `jax.distributed`, one process may call it, or all; the first to come writes.
    """
    shared = jax.process_count() > 1
    if isinstance(value, Model):
        tree = {"model": model_as_tree(value), "origin": origin}
        model_from_tree(tree["model"])  # what `load` would refuse replaces nothing
        archive_for(path, "model").write(tree, about={"method": value.method}, shared=shared)
    elif isinstance(value, Index):
        archive_for(path, "code index").write(_checked(value), shared=shared)
    else:
        raise ValueError(f"save takes a model or an index, then a path; got {type(value).__name__}")


def load(path: str | os.PathLike[str], *, method: str | Method | None = None) -> Any:
    """Load the model or index that `save` wrote. No code that the folder names is run.

    Args:
        path: the folder.
        method: the method that fitted the model. It is needed only if an encoder is of its own
            making, such as a Flax module, and not one of the built-in kinds.
    """
    if read_manifest(local_path(path))["kind"] == "code index":
        archive = archive_for(path, "code index")
        return archive.consistently(lambda: _checked(archive.read()))
    archive = archive_for(path, "model")
    model = archive.consistently(lambda: model_from_tree(archive.read(only=["model"])["model"]))
    return with_method(model, method)


def load_origin(path: str | os.PathLike[str]) -> Any:
    """Load the `origin` that a model was saved with."""
    archive = archive_for(path, "model")
    return archive.consistently(lambda: archive.read(only=["origin"])["origin"])


def _checked(index: Index) -> Index:
    as_codes(index.codes, "its codes", check_count(index.n_bits, "n_bits"))
    return index
