"""Deciding which of a user's inputs a method gets, and checking that they are enough."""

from collections.abc import Mapping
from typing import Any

from savh_jax.data.dataset import Dataset
from savh_jax.data.labels import as_label_matrix
from savh_jax.methods.method import Method, Sizes, raw_inputs
from savh_jax.methods.params import Params

__all__ = ["MAX_TRAINING_VALUES", "check_inputs", "named_matrices", "select_inputs"]

MAX_TRAINING_VALUES = 4_000_000_000
"""Training rows times columns, over all inputs. They are held dense: 16 GB in float32."""


def select_inputs(method: Method, data: Dataset, *, use_text: bool) -> dict[str, Any]:
    """The matrices of `data` that `method` may see, under their names as stage results."""
    if method.supervised and data.labels is None:
        raise ValueError(f"the method {method.name!r} is supervised, and needs labels")
    return raw_inputs(
        data.image,
        data.text if use_text and method.text != "unused" else None,
        as_label_matrix(data.labels) if method.supervised else None,
        data.side if method.takes_side else None,
    )


def named_matrices(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """The same matrices as one flat mapping, without the absent ones."""
    side = {f"side {name}": matrix for name, matrix in inputs["raw_side"].items()}
    return {n: x for n, x in inputs.items() if n != "raw_side" and x is not None} | side


def check_inputs(method: Method, params: Params, inputs: Mapping[str, Any], n_rows: int) -> None:
    """Check that `method` can be fitted with `params` on `n_rows` rows of `inputs`."""
    widths = {name: matrix.shape[1] for name, matrix in named_matrices(inputs).items()}
    if method.text == "required" and not ("raw_text" in widths and params.use_text):
        raise ValueError(
            f"the method {method.name!r} learns from paired text, and cannot run "
            + ("without it" if params.use_text else "with use_text=False")
        )
    if n_rows < 2:
        raise ValueError(f"a fit needs at least 2 training rows, but there are {n_rows}")
    if n_rows * sum(widths.values()) > MAX_TRAINING_VALUES:
        raise ValueError(
            f"{n_rows:,} training rows of {sum(widths.values()):,} columns pass the limit of "
            f"{MAX_TRAINING_VALUES:,} values; train on a sample, or drop the rarest words"
        )
    method.check(
        params, Sizes(n_rows, widths["raw_image"], widths.get("raw_text"), widths.get("labels"))
    )
