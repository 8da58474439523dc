"""Search by words in an index with no captions, beside exact search of SigLIP's float features.

    savh index photos/ --extractor siglip --out runs/siglip    # a folder with no text in it
    python -m experiments.benchmarks.siglip runs/siglip Flickr8k.token.txt
    python -m experiments.benchmarks.siglip runs/siglip Flickr8k.token.txt \\
        --caption 1 --every 2 --refit savh-plus:64 savh-plus:128 itq:256

A query is one of a photo's captions, and only that photo is right. Choose settings on one caption
number, and report on another.
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import savh_jax as savh
from experiments.benchmarks.timing import print_table
from savh_jax.pictures.contents import index_archive, read_contents
from savh_jax.pictures.features.extractors import text_features

K = 10


def refitted(index: savh.PictureIndex, choice: str, folder: Path) -> savh.PictureIndex:
    method, n_bits = choice.split(":")
    copy = savh.open_index(shutil.copytree(index.path, folder / f"{method}-{n_bits}"))
    copy.refit(method=method, n_bits=int(n_bits))
    return copy


def score(found: np.ndarray, right: np.ndarray, exact: np.ndarray) -> dict[str, Any]:
    is_right = found == right[:, None]
    return {
        "recall@1": f"{is_right[:, 0].mean():.1%}",
        f"recall@{K}": f"{is_right.any(axis=1).mean():.1%}",
        f"of the exact top {K}": f"{(exact[:, :, None] == found[:, None]).any(axis=2).mean():.1%}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("index", type=Path)
    parser.add_argument("captions", type=Path, help="lines of NAME#NUMBER, a tab, and a caption")
    parser.add_argument("--caption", type=int, default=0, help="which of each photo's captions")
    parser.add_argument("--every", type=int, default=1, help="query with every nth photo's")
    parser.add_argument("--refit", nargs="+", default=[], help="also try these METHOD:BITS")
    options = parser.parse_args()

    index, contents = savh.open_index(options.index), read_contents(index_archive(options.index))
    if index.describe()["with_text"] or not index.describe()["by_text"]:
        parser.error("the index must be made by SigLIP, with no captions")
    lines = options.captions.read_text(encoding="utf-8").splitlines()
    captions = dict(line.split("\t") for line in lines)
    right = np.arange(0, len(index), options.every)

    with tempfile.TemporaryDirectory() as folder:
        indexes = [index, *(refitted(index, choice, Path(folder)) for choice in options.refit)]
    rankings = []
    for row in right:  # the outer loop, so that each text is embedded once
        text = captions[f"{index[row].name}#{options.caption}"]
        (vector,) = text_features(contents.extractor, [text])  # type: ignore[misc]
        found = ([match.row for match in one.search(text=text, k=K)] for one in indexes)
        rankings.append([np.argsort(-contents.features @ vector)[:K], *found])

    names = ["exact cosine", *(f"{one.model.method}, {one.model.n_bits} bits" for one in indexes)]
    results = np.array(rankings).swapaxes(0, 1)
    print_table(
        f"{len(right):,} captions against {len(index):,} photos, by {contents.extractor}",
        [
            {"search": name, **score(found, right, results[0])}
            for name, found in zip(names, results, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
