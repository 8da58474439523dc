"""How well, and how soon, an index of the emoji pictures answers.

    python -m experiments.build_emoji ... --out runs/emoji --pictures-only
    savh index runs/emoji/pictures --out runs/emoji/index
    python -m experiments.benchmarks.picture_index runs/emoji/index

The first 500 emoji are the queries. They are removed from a copy of the index, which is then
refitted, so that no fit sees them.
"""

import argparse
import csv
import functools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import savh_jax as savh
from experiments.benchmarks.timing import compare, print_table
from savh_jax.methods.table import DEFAULT_METHOD
from savh_jax.pictures.contents import Contents, index_archive, read_contents

N_QUERIES = 500
SEEDS = (0, 1, 2)


def picture_scores(path: Path, contents: Contents) -> list[dict[str, Any]]:
    """mAP@100 of the index, beside that of the built-in features on the same split."""
    data = savh.load_dataset("emoji")
    with Path(contents.folders[0].path, "metadata.csv").open(encoding="utf-8") as file:
        names = [row["file_name"] for row in csv.DictReader(file)]
    labels = dict(zip(names, data.labels, strict=True))
    features = dict(zip((e.name for e in contents.entries), contents.features, strict=True))
    queries, database = slice(N_QUERIES), slice(N_QUERIES, None)
    query_features = np.stack([features[name] for name in names[queries]])

    scores: dict[str, list[float]] = {"the index": [], "the built-in features": []}
    with tempfile.TemporaryDirectory() as folder:
        index = savh.open_index(shutil.copytree(path, Path(folder, "index")))
        index.remove(*names[queries])
        for seed in SEEDS:
            index.refit(method=DEFAULT_METHOD, seed=seed)
            sides = savh.encode(index.model, query_features), index.codes
            classes = data.labels[queries], [labels[file.name] for file in index.paths]
            scores["the index"].append(savh.evaluate(*sides, *classes)["map"])

            model = savh.fit(data.image[database], data.text[database], index.model.n_bits, seed)
            codes = savh.encode(model, data.image)
            split = codes[queries], codes[database], data.labels[queries], data.labels[database]
            scores["the built-in features"].append(savh.evaluate(*split)["map"])
    return [
        {"from": name, "mAP@100": float(np.mean(values)), "range": float(np.ptp(values))}
        for name, values in scores.items()
    ]


def word_scores(path: Path, contents: Contents) -> list[dict[str, Any]]:
    """Search by single words, and count the results whose caption has the word."""
    assert contents.vocabulary is not None
    index, words = savh.open_index(path), contents.vocabulary.words
    has_word = contents.vocabulary([entry.text for entry in contents.entries]).toarray() > 0
    counts = has_word.sum(axis=0)
    rows = []
    for fewest, most in ((1, 1), (2, 11), (12, len(index))):
        columns = np.flatnonzero((counts >= fewest) & (counts <= most))
        columns = np.random.default_rng(0).permutation(columns)[:200]
        found = [[match.row for match in index.search(text=words[c], k=12)] for c in columns]
        hits = has_word[found, columns[:, None]]
        rows.append(
            {
                "captions with the word": f"{fewest} to {most}",
                "words tried": len(columns),
                "first result has it": hits[:, 0].mean(),
                "found in 12, of the most possible": np.mean(
                    hits.sum(1) / counts[columns].clip(0, 12)
                ),
            }
        )
    return rows


def start_up_times(path: Path, picture: Path) -> list[dict[str, Any]]:
    """Time whole commands, each in a new process."""
    command = [str(Path(sys.executable).with_name("savh")), "search", str(path)]
    commands = {
        "import jax": [sys.executable, "-c", "import jax"],
        "savh --help": [command[0], "--help"],
        "savh search --text": [*command, "--text", "cat"],
        "savh search PICTURE": [*command, str(picture)],
    }
    timings = compare(
        {name: functools.partial(subprocess.check_output, line) for name, line in commands.items()}
    )
    base = timings["import jax"].median
    return [
        {"command": name, "first, s": t.first, "later, s": t.median, "ratio": t.median / base}
        for name, t in timings.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description="Score and time an index of the emoji pictures.")
    parser.add_argument("index", type=Path)
    parser.add_argument("--only", choices=("scores", "times"))
    arguments = parser.parse_args()
    path = arguments.index
    contents = read_contents(index_archive(path), features=True)
    if arguments.only != "times":
        print_table(
            f"Search by picture, mean of {len(SEEDS)} seeds", picture_scores(path, contents)
        )
        print_table("Search by one word", word_scores(path, contents))
    if arguments.only != "scores":
        picture = contents.path_of(contents.entries[0])
        print_table("From a new process", start_up_times(path, picture))


if __name__ == "__main__":
    main()
