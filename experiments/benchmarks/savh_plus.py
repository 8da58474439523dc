"""savh-plus's speed and memory.

    python -m experiments.benchmarks.savh_plus --data fashion_dino.npz   # beside NumPy and SciPy
    python -m experiments.benchmarks.savh_plus --rows 40000 400000       # time and peak memory

The rows are synthetic: 384 float32 picture features and 1,000 sparse words. The peak memory is the
whole process's, with the data in it, so give the row counts in rising order.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import savh_jax as savh
from experiments.benchmarks import savh_plus_numpy
from experiments.benchmarks.timing import compare, peak_gigabytes, print_table, seconds

N_CLASSES, N_FEATURES, N_WORDS, WORDS_A_ROW, N_QUERIES = 100, 384, 1000, 6, 500


def synthetic(n_rows: int) -> savh.Dataset:
    """Classes that the pictures show faintly, each with ten words of its own."""
    rng = np.random.default_rng(0)
    labels = rng.integers(N_CLASSES, size=n_rows)
    image = rng.standard_normal((n_rows, N_FEATURES), np.float32)
    image += 0.3 * rng.standard_normal((N_CLASSES, N_FEATURES), np.float32)[labels]
    words = 10 * labels[:, None] + rng.integers(10, size=(n_rows, WORDS_A_ROW))
    words[:, ::2] = rng.integers(N_WORDS, size=words[:, ::2].shape)
    entries = np.ones(words.size, np.float32), words.ravel(), WORDS_A_ROW * np.arange(n_rows + 1)
    return savh.Dataset(image, sparse.csr_array(entries, shape=(n_rows, N_WORDS)), labels)


def score(data: savh.Dataset, codes: np.ndarray) -> float:
    queries, database = slice(N_QUERIES), slice(N_QUERIES, None)
    labels = data.labels
    return savh.evaluate(codes[queries], codes[database], labels[queries], labels[database])["map"]


def at_scale(n_rows: int) -> dict[str, Any]:
    data = synthetic(N_QUERIES + n_rows)
    made: dict[str, Any] = {}

    def fit() -> None:
        made["model"] = savh.fit(data.image[N_QUERIES:], data.text[N_QUERIES:])

    def encode() -> None:
        made["codes"] = savh.encode(made["model"], data.image)

    return {
        "rows": f"{n_rows:,}",
        "fit with compilation, s": seconds(fit),
        "encode, s": seconds(encode),
        "peak memory, GB": peak_gigabytes(),
        "model, MB": made["model"].n_bytes / 1e6,
        "mAP@100": score(data, made["codes"]),
    }


def beside_numpy(data: savh.Dataset, repeats: int) -> list[dict[str, Any]]:
    image, text, codes = data.image[N_QUERIES:], data.text[N_QUERIES:], {}

    def ours() -> None:
        codes["savh_jax"] = savh.encode(savh.fit(image, text), data.image)

    def peer() -> None:
        codes["NumPy and SciPy"] = savh_plus_numpy.fit(image, text)(data.image)

    timings = compare({"savh_jax": ours, "NumPy and SciPy": peer}, repeats)
    return [
        {
            "fit and encode": name,
            "seconds": timing.median,
            "first call, s": timing.first,
            "speed against NumPy": timings["NumPy and SciPy"].median / timing.median,
            "mAP@100": score(data, codes[name]),
        }
        for name, timing in timings.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a set with dense text, to time beside NumPy")
    parser.add_argument("--rows", type=int, nargs="+", help="default: 40,000 and 400,000")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if options.rows or not options.data:
        print_table("savh-plus at scale", [at_scale(n) for n in options.rows or (40_000, 400_000)])
    if options.data:
        rows = beside_numpy(savh.load_dataset(options.data), options.repeats)
        print_table(f"savh-plus on {options.data.stem}", rows)


if __name__ == "__main__":
    main()
