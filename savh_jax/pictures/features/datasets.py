"""A folder of pictures to a data set for experiments."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from savh_jax.checks import check_count, check_known
from savh_jax.data.dataset import Dataset
from savh_jax.data.loading import DATASET_FILE, save_dataset
from savh_jax.data.pictures import read_collection
from savh_jax.pictures.features.extraction import extract, resumable
from savh_jax.pictures.features.extractors import make_extractor
from savh_jax.pictures.features.settings import FeatureSettings, TextSettings, take_settings
from savh_jax.pictures.features.skipped import warn_of_gaps, warn_of_unreadable
from savh_jax.pictures.features.words import fit_vocabulary
from savh_jax.storage.outputs import check_output

__all__ = ["extract_features"]


def extract_features(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    captions: str | os.PathLike[str] | None = None,
    file_column: str | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    **options: Any,
) -> Dataset:
    """Compute picture and text features for the pictures in `folder`, in order of name.

    An unreadable picture is left out, with a warning.

    Args:
        folder: the pictures, in it or below it.
        out: a `.npz` file to save the data set in. A killed run with an `out` resumes.
        captions: where the text is, if `folder` does not hold it under a usual name.
        file_column: the caption table's column of file names.
        text_column: its column of text.
        label_column: its column of class names, for scoring.
        seed: decides the SIFT words and the topics.
        overwrite: replace `out` if it exists.
        **options: the fields of `FeatureSettings` and `TextSettings`, such as `size=112`.
    """
    image, text = take_settings(FeatureSettings, options), take_settings(TextSettings, options)
    check_known(options, [*vars(image), *vars(text)], "option")
    seed = check_count(seed, "seed", 0, 2**32 - 1)
    target = None if out is None else check_output(out, DATASET_FILE, overwrite=overwrite)
    collection = read_collection(
        Path(folder),
        None if captions is None else Path(captions),
        file_column=file_column,
        text_column=text_column,
        label_column=label_column,
    )
    warn_of_gaps(collection)
    vocabulary = fit_vocabulary(collection.texts, text, seed)
    extractor = make_extractor(image, collection.paths, seed)

    with resumable(target, len(collection)) as journal:
        features, rows, unreadable = extract(extractor, collection.paths, journal)
        warn_of_unreadable({collection.names[row]: why for row, why in unreadable.items()})
        if not len(rows):
            raise ValueError(f"none of the pictures in {folder} can be read")
        texts = [collection.texts[row] for row in rows]
        data = Dataset(
            image=features,
            text=None if vocabulary is None else vocabulary(texts),
            labels=None if collection.labels is None else collection.labels[rows],
            ids=np.array(collection.names)[rows],
            captions=np.array(texts) if any(texts) else None,
        )
        if target is not None:
            save_dataset(data, target)
    return data
