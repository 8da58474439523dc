"""Sweeps beside the float64 NumPy transcription, which shares stages too and searches with Faiss.

    python -m experiments.benchmarks.sweep small        2×2×2×5 points on fashion_dino
    python -m experiments.benchmarks.sweep full         5×5×5×5 points on fashion_dino
    python -m experiments.benchmarks.sweep nus-wide     5×5×5×5 points on synthetic data

Both sides build their graphs and score every point. On the large grids the peer runs a sample of
its solves, each with all its ξ, and its time is scaled up stage by stage.
"""

import argparse
import collections
import contextlib
import itertools
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np

import savh_jax as savh
from experiments.benchmarks.timing import peak_gigabytes, print_table, seconds
from savh_jax.checks import dense_rows
from savh_jax.compilation import on_cpu
from savh_jax.data.labels import as_label_matrix
from savh_jax.encoders.scaling import fit_scaler
from tests.oracles import savh as oracle

N_BITS, N_TRAIN, N_NEIGHBORS, N_ITERATIONS, K = 128, 5540, 8, 20, 100
DECADES = [1e-4, 1e-2, 1.0, 1e2, 1e4]
SMALL = {"eta": [1.0, 1e2], "lam": [1e-2, 1.0], "alpha": [1e-2, 1.0], "xi": DECADES}
FULL = dict.fromkeys(SMALL, DECADES)


def nus_wide_shaped() -> savh.Dataset:
    """186,577 rows of 500 visual-word counts and 1,000 sparse tags, in 10 classes."""
    rng = np.random.default_rng(0)
    labels = rng.integers(10, size=186_577)
    rates, odds = rng.gamma(8, 1 / 8, (10, 500)), rng.dirichlet(np.full(1000, 0.2), 10)
    image = np.empty((len(labels), 500), np.uint8)
    text = np.zeros((len(labels), 1000), np.uint8)
    for label in range(10):
        rows = np.flatnonzero(labels == label)
        image[rows] = rng.poisson(rates[label], (len(rows), 500))
        text[rows[:, None], rng.choice(1000, (len(rows), 6), p=odds[label])] = 1
    return savh.Dataset(image, text, labels)


def numpy_sweep(
    data: savh.Dataset, split: savh.Split, grid: dict[str, list[float]], n_solves: int
) -> tuple[float, dict[Any, float]]:
    """The seconds that the whole grid takes, from `n_solves` of its solves, and their mAPs."""
    import faiss

    times = collections.defaultdict(list)

    @contextlib.contextmanager
    def timed(stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        times[stage].append(time.perf_counter() - started)

    # The peer is given its features ready scaled.
    pixels, words = (
        jnp.asarray(dense_rows(data.image)),
        jnp.asarray(dense_rows(data.text, split.train)),
    )
    image = np.asarray(fit_scaler(pixels[split.train], "auto", words=False)(pixels), np.float64)
    text = np.asarray(fit_scaler(words, "auto", words=True)(words), np.float64)
    x1, x2 = image[split.train].T, text.T
    query, database = image[split.query], image[split.database]
    labels = as_label_matrix(data.labels).argmax(axis=1)

    with timed("graphs"):
        visual = oracle.visual_laplacian(x1, N_NEIGHBORS)
        topics = oracle.topic_laplacian(x2, oracle.kmeans(x2, N_BITS, np.random.default_rng(0)))
    solves = list(itertools.product(grid["eta"], grid["lam"], grid["alpha"]))
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((N_BITS, N_BITS)))[0]
    starts, scores = {}, {}
    for position in np.linspace(0, len(solves) - 1, min(n_solves, len(solves))).astype(int):
        eta, lam, alpha = solves[position]
        if eta not in starts:
            with timed("start"):
                starts[eta] = rotation @ oracle.start(x1, x2, eta, N_BITS)
        with timed("solve"):
            mu = max(2, lam * (2 * (visual.diagonal().max() + 1) + 3 * alpha))
            weights = {"eta": eta, "lam": lam, "mu": mu, "rho": 1.01, "n_iterations": N_ITERATIONS}
            y = oracle.alm(x1, x2, visual + alpha * topics, starts[eta], **weights)
        for xi in grid["xi"]:
            with timed("score"):
                weight, threshold = oracle.hash_function(x1, y, xi)
                index = faiss.IndexBinaryFlat(N_BITS)
                index.add(np.packbits(database @ weight > threshold, axis=1))
                _, ids = index.search(np.packbits(query @ weight > threshold, axis=1), K)
                hits = labels[split.database][ids] == labels[split.query][:, None]
                precision = (hits.cumsum(axis=1) / np.arange(1, K + 1) * hits).sum(axis=1)
                scores[eta, lam, alpha, xi] = np.mean(precision / np.maximum(hits.sum(axis=1), 1))
    counts = {"graphs": 1, "start": len(grid["eta"]), "solve": len(solves)}
    counts["score"] = len(solves) * len(grid["xi"])
    return float(sum(np.mean(times[stage]) * count for stage, count in counts.items())), scores


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("size", choices=["small", "full", "nus-wide"], nargs="?", default="small")
    parser.add_argument("--solves", type=int, default=8, help="how many solves the peer runs")
    parser.add_argument("--checkpoint", action="store_true", help="also time it with a checkpoint")
    options = parser.parse_args()

    folder = Path(os.environ.get("SAVH_DATA_DIR", "data"))
    data = (
        nus_wide_shaped()
        if options.size == "nus-wide"
        else savh.load_dataset(folder / "fashion_dino.npz")
    )
    grid, n_queries = (SMALL, 500) if options.size == "small" else (FULL, 1867)
    split = savh.make_split(data, n_queries, N_TRAIN)
    results = []

    def ours(**more: Any) -> None:
        more |= {"n_bits": N_BITS, "n_neighbors": N_NEIGHBORS, "n_iterations": N_ITERATIONS}
        results.append(savh.sweep(data, split, grid, "savh", k=K, **more))

    row: dict[str, Any] = {"first call, s": seconds(ours)}
    if options.size == "small" or not on_cpu():
        row["second call, s"] = seconds(ours)
    if options.checkpoint:
        with tempfile.TemporaryDirectory() as checkpoint:
            row["first call with a checkpoint, s"] = seconds(
                lambda: ours(checkpoint_dir=checkpoint)
            )
    row["peak GB"] = peak_gigabytes()
    row["NumPy, s"], theirs = numpy_sweep(data, split, grid, options.solves)
    for call in ("first", "second"):
        if f"{call} call, s" in row:
            row[f"ratio, {call} call"] = row["NumPy, s"] / row[f"{call} call, s"]
    mine = {tuple(point[name] for name in grid): point["map"] for point in results[0].to_rows()}
    row["mean mAP, ours"] = float(np.mean([mine[point] for point in theirs]))
    row["NumPy's"] = float(np.mean(list(theirs.values())))
    print_table(f"Sweep: {options.size}, {len(mine)} points; the peer ran {len(theirs)}", [row])


if __name__ == "__main__":
    main()
