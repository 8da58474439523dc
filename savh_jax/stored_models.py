"""A model in the form that is stored, which needs none of its method's code to be read."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np

from savh_jax.checks import check_count

# Importing these defines the record types that a stored model may name.
from savh_jax.encoders import (  # noqa: F401
    kernel,
    linear,
    network,
    nonlinear,
    sparse_coding,
    vocabulary,
    voting,
)
from savh_jax.hosts import is_key, to_host
from savh_jax.linalg.basics import float_dtype
from savh_jax.methods.method import Method
from savh_jax.methods.model import Model
from savh_jax.methods.params import Params, make_params, plain_values
from savh_jax.methods.revisions import check_revision
from savh_jax.methods.table import METHODS, get_method
from savh_jax.records import STORED_TYPES, static
from savh_jax.tracing.precision import FULL

__all__ = ["model_as_tree", "model_from_tree", "with_method"]


def model_as_tree(model: Model) -> dict[str, Any]:
    """Parameters go by name. Of an encoder of the user's own, only the arrays are kept."""
    encoders = {
        modality: one if _is_stored(jax.tree.structure(one)) else to_host(_named_leaves(one))
        for modality, one in model.encoders.items()
    }
    return vars(model) | {"params": plain_values(model.params), "encoders": encoders}


def model_from_tree(tree: dict[str, Any]) -> Model:
    """Undo `model_as_tree`, but for a user's own encoders, which `with_method` rebuilds.

    The stored name is looked up among the built-in methods alone, so no other code is run.
    """
    model = Model(**tree)
    values = {"matmul_precision": FULL, **tree["params"]}  # there was once no other
    check_count(model.revision, "its revision")
    on_device = {name: jax.device_put(tree[name]) for name in ("scalers", "encoders")}
    model = dataclasses.replace(model, params=_params_of(model, values), **on_device)
    # A manifest of format 1 has no checksum, so an edit may have left parts that do not fit.
    if not model.encoders or not set(model.encoders) <= {"image", "text"}:
        raise ValueError(f"its hash functions are for {list(model.encoders)}")
    for modality, encoder in model.encoders.items():
        width = model.n_bits if isinstance(encoder, dict) else model.shape_of_two_rows(modality)[1]
        if width != model.n_bits:
            raise ValueError(f"n_bits is {model.n_bits}, but its codes have {width} bits")
    return model


def with_method(model: Model, method: str | Method | None) -> Model:
    """Give a model that has just been read the parts that are its method's own code."""
    chosen = None if method is None else get_method(method)
    lost_its_name = model.trained_on and model.method in METHODS  # to a later built-in method
    if chosen and chosen.name != model.method and not lost_its_name:
        raise ValueError(f"the model was fitted by {model.method!r}, not {chosen.name!r}")
    if chosen and model.trained_on and chosen.revision == model.revision:
        model = dataclasses.replace(model, params=make_params(chosen.params, vars(model.params)))
    encoders = {
        modality: _rebuilt(model, modality, chosen) if isinstance(one, dict) else one
        for modality, one in model.encoders.items()
    }
    return dataclasses.replace(model, encoders=encoders)


def _params_of(model: Model, values: dict[str, Any]) -> Params:
    """The parameters that the model was fitted with, and none that its method has gained since."""
    if not model.trained_on and model.method in METHODS:
        method = get_method(model.method)
        has_gained = values.keys() < vars(method.params()).keys()
        if method.revision == model.revision and not has_gained:
            return method.params(**values)
    return _plain_params(values)


def _is_stored(structure: Any) -> bool:
    node = structure.node_data()
    is_known = node is None or node[0] in (tuple, list, type(None), *STORED_TYPES.values())
    return is_known and all(map(_is_stored, structure.children()))


def _named_leaves(tree: Any) -> dict[str, Any]:
    return {jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def _plain_params(values: dict[str, Any]) -> Params:
    """A record for the parameters of a method, or a revision, whose code is not at hand."""
    return _plain_class(*values)(**values)


@functools.cache
def _plain_class(*names: str) -> type[Params]:
    own = [(name, Any, static(default=None)) for name in names if name not in vars(Params())]
    for_pickle = {"__reduce__": lambda self: (_plain_params, (vars(self),))}
    cls = dataclasses.make_dataclass(
        "StoredParams", own, bases=(Params,), namespace=for_pickle, frozen=True
    )
    return jax.tree_util.register_dataclass(cls)


def _rebuilt(model: Model, modality: str, method: Method | None) -> Any:
    """Put saved arrays into the encoder that the method would make. Nothing is computed."""
    if method is None:
        raise ValueError(
            f"the {modality} encoder of this {model.method!r} model is that method's own code; "
            "name the method too, as in savh.load(path, method=MINE) or with --method"
        )
    remedy = "its encoder is that revision's own code, so name that revision"
    check_revision(method, model.revision, "the model", remedy)
    shapes = {name: jax.ShapeDtypeStruct(shape, float_dtype()) for name, shape in model.trained_on}
    side = {n.removeprefix("side "): shapes.pop(n) for n in [*shapes] if n.startswith("side ")}
    empty = jax.eval_shape(method.fit, model.params, **shapes, side=side).encoders.get(modality)
    wanted, saved = _named_leaves(empty), model.encoders[modality]
    assert isinstance(saved, dict)
    leaves = {
        n: jax.random.wrap_key_data(x) if is_key(wanted.get(n)) else x for n, x in saved.items()
    }
    if jax.tree.map(np.shape, leaves) != jax.tree.map(np.shape, wanted):
        raise ValueError(f"{method.name!r} no longer makes an encoder of the saved model's shape")
    return jax.tree.unflatten(jax.tree.structure(empty), [leaves[name] for name in wanted])
