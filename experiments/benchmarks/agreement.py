"""Check that the default device gives the CPU's results. It exits with status 1 if not.

    python -m experiments.benchmarks.agreement [METHOD ...]

A product in TF32 or bfloat16 cannot show on a CPU, so run this once on each new accelerator. With
no accelerator, the reference is float64 on the CPU, which tests the tolerances and nothing more.
"""

import contextlib
import sys
from typing import Any

import jax
import numpy as np

import savh_jax as savh
from experiments.benchmarks.timing import print_table
from savh_jax.compilation import on_cpu
from savh_jax.methods.fitting import fit_split
from savh_jax.methods.scoring import encode_split

# Encoding with one model is a few products, so it must agree closely. A whole fit is iterative and
# flips bits at rounding, so only its score can, and a network's only as closely as two seeds' do.
PROJECTION_TOLERANCE, MAP_TOLERANCE = 2e-4, 0.02


def reference() -> contextlib.AbstractContextManager[Any]:
    return jax.enable_x64() if on_cpu() else jax.default_device(jax.devices("cpu")[0])


def measure(method: str, data: savh.Dataset, split: savh.Split) -> dict[str, Any]:
    def score(model: savh.Model) -> float:
        return float(savh.evaluate(*encode_split(model, data, split))["map"])

    model = jax.device_get(fit_split(data, split, method=method, n_bits=32))
    real, codes, fitted = (
        savh.project(model, data.image),
        savh.encode(model, data.image),
        score(model),
    )
    swept = savh.sweep(data, split, {"seed": [0, 1]}, method, 32, chunk_size=2).scores["map"][0]
    with reference():
        expected = score(fit_split(data, split, method=method, n_bits=32))
        error = np.abs(savh.project(model, data.image) - real).max() / real.std()

    distances = np.bitwise_count(codes[:200, None] ^ codes[None]).sum(axis=2)
    nearest = savh.search(savh.build_index(codes), codes[:200]).ids
    exact = np.array_equal(nearest, distances.argsort(kind="stable")[:, :100])
    gap = max(abs(fitted - expected), abs(swept - expected))
    return {
        "method": method,
        "projection error": float(error),
        "mAP@100 of the reference": expected,
        "of the fit": fitted,
        "of the sweep": float(swept),
        "exact search": exact,
        "agrees": bool(exact and error < PROJECTION_TOLERANCE and gap < MAP_TOLERANCE),
    }


def main() -> None:
    data = savh.load_dataset("emoji")
    split = savh.make_split(data, protocol="collection")
    rows = [measure(method, data, split) for method in sys.argv[1:] or ("savh", "savh-plus")]
    against = "float64" if on_cpu() else "the CPU"
    print_table(f"Agreement with {against}", rows)
    sys.exit(not all(row["agrees"] for row in rows))


if __name__ == "__main__":
    main()
