"""Mean average precision of codes against labels."""

from typing import Any

from savh_jax.data.labels import pack_labels
from savh_jax.retrieval.index import build_index
from savh_jax.retrieval.metrics import average_precision, code_statistics, relevance
from savh_jax.retrieval.searching import search

__all__ = ["evaluate"]


def evaluate(
    query_codes: Any,
    database_codes: Any,
    query_labels: Any,
    database_labels: Any,
    k: int | None = 100,
    n_bits: int | None = None,
) -> dict[str, Any]:
    """Score the ranking of the database for each query."""
    index = build_index(database_codes, n_bits=n_bits)
    ids = search(index, query_codes, min(k or len(index), len(index))).ids
    hits = relevance(*pack_labels(query_labels, database_labels), ids)
    scores = {"map": average_precision(hits).mean(), "precision": hits.mean()}
    scores |= code_statistics(index.codes, index.n_bits)
    return {name: value.item() for name, value in scores.items()} | {"k": k}
