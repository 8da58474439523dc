"""The picture index beside BM25 and exact cosine search: what it finds, and how soon.

    python -m experiments.benchmarks.picture_search DATA [--only words pictures speed]

DATA holds `fashion_dino.npz`, `shop_pictures.zip` (with `fashion_dino_rows.csv`, which describes
the rows of the first) and `flickr1k_pictures.zip`. Extracted features are kept in `--work`.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np

from experiments.benchmarks.picture_search import pictures, speed, words
from experiments.benchmarks.picture_search.data import Sets
from experiments.benchmarks.timing import print_table

PARTS = ("words", "pictures", "speed")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("runs/picture-search"))
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rows", nargs="*", type=int, default=[40_000, 400_000], help="to time")
    parser.add_argument(
        "--earlier",
        nargs=2,
        type=Path,
        metavar=("CHECKOUT", "INDEX"),
        help="also time an earlier release, on an index that it made of the shop's pictures",
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    sets, rng = Sets(options.data, options.work), np.random.default_rng(7)
    if "words" in options.only:
        first, attributes, types = words.score(sets, rng)
        print_table("A right result comes first, %", first)
        print_table("Right among the first 10, %", attributes)
        print_table("Search by picture, all products: the right type in the first 10, %", types)
    if "pictures" in options.only:
        found, duplicates = pictures.score(sets)
        print_table("Search by picture, %", found)
        print_table("Duplicates, %", duplicates)
    if "speed" in options.only and options.earlier:
        print_table("A warm text query, CPU time", speed.beside_earlier(*options.earlier))
    if "speed" in options.only and options.rows:
        print_table("CPU time and peak memory", [speed.at_size(sets, n) for n in options.rows])


if __name__ == "__main__":
    main()
