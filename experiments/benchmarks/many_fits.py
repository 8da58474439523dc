"""Memory and memory maps over forty default fits of a growing set, in one process on Linux.

python -m experiments.benchmarks.many_fits
"""

import psutil

import savh_jax as savh
from experiments.benchmarks.timing import print_table


def main() -> None:
    data, process, rows = savh.load_dataset("emoji"), psutil.Process(), []
    for number in range(1, 41):
        image, text = (matrix[: 100 + 3 * number] for matrix in (data.image, data.text))
        savh.encode(savh.fit(image, text), image)
        if number % 5 == 0:
            megabytes, maps = process.memory_info().rss // 10**6, process.memory_maps(grouped=False)
            rows.append({"fits": number, "MB": megabytes, "memory maps": len(maps)})
    print_table("Fits of new sizes", rows)


if __name__ == "__main__":
    main()
