"""mAP against the number of training rows (Table 6 of the SAVH paper).

    python -m experiments.training_size [DATA]

`savh run configs/training_size.toml` does this on every set, and draws it.
"""

import sys

import savh_jax as savh


def main(path: str = "emoji") -> None:
    data = savh.load_dataset(path)
    sizes = [250, 500, 1000]
    # One seed gives the same queries, and training sets that contain one another.
    splits = [savh.make_split(data, n_queries=250, n_train=size, seed=0) for size in sizes]
    result = savh.sweep(data, splits, {}, method="savh", n_bits=128)
    for size, score in zip(sizes, result.scores["map"], strict=True):
        print(f"{size:>5} training rows: mAP@100 {score:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
