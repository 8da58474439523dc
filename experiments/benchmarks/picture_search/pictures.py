"""Search by picture beside exact cosine search, and the finding of planted copies."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

import savh_jax as savh
from experiments.benchmarks.picture_search.data import Rows, Sets
from savh_jax.pictures.neighbors import unit

N_COPIES = 200
EDITS = ("resized", "recompressed", "cropped", "resized recompressed cropped")


def edit(original: Path, copy: Path, edits: str, rng: Any) -> None:
    """Crop up to a tenth from each side, scale by a half to 1.5, and save at quality 30 to 70."""
    image = Image.open(original).convert("RGB")
    if "cropped" in edits:
        margins = np.array([0, 0, 1, 1]) + rng.uniform(0, 0.1, 4) * [1, 1, -1, -1]
        image = image.crop(tuple(np.rint(margins * (image.size * 2))))
    if "resized" in edits:
        scale = rng.choice([0.5, 0.75, 1.5])
        image = image.resize((round(scale * image.width), round(scale * image.height)))
    image.save(copy, quality=int(rng.integers(30, 71)) if "recompressed" in edits else 92)


def make_copies(sets: Sets, name: str, index: savh.PictureIndex) -> tuple[np.ndarray, Rows]:
    """The rows that were copied, and the copies. The thresholds were chosen on even rows."""
    rng, folder = np.random.default_rng(7), sets.work / f"{name}-copies"
    originals = rng.permutation(np.arange(1, len(index), 2))[:N_COPIES]
    paths = [folder / f"copy-{row}.jpg" for row in originals]
    folder.mkdir(exist_ok=True)
    for row, path, edits in zip(originals, paths, itertools.cycle(EDITS)):
        edit(Path(index[row].path or ""), path, edits, rng)
    table = pd.DataFrame({"id": [path.name for path in paths]})
    return originals, Rows(table, sets.features(folder.name, paths), folder)


def nearest(index: savh.PictureIndex, rows: Rows, queries: Rows, k: int) -> dict[str, np.ndarray]:
    found = [[match.row for match in index.search(features=q, k=k)] for q in queries.features]
    cosines = unit(queries.features) @ unit(rows.features).T
    return {"the index": np.array(found), "cosine": np.argsort(-cosines, axis=1)[:, :k]}


def type_shares(index: savh.PictureIndex, rows: Rows, queries: Rows) -> dict[str, float]:
    """The share of the first 10 that are of the query's type."""
    types, wanted = rows.table["type"].to_numpy(), queries.table["type"].to_numpy()[:, None]
    tops = nearest(index, rows, queries, 10)
    return {rival: 100 * np.mean(types[top] == wanted) for rival, top in tops.items()}


def strip_shares(index: savh.PictureIndex, rows: Rows) -> dict[str, float]:
    """The same for each indexed picture, which is left out of its own results."""
    types, cosines = rows.table["type"].to_numpy(), unit(rows.features) @ unit(rows.features).T
    np.fill_diagonal(cosines, -1)
    found = [[m.row for m in index.search(like=index[row], k=10)] for row in range(len(index))]
    tops = {"the index": np.array(found), "cosine": np.argsort(-cosines, axis=1)[:, :10]}
    return {rival: 100 * np.mean(types[top] == types[:, None]) for rival, top in tops.items()}


def pair_shares(pairs: set[tuple[int, int]], planted: set[tuple[int, int]]) -> dict[str, float]:
    right = 100 * len(pairs & planted)
    return {"copies found": right / len(planted), "pairs right": right / max(len(pairs), 1)}


def score(sets: Sets) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    found, duplicates = [], []
    for name, rows in {"shop": sets.shop.part(slice(2000)), "flickr": sets.flickr}.items():
        index = sets.index(rows)
        originals, copies = make_copies(sets, name, index)
        tops = nearest(index, rows, copies, 1)
        shares = {rival: 100 * np.mean(top[:, 0] == originals) for rival, top in tops.items()}
        found.append({"collection": name, "measure": "a copy finds its original first", **shares})
        if "type" in rows.table:
            new = type_shares(index, rows, sets.shop.part(slice(2000, None)))
            for queries, shares in {"new": new, "indexed": strip_shares(index, rows)}.items():
                measure = f"right type in the first 10, for {queries} pictures"
                found.append({"collection": name, "measure": measure, **shares})

        planted = set(zip(originals.tolist(), itertools.count(len(index))))
        index.add_features(copies.features, table=copies.table, folder=copies.folder)
        groups = ([match.row for match in group] for group in index.duplicates())
        rivals = {"the index": {p for group in groups for p in itertools.combinations(group, 2)}}
        cosines = np.triu(unit(index.features) @ unit(index.features).T, 1)
        for least in (0.9, 0.95):
            rivals[f"cosine over {least}"] = set(zip(*np.nonzero(cosines > least), strict=True))
        for rival, pairs in rivals.items():
            duplicates.append({"collection": name, "by": rival, **pair_shares(pairs, planted)})
    return found, duplicates
