"""savh-plus beside float search and Faiss, under both protocols, and its ablation table.

    python -m experiments.savh_plus DATA_DIR -o runs/savh-plus

Every `.npz` in `DATA_DIR` needs `image`, `text` and `labels`, with its rows shuffled. Each trial is
appended to `trials.jsonl` in the output folder, and is not run again; `tables.md` is written last.
"""

import argparse
import dataclasses
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import savh_jax as savh
from experiments.benchmarks.timing import seconds
from savh_jax.checks import dense_rows
from savh_jax.encoders.kernel import factor_kernel_ridge
from savh_jax.encoders.scaling import fit_scaler
from savh_jax.graphs.neighbors import nearest_neighbors
from savh_jax.linalg.basics import unit_rows
from savh_jax.methods.fitting import fit_split
from savh_jax.methods.savh_plus.params import SavhPlusParams
from savh_jax.methods.savh_plus.weighing import fuse, reduce, weigh
from savh_jax.methods.scoring import encode_split
from savh_jax.retrieval.metrics import average_precision
from savh_jax.storage.files import write_text
from savh_jax.studies.references import exact_search_hits, hits_among

K, N_QUERIES, N_BITS = 100, 500, 64
Trial = Callable[[savh.Dataset, savh.Split, int], dict[str, float]]


def mean_ap(data: savh.Dataset, split: savh.Split, ids: Any) -> float:
    return float(average_precision(hits_among(data, split, ids)).mean())


def ours(
    data: savh.Dataset,
    split: savh.Split,
    seed: int,
    *,
    spoil: Callable[[np.ndarray, np.random.Generator], np.ndarray] = lambda text, rng: text,
    train_share: float = 1.0,
    n_bits: int = N_BITS,
    **params: Any,
) -> dict[str, float]:
    """One fit. The size and time are those of the pictures' hash function."""
    data = dataclasses.replace(data, text=spoil(data.text, np.random.default_rng(seed)))
    rows = split.train[: round(train_share * len(split.train))]
    model = fit_split(
        data,
        dataclasses.replace(split, train=rows),
        seed=seed,
        encode_text=False,
        n_bits=n_bits,
        **params,
    )
    query, database, *labels = encode_split(model, data, split)
    projections = savh.project(model, data.image[split.query])
    reranked = savh.search_reranked(savh.build_index(database), projections, K)
    pictures = data.image[split.database[:1024]]
    fastest = min(seconds(lambda: savh.encode(model, pictures)) for _ in range(3))
    return {
        "map": savh.evaluate(query, database, labels[0], labels[1], k=K)["map"],
        "reranked": mean_ap(data, split, reranked.ids),
        "megabytes": model.n_bytes / 1e6,
        "microseconds": 1e6 * fastest / len(pictures),
    }


def scaled(matrix: Any, split: savh.Split, *, words: bool = False) -> Iterator[np.ndarray]:
    scaler = fit_scaler(jnp.asarray(dense_rows(matrix, split.train)), "auto", words=words)
    for rows in (split.train, split.query, split.database):
        yield np.asarray(scaler(jnp.asarray(dense_rows(matrix, rows))))


def exact(data: savh.Dataset, split: savh.Split, seed: int) -> dict[str, float]:
    return {"map": float(average_precision(exact_search_hits(data, split, K)).mean())}


def assisted(data: savh.Dataset, split: savh.Split, seed: int) -> dict[str, float]:
    """Float search on savh-plus's joined features, as its kernel predicts them from the picture."""
    params = SavhPlusParams()

    @jax.jit
    def nearest(text: jax.Array, train: jax.Array, *searched: jax.Array) -> jax.Array:
        image = unit_rows(reduce(train))
        joined = fuse(image, {"text": weigh(image, reduce(text))}, params.eta)
        ridge = factor_kernel_ridge(train, params.n_anchors, params.sharpness, params.xi)
        predict = ridge.solve(train, joined - joined.mean(axis=0, keepdims=True))
        query, database = (unit_rows(predict(rows)) for rows in searched)
        return nearest_neighbors(query, K, among=database).ids

    text = next(scaled(data.text, split, words=True))
    return {"map": mean_ap(data, split, nearest(text, *scaled(data.image, split)))}


def by_faiss(data: savh.Dataset, split: savh.Split, seed: int, *, kind: str) -> dict[str, float]:
    train, query, database = scaled(data.image, split)
    index: Any = faiss.index_factory(train.shape[1], kind)
    if kind.startswith("PQ"):
        index.pq.cp.seed, index.pq.cp.min_points_per_centroid = seed, 1
        index.do_polysemous_training = False  # slow, and only reorders the centroids
    else:
        transform: Any = faiss.downcast_VectorTransform(index.chain.at(0))
        transform.itq.seed = seed
    index.train(train)
    index.add(database)
    return {"map": mean_ap(data, split, index.search(query, K)[1])}


def itq(data: savh.Dataset, split: savh.Split, seed: int) -> dict[str, float]:
    model = fit_split(data, split, method="itq", n_bits=N_BITS, seed=seed)
    return {"map": savh.evaluate(*encode_split(model, data, split), k=K)["map"]}


def shuffled(text: np.ndarray, rng: np.random.Generator, share: float = 1.0) -> np.ndarray:
    order, chosen = np.arange(len(text)), np.flatnonzero(rng.random(len(text)) < share)
    order[chosen] = rng.permutation(chosen)
    return text[order]


def half_empty(text: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return text * (rng.random((len(text), 1)) < 0.5)


DEFAULT = f"savh-plus, {N_BITS} bits"
RIVALS: dict[str, Trial] = {
    "itq, 64 bits": itq,
    "Faiss ITQ, 64 bits": partial(by_faiss, kind="ITQ64,LSH"),
    "Faiss PQ, 64 bits": partial(by_faiss, kind="PQ8"),
    "exact float search": exact,
    "text-assisted float search": assisted,
}
LENGTHS: dict[str, Trial] = {
    f"savh-plus, {n_bits} bits": partial(ours, n_bits=n_bits) for n_bits in (16, 32, 64, 128)
}
ABLATIONS: dict[str, Trial] = {
    DEFAULT: ours,
    "no text": partial(ours, use_text=False),
    "text shuffled": partial(ours, spoil=shuffled),
    "text empty in half the rows": partial(ours, spoil=half_empty),
    "text shuffled in half the rows": partial(ours, spoil=partial(shuffled, share=0.5)),
    "weighting=fixed": partial(ours, weighting="fixed"),
    "weighting=fixed, text shuffled": partial(ours, weighting="fixed", spoil=shuffled),
    "rotation=none": partial(ours, rotation="none"),
    "rotation=itq": partial(ours, rotation="itq"),
    "no graph (lam=0)": partial(ours, lam=0.0),
    "hash_function=linear": partial(ours, hash_function="linear"),
    "hash_function=network": partial(ours, hash_function="network"),
    "vote=True": partial(ours, vote=True),
    "n_anchors=1000": partial(ours, n_anchors=1000),
    "trained on a quarter of the database": partial(ours, train_share=0.25),
}
TABLES = {
    "collection": ("collection", LENGTHS | RIVALS),
    "unseen": ("unseen", {DEFAULT: ours} | RIVALS),
    "ablation": ("collection", ABLATIONS),
}


def run_missing(log: Path, paths: list[Path], tables: list[str], n_seeds: int) -> pd.DataFrame:
    """Run the trials that `log` lacks, and return all that it then holds."""
    trials = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    for path in paths:
        data = savh.load_dataset(path)
        for protocol, rows in (TABLES[table] for table in tables):
            split = savh.make_split(data, N_QUERIES, protocol=protocol)
            for row, trial in rows.items():
                for seed in range(1 if trial in (exact, assisted) else n_seeds):
                    key = {"set": path.stem, "protocol": protocol, "row": row, "seed": seed}
                    if not any(key.items() <= done.items() for done in trials):
                        trials.append(key | trial(data, split, seed))
                        with log.open("a") as file:
                            print(json.dumps(trials[-1]), file=file)
    return pd.DataFrame(trials)


def as_markdown(trials: pd.DataFrame, table: str) -> str:
    protocol, rows = TABLES[table]
    means = trials[trials.protocol == protocol].groupby(["row", "set"]).mean(numeric_only=True)
    sets = list(trials.set.unique())

    def line(label: str, row: str, score: str) -> str:
        found = means.loc[row].reindex(sets)
        cells = [label, *(f"{value:.3f}" for value in found[score])]
        cells += [f"{found.megabytes.max():.1f}", f"{found.microseconds.max():.1f}"]
        return "| " + " | ".join("–" if cell == "nan" else cell for cell in cells) + " |"

    lines = [line(row, row, "map") for row in rows]
    if table != "ablation":
        lines += [line(f"{row}, re-ranked", row, "reranked") for row in rows if row in LENGTHS]
    header = [f"mAP@{K}", *sets, "largest model, MB", "slowest encoding, µs a row"]
    head = f"## {table}\n\n| " + " | ".join(header) + " |\n|" + " --- |" * len(header)
    return "\n".join([head, *lines, ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+", help=".npz files, or a folder of them")
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/savh-plus"))
    parser.add_argument("--tables", nargs="+", choices=list(TABLES), default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    paths = [p for at in options.data for p in (sorted(at.glob("*.npz")) if at.is_dir() else [at])]
    if not paths:
        parser.error("found no .npz file")
    options.output.mkdir(parents=True, exist_ok=True)
    trials = run_missing(options.output / "trials.jsonl", paths, options.tables, options.seeds)
    text = "\n".join(as_markdown(trials, table) for table in options.tables)
    write_text(options.output / "tables.md", text)
    print(text)


if __name__ == "__main__":
    main()
