"""Codes and labels of queries and of a database, checked once for every score and curve."""

from typing import Any, NamedTuple

import numpy as np

from savh_jax.checks import check_same_rows
from savh_jax.data.labels import pack_labels
from savh_jax.retrieval.index import Index, as_codes, build_index
from savh_jax.retrieval.metrics import share_label

__all__ = ["LabelledCodes", "as_labelled", "count_relevant"]

_COINCIDENCES = 16
_VALUES_PER_BLOCK = 1 << 18


class LabelledCodes(NamedTuple):
    """Queries and a database, with their packed labels."""

    queries: np.ndarray
    database: Index
    query_labels: np.ndarray
    database_labels: np.ndarray


def as_labelled(
    query_codes: Any,
    database_codes: Any,
    query_labels: Any,
    database_labels: Any,
    n_bits: int | None = None,
) -> LabelledCodes:
    """Check the arguments of a score."""
    codes = as_codes(database_codes, "database_codes", n_bits)
    index = build_index(codes, n_bits=n_bits or 8 * codes.shape[1])
    queries = as_codes(query_codes, "query_codes", index.n_bits)
    if not (len(queries) and len(index)):
        raise ValueError(f"there are no {'database' if len(queries) else 'query'} codes to score")
    labels = pack_labels(query_labels, database_labels, names=("query_labels", "database_labels"))
    check_same_rows({"query_codes": queries, "query_labels": labels[0]})
    check_same_rows({"database_codes": index.codes, "database_labels": labels[1]})
    labelled = LabelledCodes(queries, index, *labels)
    _check_apart(labelled)
    return labelled


def _check_apart(labelled: LabelledCodes) -> None:
    """Refuse queries that are the first or the last rows of the database.

    Good codes may be a function of the label, and then separate items match too. So a match counts
    only if the queries have many more different codes than their labels account for.
    """
    queries, index, labels, database_labels = labelled
    for end, rows in (("first", slice(len(queries))), ("last", slice(-len(queries), None))):
        same_codes = np.array_equal(queries, index.codes[rows])
        if not (same_codes and np.array_equal(labels, database_labels[rows])):
            continue
        n_pairs = len(_distinct(np.hstack([queries, labels.view(np.uint8)]))[0])
        if n_pairs >= len(_distinct(labels)[0]) + _COINCIDENCES:
            raise ValueError(
                f"the queries are the {end} {len(queries):,} rows of the database (same codes, "
                "same labels), so each would find itself; keep them apart, as make_split does"
            )


def count_relevant(query_labels: np.ndarray, database_labels: np.ndarray) -> np.ndarray:
    """Return how many database items share a label with each query. The labels are packed."""
    kinds, counts = _distinct(database_labels)
    step = max(1, _VALUES_PER_BLOCK // (kinds.size * kinds.shape[1]))
    blocks = (query_labels[first : first + step] for first in range(0, len(query_labels), step))
    weights = counts.astype(np.float64)  # exact, and it has a fast product
    found = [share_label(block[:, None], kinds[None]) @ weights for block in blocks]
    return np.concatenate(found).astype(np.int64)


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Do `np.unique(rows, axis=0, return_counts=True)`, which is slow for a single column."""
    if rows.shape[1] > 1:
        return np.unique(rows, axis=0, return_counts=True)
    values, counts = np.unique(rows, return_counts=True)
    return values[:, None], counts
