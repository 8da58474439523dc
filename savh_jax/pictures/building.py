"""Making a picture index from a folder."""

import os
from pathlib import Path
from typing import Any

from savh_jax.methods.method import Method
from savh_jax.methods.table import DEFAULT_METHOD, get_method
from savh_jax.pictures.contents import Contents, FitSettings, index_archive, write_contents
from savh_jax.pictures.entries import make_folder
from savh_jax.pictures.features.extraction import resumable
from savh_jax.pictures.features.extractors import make_extractor
from savh_jax.pictures.features.settings import FeatureSettings, TextSettings, take_settings
from savh_jax.pictures.fitting import MAX_TRAINING_PICTURES, amend_settings, check_fit, fit_index
from savh_jax.pictures.picture_index import PictureIndex
from savh_jax.pictures.scanning import Scan
from savh_jax.pictures.updating import extract_pending

__all__ = ["index_pictures"]


def index_pictures(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    captions: str | os.PathLike[str] | None = None,
    file_column: str | None = None,
    text_column: str | None = None,
    method: str | Method = DEFAULT_METHOD,
    overwrite: bool = False,
    **options: Any,
) -> PictureIndex:
    """Extract features, learn a hash function, encode the pictures, and save it all in `out`.

    A run that is killed resumes when it is called again. An unreadable picture is left out, with a
    warning; the index's `last_changes` lists them all.

    Args:
        folder: the pictures, in it or below it. With no text, they are indexed without.
        out: a new folder for the index.
        captions: where the text is, if `folder` does not hold it under a usual name.
        file_column: the caption table's column of file names.
        text_column: its column of text.
        method: an unsupervised method that `savh methods` lists, or one of your own.
        overwrite: replace an index at `out`. Any other folder is never replaced.
        **options: the fields of `FeatureSettings` (`size=112`) and `TextSettings` (`min_count=3`),
            the method's parameters (`n_bits=128`), and `n_train`, the most pictures to fit on.
    """
    feature_settings, method = take_settings(FeatureSettings, options), get_method(method)
    defaults = FitSettings(method.name, {}, TextSettings(), MAX_TRAINING_PICTURES)
    settings = amend_settings(defaults, method, options)
    archive = index_archive(out)
    archive.check_output(overwrite=overwrite)
    scan = Scan([], [])
    scan.add_folder(make_folder(folder, captions, file_column, text_column))
    if not scan.pending:
        raise ValueError(f"none of the pictures in {folder} can be read")
    paths = [Path(scan.path_of(entry)) for entry, _ in scan.pending]
    extractor = make_extractor(feature_settings, paths, settings.params.get("seed", 0))
    check_fit(settings, method, [entry.text for entry, _ in scan.pending], extractor.n_features)

    with resumable(archive.path, len(paths)) as journal:
        _, features = extract_pending(scan, extractor, journal)
        fitted = fit_index(settings, method, scan.entries, features)
        contents = Contents(tuple(scan.folders), extractor=extractor, features=features, **fitted)
        with archive.locked():
            archive.check_output(overwrite=overwrite)
            contents = write_contents(archive, contents)
    return PictureIndex(archive, contents, scan.changes)
