"""`save` and `load`, for models and Hamming indexes."""

import dataclasses
import os
from typing import Any

import jax

from savh_jax.checks import check_count
from savh_jax.methods.model import Model
from savh_jax.methods.params import plain_values
from savh_jax.methods.table import get_method
from savh_jax.retrieval.index import Index, as_codes
from savh_jax.storage.archive import Archive
from savh_jax.storage.manifest import read_manifest
from savh_jax.storage.outputs import local_path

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
    model = dataclasses.replace(Model(**tree), params=params, **on_device)
    _check_parts(model)
    return model


def _check_parts(model: Model) -> None:
    """Refuse a model whose parts do not fit, which a manifest with no checksum may describe."""
    if not model.encoders or not set(model.encoders) <= {"image", "text"}:
        raise ValueError(f"its hash functions are for {list(model.encoders)}")
    for modality, encoder in model.encoders.items():
        scaler = model.scalers[modality]
        row = jax.ShapeDtypeStruct((1, scaler.n_features), "float32")
        real = jax.eval_shape(lambda x, scaler=scaler, encoder=encoder: encoder(scaler(x)), row)
        if real.shape != (1, model.n_bits):
            raise ValueError(f"n_bits is {model.n_bits}, but its codes have {real.shape[1]} bits")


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
        archive_for(path, "model").write(tree, about={"method": value.method}, shared=shared)
    elif isinstance(value, Index):
        archive_for(path, "code index").write(value, shared=shared)
    else:
        raise ValueError(f"save takes a model or an index, then a path; got {type(value).__name__}")


def load(path: str | os.PathLike[str]) -> Any:
    """Load the model or index that `save` wrote. No stored code is run."""
    if read_manifest(local_path(path))["kind"] == "code index":
        archive = archive_for(path, "code index")
        return archive.consistently(lambda: _checked(archive.read()))
    archive = archive_for(path, "model")
    return archive.consistently(lambda: model_from_tree(_read_part(archive, "model")))


def load_origin(path: str | os.PathLike[str]) -> Any:
    """Load the `origin` that a model was saved with."""
    archive = archive_for(path, "model")
    return archive.consistently(lambda: _read_part(archive, "origin"))


def _read_part(archive: Archive, name: str) -> Any:
    get_method(archive.manifest()["about"]["method"])  # defines the types of its model
    return archive.read(only=[name])[name]


def _checked(index: Index) -> Index:
    as_codes(index.codes, "its codes", check_count(index.n_bits, "n_bits"))
    return index
