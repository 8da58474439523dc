"""Whole-ranking mAP and the curves, beside per-query NumPy loops.

    python -m experiments.benchmarks.metrics           # 256 queries, 186,000 codes
    python -m experiments.benchmarks.metrics --full    # 1,867 queries

The "usual" loop multiplies float32 ±1 codes and label matrices and calls `argsort`. The "packed"
loop uses `bitwise_count` and NumPy's radix sort. Both are timed on 64 queries and scaled up.
"""

import argparse
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from experiments.benchmarks.search import make_codes
from experiments.benchmarks.timing import compare, peak_gigabytes, print_table
from savh_jax.data.labels import pack_labels
from savh_jax.retrieval.curves import precision_at_scopes, precision_recall_by_radius
from savh_jax.retrieval.evaluation import evaluate

N_ROWS, N_BITS, N_CLASSES, SAMPLE = 186_000, 64, 21, 64
SCOPES = np.arange(500, 5001, 500)


def whole_map(distances: np.ndarray, hits: np.ndarray) -> Any:
    places = np.flatnonzero(hits) + 1
    return (np.arange(1, len(places) + 1) / places).sum() / max(len(places), 1)


def scope_precision(distances: np.ndarray, hits: np.ndarray) -> Any:
    return hits[: SCOPES[-1]].cumsum()[SCOPES - 1] / SCOPES


def radius_precision(distances: np.ndarray, hits: np.ndarray) -> Any:
    found = np.bincount(distances.astype(np.intp), minlength=N_BITS + 1).cumsum()
    return hits.cumsum()[found - 1] * (found > 0) / np.maximum(found, 1)


JOBS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "mAP, whole ranking": (
        lambda *given: functools.partial(evaluate, k=None)(*given)["map"],
        whole_map,
    ),
    "precision at 500 to 5,000": (
        functools.partial(precision_at_scopes, scopes=SCOPES),
        scope_precision,
    ),
    "precision and recall by radius": (
        lambda *given: precision_recall_by_radius(*given)["precision"],
        radius_precision,
    ),
}


def measure(job: str, kind: str, n_queries: int) -> dict[str, Any]:
    ours, score = JOBS[job]
    codes = make_codes(n_queries + N_ROWS, N_BITS, kind, seed=0)
    labels = np.random.default_rng(0).random((len(codes), N_CLASSES)) < 0.1
    signs = np.unpackbits(codes, axis=1) * np.float32(2) - 1
    matrix, words, (masks,) = labels.astype(np.float32), codes.view("u8")[:, 0], pack_labels(labels)

    def usual(row: int) -> Any:
        distances = (N_BITS - signs[n_queries:] @ signs[row]) / 2
        return score(distances, (matrix[n_queries:] @ matrix[row] > 0)[distances.argsort()])

    def packed(row: int) -> Any:
        distances = np.bitwise_count(words[n_queries:] ^ words[row])
        is_relevant = masks[n_queries:, 0] & masks[row, 0] != 0
        return score(distances, is_relevant.take(distances.argsort(kind="stable")))

    def loop(one: Callable[[int], Any]) -> Any:
        return np.mean([one(row) for row in range(SAMPLE)], axis=0)

    def run_ours(n: int) -> Any:
        return ours(codes[:n], codes[n_queries:], labels[:n], labels[n_queries:])

    loops = {"usual": functools.partial(loop, usual), "packed": functools.partial(loop, packed)}
    timings = compare({"ours": lambda: run_ours(n_queries), **loops})
    np.testing.assert_allclose(run_ours(SAMPLE), loop(packed), rtol=1e-5)
    mine = timings["ours"]
    row = {"job": job, "codes": kind, "compile s": mine.compilation, "ours s": mine.median}
    for name in loops:
        scaled = timings[name].median * n_queries / SAMPLE
        row |= {f"{name} loop s": scaled, f"{name} ratio": scaled / mine.median}
    return row | {"process peak GB": peak_gigabytes()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--codes", nargs="+", choices=["random", "clustered"])
    options = parser.parse_args()
    kinds = options.codes or (["random", "clustered"] if options.full else ["random"])
    n_queries = 1867 if options.full else 256
    rows = [measure(job, kind, n_queries) for job in JOBS for kind in kinds]
    print_table(f"Scores of {n_queries:,} queries over {N_ROWS:,} codes of {N_BITS} bits", rows)


if __name__ == "__main__":
    main()
