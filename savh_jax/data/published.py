"""Wiki and NUS-WIDE as their publishers distribute them."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from savh_jax.checks import check_same_rows
from savh_jax.data.dataset import Dataset
from savh_jax.data.numeric import list_numeric
from savh_jax.data.readers.files import read_lines
from savh_jax.data.variables import Variable

__all__ = [
    "WIKI_LISTS",
    "is_nuswide",
    "keep_frequent_concepts",
    "list_nuswide",
    "list_wiki_classes",
]

WIKI_LISTS = {"trainset_txt_img_cat.list": "L_tr", "testset_txt_img_cat.list": "L_te"}
"""The files that hold Wiki's classes, and the variables that they stand for."""

_CONCEPT = re.compile(r"(.*/)?AllLabels/Labels_[^/]+\.txt")
_FEATURES = re.compile(r"(.*/)?((?!Train_|Test_)[^/]+\.dat|AllTags\w+\.txt)")


def list_wiki_classes(path: Path) -> list[Variable]:
    """List the class numbers in a file of lines `text_id image_id class`."""

    def read(sparse: bool) -> np.ndarray:
        classes = []
        for number, line in enumerate(read_lines(path), 1):
            cells = re.findall(r'[^\s,;"]+', line)
            if len(cells) == 3 and re.fullmatch(r"[0-9]{1,9}", cells[2]):
                classes.append(int(cells[2]))
            elif cells:
                raise ValueError(
                    f"{path}, line {number} must be a text id, an image id and a class number, "
                    f"but it is {line.strip()[:80]!r}"
                )
        return np.array(classes, np.int64)

    return [Variable(path, WIKI_LISTS[path.name], None, read)]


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
    labels = Variable(concepts[0].parent, "AllLabels", None, lambda _: _read_concepts(concepts))
    return [labels, *(variable for path in features for variable in list_numeric(path))]


def is_nuswide(variables: Sequence[Variable]) -> bool:
    """Say whether these variables came from `list_nuswide`."""
    return any(variable.key == "AllLabels" and variable.file.is_dir() for variable in variables)


def _read_concepts(paths: Sequence[Path]) -> np.ndarray:
    columns = {}
    for path in paths:
        lines = list(map(str.strip, read_lines(path)))
        if wrong := set(lines) - {"0", "1", ""}:
            number, line = next((n, line) for n, line in enumerate(lines, 1) if line in wrong)
            raise ValueError(f"{path}, line {number} must be 0 or 1, but it is {line[:40]!r}")
        columns[path.name] = np.frombuffer("".join(lines).encode(), np.uint8) - ord("0")
        check_same_rows({name: columns[name] for name in (paths[0].name, path.name)})
    return np.stack(list(columns.values()), axis=1)


def keep_frequent_concepts(data: Dataset, n_concepts: int) -> Dataset:
    """Keep the most frequent concepts, in that order, and the rows that have any of them."""
    if data.labels is None or data.labels.ndim != 2:
        return data
    counts = data.labels.sum(axis=0, dtype=np.int64)
    labels = data.labels[:, np.argsort(-counts, kind="stable")[:n_concepts]]
    rows = np.flatnonzero(labels.any(axis=1))
    text = None if data.text is None else data.text[rows]
    return Dataset(image=data.image[rows], text=text, labels=labels[rows], ids=rows)
