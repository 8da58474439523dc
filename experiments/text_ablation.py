"""Text on against text off, with a paired interval (Fig. 9 of the SAVH paper).

    python -m experiments.text_ablation [DATA]

`savh run configs/text_ablation.toml` does this on every set, and draws it.
"""

import sys

import savh_jax as savh
from savh_jax.report.statistics import format_interval


def main(path: str = "emoji") -> None:
    data = savh.load_dataset(path)
    splits = [savh.make_split(data, n_queries=250, n_train=750, seed=seed) for seed in range(5)]
    result = savh.sweep(data, splits, {"use_text": [True, False]}, method="savh", n_bits=32)
    on, off = result.scores["map"].T
    print("mAP@100 with text   ", format_interval(on))
    print("mAP@100 without text", format_interval(off))
    print("paired gain         ", format_interval(on - off, signed=True))


if __name__ == "__main__":
    main(*sys.argv[1:])
