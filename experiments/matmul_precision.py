"""mAP and the time of a fit at each precision of matrix products that this device applies.

    python -m experiments.matmul_precision [DATA [METHOD]]

`savh run configs/matmul_precision.toml` does this with repeats, and writes a report.
"""

import sys
import timeit
from functools import partial

import savh_jax as savh


def main(path: str = "emoji", method: str = "savh-plus") -> None:
    data = savh.load_dataset(path)
    split = savh.make_split(data, n_queries=250, n_train=750)
    for precision in ("float32", "tensorfloat32", "bfloat16"):
        fit = partial(savh.fit_split, data, split, method=method, matmul_precision=precision)
        try:
            model = fit()  # it compiles, so it is not timed
        except ValueError as error:
            print(f"{precision:>13}: {error}")
            continue
        seconds = min(timeit.repeat(fit, number=1, repeat=3))
        score = savh.score(model, data, split)["map"]
        print(f"{precision:>13}: mAP@100 {score:.3f}, fitted in {seconds:.3g} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
