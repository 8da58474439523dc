"""A data set and its splits, as the arrays that a compiled sweep takes."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Int

from savh_jax.checks import check_choice, check_count, dense_rows
from savh_jax.data.dataset import Dataset, Split
from savh_jax.data.labels import pack_labels
from savh_jax.linalg.basics import float_dtype
from savh_jax.methods.inputs import select_inputs
from savh_jax.methods.table import DEFAULT_METHOD, get_method
from savh_jax.records import record, static

__all__ = ["METRICS", "TASKS", "Rows", "SweepData", "check_scoring", "sweep_data"]

TASKS = ("image-to-image", "image-to-text", "text-to-image", "text-to-text")
METRICS = ("map", "agreement")
_MAX_RESULTS = 100_000_000


@record
class Rows:
    """The rows of a matrix that any split uses for one purpose, and which of them each uses."""

    table: Any
    index: Int[Array | np.ndarray, "n_splits n"]

    def of(self, split: Int[Array, ""]) -> Array:
        # One split's rows are stored in its own order, so that they need no copy.
        return self.table if len(self.index) == 1 else self.table[self.index[split]]


@record
class SweepData:
    """All that a sweep reads. A "truth" is packed labels, or for `"agreement"` features."""

    train: dict[str, Any]
    query: Rows
    database: Rows
    query_truth: Rows
    database_truth: Rows
    k: int = static()
    modalities: tuple[str, ...] = static()
    metric: str = static()


def check_scoring(data: Dataset, method: str, task: str, metric: str, *, use_text: bool) -> None:
    """Check that this task can be scored on this data."""
    if check_choice(metric, METRICS, "metric") == "map" and data.labels is None:
        raise ValueError("mAP needs labels, and the data has none; metric='agreement' needs none")
    if "text" not in check_choice(task, TASKS, "task"):
        return
    if not get_method(method).encodes_text:
        raise ValueError(f"the task {task!r} encodes text, which the method {method!r} cannot")
    if data.text is None or not use_text:
        raise ValueError(f"the task {task!r} needs text in the data, and use_text=True")


def sweep_data(
    data: Dataset,
    split: Split | Sequence[Split],
    *,
    method: str = DEFAULT_METHOD,
    k: int = 100,
    task: str = "image-to-image",
    metric: str = "map",
    use_text: bool = True,
) -> SweepData:
    """Gather the arrays for `sweep_grid`. Several splits must have the same sizes.

    The arguments are those of `sweep`. Labels reach the training inputs only if `method` is
    supervised, and sparse text is made dense only for the rows that are used.
    """
    splits = [split] if isinstance(split, Split) else list(split)
    check_scoring(data, method, task, metric, use_text=use_text)
    k = min(check_count(k, "k"), len(splits[0].database))
    if k * len(splits[0].query) > _MAX_RESULTS:
        raise ValueError(
            f"k = {k:,} for {len(splits[0].query):,} queries passes a sweep's limit of "
            f"{_MAX_RESULTS:,} results a point; evaluate can score whole rankings"
        )

    def rows(matrix: Any, purpose: str, dtype: Any = None) -> Rows:
        wanted = np.stack([getattr(split, purpose) for split in splits])
        used, index = np.unique(wanted, return_inverse=True)
        if len(splits) == 1:
            used, index = wanted[0], np.arange(wanted.size)
        table = dense_rows(matrix, used, dtype or float_dtype())
        return Rows(table, index.reshape(wanted.shape).astype(np.int32))

    if metric == "map":
        (truth,) = pack_labels(data.labels)
        truth_dtype = truth.dtype
    else:
        truth, truth_dtype = data.image if data.text is None else data.text, None
    modalities = tuple(task.split("-to-"))
    inputs = select_inputs(get_method(method), data, use_text=use_text)
    return SweepData(
        train=jax.tree.map(lambda matrix: rows(matrix, "train"), inputs),
        query=rows(getattr(data, modalities[0]), "query"),
        database=rows(getattr(data, modalities[1]), "database"),
        query_truth=rows(truth, "query", truth_dtype),
        database_truth=rows(truth, "database", truth_dtype),
        k=k,
        modalities=modalities,
        metric=metric,
    )
