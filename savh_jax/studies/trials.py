"""Choosing and describing a split for a command, with the guards against leaks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from savh_jax.data.dataset import Dataset, Split
from savh_jax.data.splits import make_split
from savh_jax.methods.model import Model
from savh_jax.storage.checksums import checksum

__all__ = [
    "choose_split",
    "describe_model",
    "describe_split",
    "origin_of",
    "split_for_scoring",
]


def choose_split(
    data: Dataset, protocol: str | None, n_queries: int | None, n_train: int | None, seed: int
) -> Split:
    """`make_split`, by default with the data's own split, or else up to 500 random queries."""
    if protocol == "stored" and n_queries is not None:
        raise ValueError("the protocol 'stored' takes its queries from the file; drop their count")
    protocol = protocol or ("stored" if data.split and n_queries is None else "paper")
    n_queries = max(1, min(500, len(data) // 5)) if n_queries is None else n_queries
    return make_split(data, n_queries, n_train, seed, protocol=protocol)


def origin_of(data: Dataset, split: Split | None) -> dict[str, Any]:
    """What to save with a model, so that it is never scored on its own training rows."""
    return {"image": checksum({"image": data.image}), "split": split and vars(split)}


def split_for_scoring(
    data: Dataset,
    origin: Mapping[str, Any] | None,
    protocol: str | None,
    n_queries: int | None,
    seed: int,
) -> tuple[Split, str]:
    """A split whose queries the model has not seen, as far as `origin` tells, and its name."""
    split = choose_split(data, protocol, n_queries, None, seed)
    name = f"protocol {protocol or ('stored' if data.split and n_queries is None else 'paper')}"
    if origin is None or origin["image"] != checksum({"image": data.image}):
        return split, name
    if origin["split"] is None:
        raise ValueError(
            "the model was fitted on every row of this data, so no row can serve as a query; "
            "fit it with --queries 500 to set some aside"
        )
    saved = Split(**origin["split"])
    if protocol is None and n_queries is None:
        return saved, "the model's own split"
    if seen := len(np.intersect1d(split.query, saved.train)):
        raise ValueError(
            f"{seen:,} of these queries were the model's training rows; leave out --protocol and "
            "--queries to use the split saved with it"
        )
    return split, name


def describe_split(split: Split, *, train: bool = True) -> str:
    """A split's sizes, in words."""
    sizes = f"{len(split.query):,} queries, {len(split.database):,} in the database"
    return f"{sizes}, {len(split.train):,} training rows" if train else sizes


def describe_model(model: Model) -> dict[str, Any]:
    """A model's method, size and scalar diagnostics."""
    scalars = {name: v.item() for name, v in model.info.items() if isinstance(v, np.generic)}
    return {"method": model.method, "n_bits": model.n_bits, "bytes": model.n_bytes} | scalars
