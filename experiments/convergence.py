"""The ALM's objective by step, against the exact optimum (Fig. 10 of the SAVH paper).

    python -m experiments.convergence [DATA]

`savh run configs/convergence.toml` does this on every set, and draws it.
"""

import sys

import savh_jax as savh


def main(path: str = "emoji") -> None:
    data = savh.load_dataset(path)
    image, text = data.image[:750], data.text[:750]
    info = savh.fit(image, text, n_bits=32, method="savh", history=True, certify=True).info
    print(f"start    {info['start_objective']:10.1f}")
    for step in (1, 2, 5, 10, 20, 50, 100, 200):
        print(f"step {step:<4}{info['history']['objective'][step - 1]:10.1f}")
    print(
        f"optimum  {info['optimal_objective']:10.1f}  ({info['gap_closed']:.0%} of the gap closed)"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
