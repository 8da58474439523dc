"""Peak memory while a set of NUS-WIDE's size is loaded, in three of its layouts.

The values are random, with NUS-WIDE's shapes and about its share of zeros. Each load runs in a new
process on Linux. Writing the files takes a minute or two, 5 GB of memory and 3 GB of disk.
"""

import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from savh_jax.data.loading import load_dataset

__all__ = ["main"]

ALL_ROWS, KEPT_ROWS, QUERIES = 269_648, 186_577, 1_866


def _random(n_rows: int, width: int, share: float, top: int = 1) -> np.ndarray:
    generator = np.random.default_rng(width)
    present = generator.integers(0, 1000, (n_rows, width), np.uint16) < 1000 * share
    return present * generator.integers(1, top + 1, (n_rows, width), np.uint8)


def _write_digits(path: Path, digits: np.ndarray) -> None:
    text = np.full((len(digits), 2 * digits.shape[1] + 1), ord(" "), np.uint8)
    text[:, :-1:2], text[:, -1] = digits + ord("0"), ord("\n")
    path.parent.mkdir(parents=True, exist_ok=True)
    text.tofile(path)


def _write_published(path: Path) -> None:
    _write_digits(path / "BoW_int.dat", _random(ALL_ROWS, 500, 0.5, 9))
    _write_digits(path / "AllTags1k.txt", _random(ALL_ROWS, 1000, 0.006))
    concepts = _random(ALL_ROWS, 81, 0.11)
    for column in range(81):
        _write_digits(path / f"Groundtruth/AllLabels/Labels_{column}.txt", concepts[:, [column]])


def _kept_rows() -> dict[str, np.ndarray]:
    return {
        "X": _random(KEPT_ROWS, 500, 0.5, 9),
        "Y": _random(KEPT_ROWS, 1000, 0.006),
        "L": _random(KEPT_ROWS, 10, 0.2),
    }


def _write_matlab(path: Path) -> None:
    import scipy.io

    parts = {"Database": slice(QUERIES, None), "Test": slice(QUERIES)}
    arrays = {
        name + part: matrix[rows].astype(np.float64)
        for name, matrix in _kept_rows().items()
        for part, rows in parts.items()
    }
    scipy.io.savemat(path, arrays)


def _write_hdf5(path: Path) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        for name, matrix in _kept_rows().items():
            file.create_dataset(f"{name}All", data=matrix, dtype=np.float64)


def _measure(path: Path) -> str:
    start = time.process_time()
    data = load_dataset(path)
    seconds = time.process_time() - start
    kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    peak = int(kilobytes) * 1024 / 1e9
    return f"{len(data):,} | {type(data.text).__name__} | {peak:.2f} GB | {seconds:.0f} s"


def main() -> None:
    """Print a Markdown table with a row a layout."""
    layouts = {
        "as published, text files": ("published", _write_published),
        "DLFH, MATLAB v6, dense float64": ("dlfh.mat", _write_matlab),
        "DCMH, HDF5, dense float64": ("dcmh.h5", _write_hdf5),
    }
    print("| Layout | Rows kept | Text | Peak memory | CPU time |\n| --- | --- | --- | --- | --- |")
    for title, (name, write) in layouts.items():
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder, name))
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                figures = pool.submit(_measure, Path(folder, name)).result()
        print(f"| {title} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
