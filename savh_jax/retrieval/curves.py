"""Precision against scope, and precision and recall against Hamming radius."""

from typing import Any

import numpy as np

from savh_jax.checks import check_count
from savh_jax.retrieval.labelled import as_labelled
from savh_jax.retrieval.ranking import count_by_distance, map_ranked_hits

__all__ = ["precision_at_scopes", "precision_recall_by_radius"]


def precision_at_scopes(
    query_codes: Any,
    database_codes: Any,
    query_labels: Any,
    database_labels: Any,
    scopes: Any = range(100, 1001, 100),
    n_bits: int | None = None,
) -> np.ndarray:
    """Return the mean share of relevant items in the top N, for each N in `scopes`.

    A scope beyond the size of the database takes all of it. The other arguments and the rules are
    those of `evaluate`.
    """
    scopes = [check_count(scope, "a scope") for scope in np.ravel(scopes).tolist()]
    if not scopes:
        raise ValueError("scopes is empty; give the numbers of results to score")
    labelled = as_labelled(query_codes, database_codes, query_labels, database_labels, n_bits)
    depths = np.array([min(scope, len(labelled.database)) for scope in scopes])

    def count_hits(hits: np.ndarray) -> np.ndarray:
        return hits.sum(0).cumsum()[depths - 1]

    n_hits = sum(map_ranked_hits(count_hits, labelled, max(scopes)))
    return n_hits / (depths * len(labelled.queries))


def precision_recall_by_radius(
    query_codes: Any,
    database_codes: Any,
    query_labels: Any,
    database_labels: Any,
    n_bits: int | None = None,
) -> dict[str, np.ndarray]:
    """Score the items within each radius from 0 to `n_bits`, the boundary included.

    The arguments are those of `evaluate`. A query that finds nothing has precision 0, one with no
    relevant item has recall 0, and both count.

    Returns:
        Arrays of length `n_bits + 1`: `radius`; the mean `precision` and `recall`; and `answered`,
        the share of queries that find anything.
    """
    labelled = as_labelled(query_codes, database_codes, query_labels, database_labels, n_bits)
    within = count_by_distance(labelled).cumsum(1)
    found, hits = within.sum(2), within[..., 1]
    return {
        "radius": np.arange(found.shape[1]),
        "precision": (hits / np.maximum(found, 1)).mean(0),
        "recall": (hits / np.maximum(hits[:, -1:], 1)).mean(0),
        "answered": (found > 0).mean(0),
    }
