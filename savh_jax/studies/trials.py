"""Choosing and describing a split for a command, with the guards against leaks."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from savh_jax.data.dataset import Dataset, Split
from savh_jax.data.splits import make_split
from savh_jax.methods.model import Model
from savh_jax.storage.checksums import checksum

__all__ = [
    "choose_split",
    "describe_model",
    "describe_repeats",
    "describe_split",
    "origin_of",
    "repeat_split",
    "split_for_scoring",
]


def choose_split(
    data: Dataset,
    protocol: str | None,
    n_queries: int | None,
    n_train: int | None,
    seed: int,
    shuffle: bool = True,
) -> Split:
    """`make_split`, by default with the data's own split, or else up to 500 random queries."""
    if protocol == "stored" and n_queries is not None:
        raise ValueError("the protocol 'stored' takes its queries from the file; drop their count")
    protocol = protocol or ("stored" if data.split and n_queries is None else "paper")
    n_queries = max(1, min(500, len(data) // 5)) if n_queries is None else n_queries
    return make_split(data, n_queries, n_train, seed, protocol=protocol, shuffle=shuffle)


def repeat_split(
    data: Dataset,
    protocol: str | None,
    n_queries: int | None,
    n_train: int | None,
    seeds: Iterable[int],
    shuffle: bool,
) -> list[Split]:
    """`choose_split` for each seed. Where it gives the first one's rows again, it is that split."""
    splits = [choose_split(data, protocol, n_queries, n_train, seed, shuffle) for seed in seeds]
    return [splits[0] if _same(split, splits[0], *vars(split)) else split for split in splits]


def _same(first: Split, second: Split, *parts: str) -> bool:
    return not any(np.setxor1d(getattr(first, p), getattr(second, p)).size for p in parts)


def describe_repeats(splits: Sequence[Split], *, seeds_vary: bool = True) -> str:
    """What differs between the repeats that `repeat_split` gave, in a sentence."""
    if len(splits) == 1:
        return "One split and one seed, so no intervals."
    if all(split is splits[0] for split in splits):
        repeats = "seeds on one fixed split"
    elif all(_same(split, splits[0], "query") for split in splits):
        repeats = "draws of the training rows, with the same queries"
    else:
        repeats = "splits"
    own = ", each with its own seed" * (seeds_vary and "seeds" not in repeats)
    return f"Mean of {len(splits)} {repeats}{own}; 95% intervals where the scores differ."


def origin_of(data: Dataset, split: Split | None) -> dict[str, Any]:
    """What to save with a model, so that it is never scored on its own training rows."""
    return {"image": checksum({"image": data.image}), "split": split and vars(split)}


def split_for_scoring(
    data: Dataset,
    origin: Mapping[str, Any] | None,
    protocol: str | None,
    n_queries: int | None,
    seed: int,
    shuffle: bool = True,
) -> tuple[Split, str]:
    """A split whose queries the model has not seen, as far as `origin` tells, and its name."""
    split = choose_split(data, protocol, n_queries, None, seed, shuffle)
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
    about = {"method": model.method, "revision": model.revision}
    return about | {"n_bits": model.n_bits, "bytes": model.n_bytes} | scalars
