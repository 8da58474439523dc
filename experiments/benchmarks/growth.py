"""Time and memory at ten times the input, for the operations whose cost should be linear.

    python -m experiments.benchmarks.growth

Each figure comes from a new process. The time is that of a second call, so it leaves out
compilation, and the memory is what the process holds at its peak beyond a run on a tiny input.
"""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

import savh_jax as savh
from experiments.benchmarks.timing import peak_gigabytes, print_table, seconds

Work = Callable[[], Any]
RANDOM = np.random.default_rng(0)


def encoding(n_rows: int) -> Work:
    features = RANDOM.standard_normal((n_rows, 384), np.float32)
    model = savh.fit(features[:500], method="itq")
    return lambda: savh.encode(model, features)


def searching(n_rows: int) -> Work:
    codes = RANDOM.integers(256, size=(n_rows + 1000, 8), dtype=np.uint8)
    return lambda: savh.search(savh.build_index(codes[1000:]), codes[:1000])


def scoring(n_rows: int) -> Work:
    codes = RANDOM.integers(256, size=(n_rows + 256, 8), dtype=np.uint8)
    labels = RANDOM.integers(10, size=len(codes))
    return lambda: savh.evaluate(codes[:256], codes[256:], labels[:256], labels[256:], k=None)


def sweeping(n_points: int) -> Work:
    data = savh.load_dataset("emoji")
    split, grid = savh.make_split(data, 250, 500), {"lam": np.logspace(-3, 1, n_points)}
    return lambda: savh.sweep(data, split, grid, "savh", n_bits=32, n_iterations=10)


CASES: dict[str, tuple[Callable[[int], Work], int, int]] = {
    "encode, by rows": (encoding, 500, 100_000),
    "index and search, by codes": (searching, 10_000, 1_000_000),
    "whole-ranking mAP, by codes": (scoring, 5000, 186_000),
    "sweep, by points": (sweeping, 2, 30),
}


def measure(name: str, size: int) -> tuple[float, float]:
    work = CASES[name][0](size)
    work()
    return seconds(work), peak_gigabytes()


def main() -> None:
    rows = []
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for name, (_, tiny, size) in CASES.items():
            (_, base), usual, tenfold = pool.map(measure, [name] * 3, [tiny, size, 10 * size])
            row: dict[str, Any] = {"work": name, "usual size": f"{size:,}"}
            row |= {"s": usual[0], "tenfold, s": tenfold[0], "time ratio": tenfold[0] / usual[0]}
            rows.append(row | {"GB": usual[1] - base, "tenfold, GB": tenfold[1] - base})
    print_table("Growth", rows)


if __name__ == "__main__":
    main()
