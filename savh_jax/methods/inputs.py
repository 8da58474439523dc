"""Deciding which of a user's inputs a method gets, and checking that they are enough."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax

from savh_jax.data.dataset import Dataset, Split
from savh_jax.data.labels import as_label_matrix
from savh_jax.encoders.columns import columns_in_use
from savh_jax.encoders.outsized import is_ordinary
from savh_jax.methods.method import Method, Sizes, named_matrices
from savh_jax.methods.params import Params
from savh_jax.tracing.precision import check_precision

__all__ = [
    "MAX_TRAINING_VALUES",
    "are_ordinary",
    "check_inputs",
    "check_splits",
    "select_inputs",
    "training_inputs",
]

MAX_TRAINING_VALUES = 4_000_000_000
"""Training rows times columns, over all inputs. They are held dense: 16 GB in float32."""


def check_splits(data: Any, splits: Any) -> None:
    """Check that these are a data set and a list of its splits."""
    if not isinstance(data, Dataset):
        raise ValueError(f"data must be a savh.Dataset, but it is {type(data).__name__}")
    if not (isinstance(splits, Sequence) and all(isinstance(one, Split) for one in splits)):
        raise ValueError("split must be a savh.Split; see savh.make_split")
    for split in splits:
        split.check_within(len(data))


def select_inputs(method: Method, data: Dataset, *, use_text: bool) -> dict[str, Any]:
    """The matrices of `data` that `method` may see, as the arguments of its pure fit."""
    if method.supervised and data.labels is None:
        raise ValueError(f"the method {method.name!r} is supervised, and needs labels")
    return {
        "image": data.image,
        "text": data.text if use_text and method.text != "unused" else None,
        "labels": as_label_matrix(data.labels) if method.supervised else None,
        "side": dict(data.side) if method.takes_side else {},
    }


def training_inputs(
    method: Method, params: Params, data: Dataset, rows: Any = slice(None)
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Check that `method` can be fitted on some rows. Returns them, and which columns are kept."""
    inputs = jax.tree.map(lambda x: x[rows], select_inputs(method, data, use_text=params.use_text))
    columns = jax.tree.map(columns_in_use, inputs)
    inputs = jax.tree.map(lambda matrix, kept: matrix[:, kept], inputs, columns)
    check_inputs(method, params, inputs, inputs["image"].shape[0])
    return inputs, columns


def are_ordinary(inputs: Mapping[str, Any], rows: Any) -> bool:
    """Say whether some training rows have no column, in any input, that dwarfs the others."""
    return all(is_ordinary(x, rows) for x in jax.tree.leaves({**inputs, "labels": None}))


def check_inputs(method: Method, params: Params, inputs: Mapping[str, Any], n_rows: int) -> None:
    """Check that `method` can be fitted with `params` on `n_rows` rows as wide as `inputs`."""
    widths = {name: matrix.shape[1] for name, matrix in named_matrices(inputs).items()}
    if method.text == "required" and "text" not in widths:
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
    check_precision(params.matmul_precision)
    method.check(params, Sizes(n_rows, widths["image"], widths.get("text"), widths.get("labels")))
