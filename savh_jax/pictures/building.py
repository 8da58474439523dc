"""Making a picture index from a folder, or from features."""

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
from savh_jax.pictures.own_features import read_rows
from savh_jax.pictures.picture_index import PictureIndex
from savh_jax.pictures.scanning import Changes, Scan
from savh_jax.pictures.updating import extract_pending
from savh_jax.storage.archive import Archive

__all__ = ["index_features", "index_pictures"]

_SIGLIP_BITS = 256  # words are compared with features decoded from the codes, which takes more bits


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
    if feature_settings.extractor == "siglip":
        options.setdefault("n_bits", _SIGLIP_BITS)
    settings, archive = _settings(method, options), index_archive(out)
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
        return _save(archive, contents, scan.changes, overwrite)


def index_features(
    features: Any,
    out: str | os.PathLike[str],
    *,
    table: Any = None,
    id_column: str | None = None,
    text_column: str | None = None,
    folder: str | os.PathLike[str] | None = None,
    method: str | Method = DEFAULT_METHOD,
    overwrite: bool = False,
    **options: Any,
) -> PictureIndex:
    """Index embeddings of your own, a row a picture. They are compared by cosine.

    Args:
        features: an `(n, d)` array, or a file that `load_matrix` reads.
        out: a new folder for the index.
        table: a row for each row of `features`, in the same order: a file, a pandas data frame, or
            a dictionary of columns.
        id_column: its column of ids. By default one with a usual name, or else rows are numbered.
        text_column: its column of text, or several with commas between.
        folder: where the pictures are, if they are to be shown. Ids or file names pair them up.
        method: as for `index_pictures`.
        overwrite: replace an index at `out`.
        **options: as for `index_pictures`, less the fields of `FeatureSettings`.
    """
    method = get_method(method)
    settings, archive = _settings(method, options), index_archive(out)
    archive.check_output(overwrite=overwrite)
    source, entries, matrix = read_rows(features, table, folder, id_column, text_column)
    changes = Changes(added=[entry.name for entry in entries])
    fitted = fit_index(settings, method, entries, matrix)
    del entries
    contents = Contents((source,), extractor=None, features=matrix, **fitted)
    return _save(archive, contents, changes, overwrite)


def _settings(method: Method, options: dict[str, Any]) -> FitSettings:
    defaults = FitSettings(method.name, {}, TextSettings(), MAX_TRAINING_PICTURES)
    return amend_settings(defaults, method, options)


def _save(archive: Archive, contents: Contents, changes: Changes, overwrite: bool) -> PictureIndex:
    with archive.locked():
        archive.check_output(overwrite=overwrite)
        return PictureIndex(archive, write_contents(archive, contents), changes)
