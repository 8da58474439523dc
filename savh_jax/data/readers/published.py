"""Wiki, NUS-WIDE and LEAR's features, as their publishers distribute them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from savh_jax.checks import check_same_rows
from savh_jax.data.dataset import Dataset
from savh_jax.data.readers.files import Variable, reading
from savh_jax.data.readers.numeric import list_numeric

__all__ = ["READERS", "WIKI_LISTS", "keep_frequent_concepts", "list_nuswide"]

WIKI_LISTS = {"trainset_txt_img_cat.list": "L_tr", "testset_txt_img_cat.list": "L_te"}
_VECS_TYPES = {".hvecs": "<u2", ".hvecs32": "<u4", ".fvec": "<f4", ".fvecs": "<f4"}
_CONCEPT = re.compile(r"(.*/)?AllLabels/Labels_[^/]+\.txt")
_FEATURES = re.compile(r"(.*/)?((?!Train_|Test_)[^/]+\.dat|AllTags\w+\.txt)")


def _read_column(path: Path, **options: Any) -> np.ndarray:
    with reading(path):
        return np.loadtxt(path, np.uint8, encoding="utf-8-sig", ndmin=1, **options)


def _list_vecs(path: Path) -> list[Variable]:
    """List the matrix of a LEAR file. There is no header: a row is its length, then its values."""
    with reading(path):
        values = np.memmap(path, _VECS_TYPES[path.suffix.lower()], "r")
    lengths = values.view(f"<u{values.itemsize}")
    width = int(lengths[0])

    def read() -> np.ndarray:
        if len(values) % (width + 1) or (lengths[:: width + 1] != width).any():
            raise ValueError(f"{path} is cut short, or not all its rows have {width:,} values")
        return np.array(values.reshape(-1, width + 1)[:, 1:])

    return [Variable(path, None, (len(values) // (width + 1), width), read)]


def _list_wiki_classes(path: Path) -> list[Variable]:
    """List the class numbers in a file of lines `text_id image_id class`."""
    return [Variable(path, WIKI_LISTS[path.name], None, lambda: _read_column(path, usecols=2))]


READERS = dict.fromkeys(_VECS_TYPES, _list_vecs) | dict.fromkeys(WIKI_LISTS, _list_wiki_classes)


def list_nuswide(folder: Path, files: Sequence[str]) -> list[Variable]:
    """List the features and concepts among `files`. There are none unless they are NUS-WIDE's."""
    concepts = [folder / name for name in files if _CONCEPT.fullmatch(name)]
    features = [folder / name for name in files if _FEATURES.fullmatch(name)]
    if not concepts and any(path.name == "BoW_int.dat" for path in features):
        raise FileNotFoundError(
            f"{folder} has NUS-WIDE's features but not its labels, Groundtruth/AllLabels; pass the "
            "folder that holds both"
        )
    if not concepts or not features:
        return []

    def read() -> np.ndarray:
        columns = {path.name: _read_column(path) for path in concepts}
        check_same_rows(columns)
        return np.column_stack(list(columns.values()))

    labels = Variable(concepts[0].parent, "AllLabels", None, read)
    return [labels, *(variable for path in features for variable in list_numeric(path))]


def keep_frequent_concepts(data: Dataset, n_concepts: int) -> Dataset:
    """Keep the most frequent concepts, in that order, and the rows that have any of them."""
    if data.labels is None or data.labels.ndim != 2:
        return data
    counts = data.labels.sum(axis=0, dtype=np.int64)
    labels = data.labels[:, np.argsort(-counts, kind="stable")[:n_concepts]]
    rows = np.flatnonzero(labels.any(axis=1))
    text = None if data.text is None else data.text[rows]
    return Dataset(image=data.image[rows], text=text, labels=labels[rows], ids=rows)
