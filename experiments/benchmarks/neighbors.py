"""The exact 8-nearest-neighbour lists of 384-column rows, beside Faiss's `IndexFlatL2`.

python -m experiments.benchmarks.neighbors [ROWS ...]
"""

import sys
from typing import Any

import numpy as np

from experiments.benchmarks.timing import compare, print_table
from savh_jax.compilation import jit
from savh_jax.graphs.neighbors import nearest_neighbors

K = 8


def measure(n_rows: int) -> dict[str, Any]:
    import faiss

    points = np.random.default_rng(0).standard_normal((n_rows, 384), np.float32)
    ours = jit(nearest_neighbors, static_argnums=1)
    found = {}

    def by_faiss() -> None:
        index = faiss.IndexFlatL2(points.shape[1])
        index.add(points)
        found["Faiss"] = index.search(points, K + 1)[1][:, 1:]

    def by_ours() -> None:
        found["ours"] = np.asarray(ours(points, K).ids)

    times = compare({"ours": by_ours, "Faiss": by_faiss}, repeats=5 if n_rows < 10_000 else 1)
    return {
        "rows": n_rows,
        **{f"{name}, s": timing.median for name, timing in times.items()},
        "ratio": times["Faiss"].median / times["ours"].median,
        "compilation, s": times["ours"].compilation,
        "same neighbours": f"{np.mean(found['ours'] == found['Faiss']):.3%}",
    }


def main() -> None:
    print_table("k-NN graph", [measure(int(n)) for n in sys.argv[1:] or (5540, 40_000)])


if __name__ == "__main__":
    main()
