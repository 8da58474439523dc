"""A collection of items, and its division into queries, database and training rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from savh_jax.checks import as_matrix, check_same_rows, is_sparse

__all__ = ["Dataset", "Split"]


@dataclass(frozen=True, eq=False)
class Split:
    """Row numbers of the queries, of the database that they search, and of the training rows.

    A query may not be in the database or among the training rows: it would find itself.
    """

    query: np.ndarray
    database: np.ndarray
    train: np.ndarray

    def __post_init__(self) -> None:
        for name in ("query", "database", "train"):
            object.__setattr__(self, name, _as_rows(getattr(self, name), name))
        for name, rows in (("database", self.database), ("training set", self.train)):
            if (shared := np.intersect1d(self.query, rows)).size:
                raise ValueError(
                    f"row {shared[0]} is a query and is also in the {name} "
                    f"({shared.size:,} such rows); that would inflate every score"
                )

    def check_within(self, n_rows: int) -> None:
        """Check that this split belongs to a set of `n_rows` items."""
        last = max(self.query.max(), self.database.max(), self.train.max())
        if last >= n_rows:
            raise ValueError(f"the split names row {last}, but the data has {n_rows:,} rows")


def _as_rows(value: Any, name: str) -> np.ndarray:
    rows = np.asarray(value)
    if rows.size == 0:
        raise ValueError(f"the split has no {name} rows")
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < 0:
        raise ValueError(f"the split's {name} must be a list of row numbers, counting from 0")
    distinct, counts = np.unique(rows, return_counts=True)
    if len(distinct) < len(rows):
        raise ValueError(f"the split's {name} lists row {distinct[counts.argmax()]} more than once")
    return rows.astype(np.int64)


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Features of a collection, a row an item.

    Attributes:
        image: `(n, d)` picture features, of any real dtype.
        text: `(n, e)` text features, dense or SciPy sparse. A row of zeros means no text.
        labels: class numbers or names, or an `(n, c)` 0/1 matrix. They are used for scoring, and
            by the supervised baselines.
        ids: a name for each item.
        captions: each item's text as written.
        side: further named matrices, such as place or author.
        split: the split that was stored with the data, if there was one.
    """

    image: Any
    text: Any = None
    labels: Any = None
    ids: Any = None
    captions: Any = None
    side: Mapping[str, Any] = field(default_factory=dict)
    split: Split | None = None

    def __post_init__(self) -> None:
        checked = {"image": as_matrix(self.image, "image")}
        if self.text is not None:
            checked["text"] = as_matrix(self.text, "text")
        for name in ("labels", "ids", "captions"):
            if (value := getattr(self, name)) is not None:
                checked[name] = value.toarray() if is_sparse(value) else np.atleast_1d(value)
        side = {name: as_matrix(value, f"side[{name!r}]") for name, value in self.side.items()}
        check_same_rows(checked | {f"side[{name!r}]": value for name, value in side.items()})
        for name, value in (checked | {"side": side}).items():
            object.__setattr__(self, name, value)
        if self.split is not None:
            self.split.check_within(len(self))

    def __len__(self) -> int:
        return int(self.image.shape[0])

    def __repr__(self) -> str:
        parts = {name: getattr(self, name) for name in ("image", "text", "labels", "ids")}
        parts = {name: part for name, part in (parts | dict(self.side)).items() if part is not None}
        return f"Dataset({', '.join(f'{name}={part.shape}' for name, part in parts.items())})"
