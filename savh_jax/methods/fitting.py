"""`fit`: the checks before a method runs, and the verdict after."""

import contextlib
import os
import warnings
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from savh_jax.checks import dense_rows
from savh_jax.data.dataset import Dataset
from savh_jax.linalg.basics import float_dtype
from savh_jax.methods.inputs import check_inputs, named_matrices, select_inputs
from savh_jax.methods.method import Method
from savh_jax.methods.model import Model
from savh_jax.methods.params import as_leaf, make_params, plain_values
from savh_jax.methods.stepwise import compiled, run_stepwise
from savh_jax.methods.table import DEFAULT_METHOD, get_method
from savh_jax.storage.checksums import checksum
from savh_jax.storage.journal import Journal, open_journal

__all__ = ["fit"]


def fit(
    image: Any,
    text: Any = None,
    n_bits: int = 64,
    seed: int = 0,
    *,
    method: str = DEFAULT_METHOD,
    side: Mapping[str, Any] | None = None,
    labels: Any = None,
    checkpoint_dir: str | os.PathLike[str] | None = None,
    **params: Any,
) -> Model:
    """Learn a hash function from pictures, with help from their text.

    >>> data = savh.load_dataset("emoji")
    >>> model = savh.fit(data.image, data.text, n_bits=64)
    >>> savh.encode(model, data.image).shape
    (1911, 8)

    Args:
        image: `(n, d)` picture features, of any real dtype.
        text: `(n, e)` text features, dense or SciPy sparse, or `None` for no text.
        n_bits: the length of a code, from 1 to 1,024.
        seed: decides every random choice.
        method: a name that `savh methods` lists.
        side: further named `(n, ·)` matrices, for the methods that take them.
        labels: for the supervised baselines. Any other method refuses them.
        checkpoint_dir: a folder in which a long solver or trainer saves its state. The same call
            then resumes from it.
        **params: the method's parameters.

    Raises:
        ValueError: for bad input, before any work; or if the fit diverged.
    """
    chosen = get_method(method)
    settings = make_params(chosen.params, {"n_bits": n_bits, "seed": seed, **params})
    _refuse_unusable(chosen, side, labels)
    data = Dataset(image, text, labels, side=side or {})
    inputs = select_inputs(chosen, data, use_text=settings.use_text)
    check_inputs(chosen, settings, inputs, len(data))

    with contextlib.ExitStack() as stack:
        journal = Journal()
        if checkpoint_dir is not None:
            identity = {"method": method, "data": checksum(named_matrices(inputs))}
            identity |= {"dtype": float_dtype().name, **plain_values(settings)}
            journal = stack.enter_context(open_journal(checkpoint_dir, identity))
        results = jax.tree.map(lambda x: jax.device_put(dense_rows(x, dtype=float_dtype())), inputs)
        traced = jax.tree.map(as_leaf, settings)
        run_stepwise(
            chosen.pipeline(settings),
            settings,
            results,
            lambda task, needed: compiled(task, traced, needed),
            journal,
            keep=["outcome"],
        )
    return Model(method, settings, **_review(results["outcome"]))


def _refuse_unusable(method: Method, side: Any, labels: Any) -> None:
    """Refuse an input that would silently be ignored."""
    if labels is not None and not method.supervised:
        raise ValueError(
            f"the method {method.name!r} is unsupervised, and must not be given labels"
        )
    if side is not None and not isinstance(side, Mapping):
        raise ValueError("side must map names to matrices, as in side={'place': places}")
    if side and not method.takes_side:
        raise ValueError(f"the method {method.name!r} takes no side information")


def _review(outcome: dict[str, Any]) -> dict[str, Any]:
    """Raise or warn with the messages that apply, and keep the warnings in the model."""
    for message, applies in outcome["errors"].items():
        if applies:
            raise ValueError(message)
    raised = {message: np.True_ for message, applies in outcome["warnings"].items() if applies}
    for message in raised:
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    info = jax.tree.map(lambda leaf: np.asarray(leaf)[()], outcome["info"])
    return outcome | {"info": info, "errors": {}, "warnings": raised}
