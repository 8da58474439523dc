"""Exact Hamming search beside Faiss's two flat modes and, if installed, USearch's exact search.

    python -m experiments.benchmarks.search           # 186,000 codes
    python -m experiments.benchmarks.search --full    # up to 10 million, and the other jobs

`--jobs`, `--rows`, `--bits` and `--codes` pick out a part of the table.
"""

import argparse
import functools
import importlib.util
import itertools
import statistics
from collections.abc import Callable
from typing import Any

import faiss
import numpy as np

from experiments.benchmarks.timing import compare, print_table, seconds
from savh_jax.retrieval.index import build_index
from savh_jax.retrieval.searching import search, search_radius

JOBS = {
    "top-100": (2000, 100),
    "one query": (1, 100),
    "top-1": (2000, 1),
    "top-10": (2000, 10),
    "top-5000": (2000, 5000),
    "radius 2": (2000, None),
}
CLUSTERS = 1000


def make_codes(n: int, n_bits: int, kind: str, seed: int) -> np.ndarray:
    """Random codes, or ones that differ from one of 1,000 centres in 1 bit of 16: many ties."""
    draw = functools.partial(np.random.default_rng(seed).integers, 256, dtype=np.uint8)
    codes = np.asarray(draw(size=(n, n_bits // 8)))
    if kind == "clustered":
        for _ in range(3):
            codes &= draw(size=codes.shape)
        centres = make_codes(CLUSTERS, n_bits, "random", seed=1000)
        codes ^= centres.take(np.random.default_rng(seed).integers(CLUSTERS, size=n), axis=0)
    return codes


def measure(job: str, database: np.ndarray, kind: str, pairs: float) -> dict[str, Any]:
    """Time one job. A peer that would compare more than `pairs` pairs gets only some queries."""
    (n_queries, k), (n_rows, n_bytes) = JOBS[job], database.shape
    queries = make_codes(n_queries, 8 * n_bytes, kind, seed=1)
    index = build_index(database)
    flat: Any = faiss.IndexBinaryFlat(8 * n_bytes)
    flat.add(database)
    sample = queries[: max(64, int(pairs / n_rows) // 64 * 64)]  # whole batches of Faiss's

    def run_faiss(use_heap: bool) -> Any:
        flat.use_heap = use_heap
        return flat.search(sample, k)[0]

    rivals: dict[str, Callable[[], Any]]
    if k is None:
        rivals = {
            "ours": lambda: [len(match.ids) for match in search_radius(index, queries, 2)],
            "Faiss range": lambda: np.diff(flat.range_search(sample, 3)[0]),
        }
    else:
        rivals = {
            "ours": lambda: search(index, queries, k).distances,
            "Faiss heap": lambda: run_faiss(True),
            "Faiss counting": lambda: run_faiss(False),
        }
    # One short call would be timed while the last rival's threads still spin, so a turn has many.
    calls = 1 if n_queries > 1 else 100
    timings = compare({name: _repeated(work, calls) for name, work in rivals.items()})
    ours = timings.pop("ours")
    np.testing.assert_array_equal(rivals["ours"]()[: len(sample)], list(rivals.values())[1]())
    peers = {name: time.median / calls * n_queries / len(sample) for name, time in timings.items()}
    if k is not None and importlib.util.find_spec("usearch"):
        from usearch.index import MetricKind
        from usearch.index import search as usearch

        few = queries[: max(2, len(sample) // 32)]
        scan = functools.partial(
            usearch,
            database,
            few,
            k,
            MetricKind.Hamming,
            exact=True,
            threads=faiss.omp_get_max_threads(),
        )
        peers["USearch"] = seconds(lambda: scan().distances) * n_queries / len(few)
    best = min(peers, key=lambda name: peers[name])
    return {
        "job": job,
        "rows": f"{n_rows:,}",
        "bits": 8 * n_bytes,
        "codes": kind,
        "compile s": ours.compilation,
        "ours s": ours.median / calls,
        "fastest peer": best,
        "peer s": peers[best],
        "ratio": peers[best] * calls / ours.median,
    }


def _repeated(work: Callable[[], Any], calls: int) -> Callable[[], Any]:
    return lambda: [work() for _ in range(calls)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--jobs", nargs="+", choices=JOBS)
    parser.add_argument("--rows", nargs="+", type=int)
    parser.add_argument("--bits", nargs="+", type=int, default=[32, 64, 128, 256])
    parser.add_argument("--codes", nargs="+", choices=["random", "clustered"])
    parser.add_argument(
        "--peer-pairs",
        type=float,
        default=4e8,
        help="time Faiss on as many queries as make this many pairs (USearch on 1 in 32 of those) "
        "and scale up; 2e10 gives Faiss every query",
    )
    options = parser.parse_args()
    kinds = options.codes or (["random", "clustered"] if options.full else ["random"])
    rows = []
    for job in options.jobs or (JOBS if options.full else ["top-100"]):
        full_sizes = [186_000, 10**6, 10**7] if job == "top-100" else [10**6]
        sizes = options.rows or (full_sizes if options.full else [186_000])
        for n_rows, n_bits, kind in itertools.product(sizes, options.bits, kinds):
            database = make_codes(n_rows, n_bits, kind, seed=0)
            rows.append(measure(job, database, kind, options.peer_pairs))
    print_table("Exact Hamming search", rows)
    for job, group in itertools.groupby(rows, lambda row: row["job"]):
        ratios = [row["ratio"] for row in group]
        mean = statistics.geometric_mean(ratios)
        print(f"\n{job}: geometric mean {mean:.2f}x, least {min(ratios):.2f}x")


if __name__ == "__main__":
    main()
