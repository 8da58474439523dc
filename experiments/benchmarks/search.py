"""Exact Hamming search beside Faiss's two flat modes and, if installed, USearch's exact search.

    python -m experiments.benchmarks.search           # 186,000 codes
    python -m experiments.benchmarks.search --full    # up to 10 million, and the other jobs

`--jobs`, `--rows`, `--bits` and `--codes` pick out a part of the table. `--data` adds the codes
that ITQ learns from real sets. On a busy machine, use `--cpu-time` under `taskset -c 0`.
"""

import argparse
import functools
import importlib.util
import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import faiss
import numpy as np

import savh_jax as savh
from experiments.benchmarks.timing import Clock, compare, print_table, seconds
from savh_jax.retrieval.index import build_index
from savh_jax.retrieval.searching import search, search_radius

N_QUERIES, N_TRAIN = 2000, 5000
JOBS = {
    "top-100": (N_QUERIES, 100),
    "one query": (1, 100),
    "top-1": (N_QUERIES, 1),
    "top-10": (N_QUERIES, 10),
    "top-5000": (N_QUERIES, 5000),
    "radius 2": (N_QUERIES, None),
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


@functools.cache
def learn_codes(path: Path, n_bits: int) -> list[np.ndarray]:
    """ITQ's codes for some random rows of a set, which are the queries, and for all the others."""
    data = savh.load_dataset(path)
    split = savh.make_split(data, n_queries=N_QUERIES, n_train=N_TRAIN)
    codes = savh.encode(savh.fit_split(data, split, method="itq", n_bits=n_bits), data.image)
    return [codes[split.query], np.delete(codes, split.query, axis=0)]


def cases(job: str, options: argparse.Namespace) -> Iterator[tuple[Any, ...]]:
    """The name, the queries and the database of each row of a job's table."""
    kinds = options.codes or (["random", "clustered"] if options.full else ["random"])
    full_sizes = [186_000, 10**6, 10**7] if job == "top-100" else [10**6]
    sizes = options.rows or (full_sizes if options.full else [186_000])
    for n_rows, n_bits, kind in itertools.product(sizes, options.bits, kinds):
        queries = make_codes(JOBS[job][0], n_bits, kind, seed=1)
        yield kind, queries, make_codes(n_rows, n_bits, kind, seed=0)
    for path, n_bits in itertools.product(options.data, options.bits):
        queries, database = learn_codes(path, n_bits)
        yield path.stem, queries[: JOBS[job][0]], database


def measure(
    job: str, kind: str, queries: np.ndarray, database: np.ndarray, *, pairs: float, clock: Clock
) -> dict[str, Any]:
    """Time one job. A peer that would compare more than `pairs` pairs gets only some queries."""
    (n_queries, k), (n_rows, n_bytes) = JOBS[job], database.shape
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
    timings = compare({name: _repeated(work, calls) for name, work in rivals.items()}, clock=clock)
    ours = timings.pop("ours")
    np.testing.assert_array_equal(rivals["ours"]()[: len(sample)], list(rivals.values())[1]())
    peers = {name: one.median / calls * n_queries / len(sample) for name, one in timings.items()}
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
        peers["USearch"] = seconds(lambda: scan().distances, clock) * n_queries / len(few)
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
    parser.add_argument("--data", nargs="+", type=Path, default=[], help="data sets' files")
    parser.add_argument("--cpu-time", action="store_true", help="time the process, not the wall")
    parser.add_argument(
        "--peer-pairs",
        type=float,
        default=4e8,
        help="time Faiss on as many queries as make this many pairs (USearch on 1 in 32 of those) "
        "and scale up; 2e10 gives Faiss every query",
    )
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    rows = [
        measure(job, *case, pairs=options.peer_pairs, clock=clock)
        for job in options.jobs or (JOBS if options.full else ["top-100"])
        for case in cases(job, options)
    ]
    print_table("Exact Hamming search", rows)
    for job, group in itertools.groupby(rows, lambda row: row["job"]):
        ratios = [row["ratio"] for row in group]
        mean = statistics.geometric_mean(ratios)
        print(f"\n{job}: geometric mean {mean:.2f}x, least {min(ratios):.2f}x")


if __name__ == "__main__":
    main()
