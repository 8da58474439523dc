"""A saved picture index: searching it, and keeping it up."""

import dataclasses
import numbers
import operator
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from savh_jax.checks import check_count
from savh_jax.methods.method import Method
from savh_jax.methods.model import Model
from savh_jax.methods.traces import IdleWeightWarning
from savh_jax.pictures import contents as stored
from savh_jax.pictures import own_features, queries, updating
from savh_jax.pictures.contents import Contents, Snapshot
from savh_jax.pictures.duplicates import find_duplicates
from savh_jax.pictures.entries import make_folder
from savh_jax.pictures.export import EXPORT, export_codes, export_table
from savh_jax.pictures.features.extraction import resumable
from savh_jax.pictures.features.extractors import with_weights
from savh_jax.pictures.fitting import amend_settings, choose_method, fit_index, refit_reason
from savh_jax.pictures.names import Target, find_row, find_rows
from savh_jax.pictures.queries import Match, as_match
from savh_jax.pictures.scanning import Changes, Scan
from savh_jax.retrieval.hamming import distance
from savh_jax.storage.archive import Archive
from savh_jax.storage.outputs import check_output

__all__ = ["PictureIndex", "open_index"]

StrPath = str | os.PathLike[str]


def open_index(path: StrPath, *, weights: StrPath | None = None) -> "PictureIndex":
    """Open the folder that `index_pictures` or `index_features` wrote. No stored code is run.

    Args:
        path: the index.
        weights: where the extractor's weights are, if they are no longer where the index says.
    """
    return PictureIndex(stored.index_archive(path), weights=weights)


class PictureIndex:
    """Pictures to search by picture or by text. Get one from `index_pictures` or `open_index`.

    Each change is saved at once, whole or not at all, on top of what is on disk at that moment.
    Searches see the version that was last read or saved here, until `reload`. Any threads may
    search, even during a change; `copy.copy` gives an index that stays at the present version.

    Attributes:
        last_changes: what the last change through this object did, and what it skipped.
    """

    def __init__(
        self,
        archive: Archive,
        snapshot: Snapshot | None = None,
        changes: Changes | None = None,
        weights: StrPath | None = None,
    ) -> None:
        self._archive, self._weights = archive, weights
        self._snapshot = snapshot or self._read_snapshot()
        self.last_changes = changes or Changes()

    def __len__(self) -> int:
        return len(self._contents.entries)

    def __getitem__(self, row: int) -> Match:
        """The picture in a row, as a match with the distance and the score 0."""
        snapshot = self._snapshot
        if not 0 <= operator.index(row) < len(snapshot.contents.entries):
            raise IndexError(f"the index has no row {row}")
        return as_match(snapshot, row)

    def __repr__(self) -> str:
        return f"PictureIndex({str(self._archive.path)!r}, {len(self):,} pictures, {self.model})"

    @property
    def path(self) -> Path:
        """The index's folder."""
        return self._archive.path

    @property
    def model(self) -> Model:
        """The hash function."""
        return self._contents.model

    @property
    def codes(self) -> np.ndarray:
        """A packed code a picture."""
        return self._contents.codes.copy()

    @property
    def features(self) -> np.ndarray:
        """Each picture's features, in the order of `codes`. Each use reads them from disk."""
        version, features = self.version, self._read().features
        if stored.saved_version(self._archive) != version:
            raise OSError(f"{self._archive.path} has changed since it was read; call reload()")
        return features

    @property
    def paths(self) -> list[Path | None]:
        """Each picture's file, in the order of `codes`."""
        contents = self._contents
        return list(map(contents.path_of, contents.entries))

    @property
    def ids(self) -> list[str]:
        """Each picture's id in the table, or else its name, in the order of `codes`."""
        return [entry.id or entry.name for entry in self._contents.entries]

    @property
    def columns(self) -> list[str]:
        """The names of the table's columns."""
        return list(self._snapshot.lookup.columns.spans)

    @property
    def version(self) -> str:
        """A text that differs after each save."""
        return self._snapshot.version

    @property
    def has_changed(self) -> bool:
        """Whether the disk has another version. It is cheap to ask."""
        return stored.saved_version(self._archive) != self.version

    @property
    def refit_due(self) -> str | None:
        """Why `refit` would now help, or `None`."""
        return refit_reason(self._contents)

    def describe(self) -> dict[str, Any]:
        """What the index holds, as values that JSON can hold."""
        snapshot = self._snapshot
        contents, entries = snapshot.contents, list(snapshot.contents.entries)
        width = snapshot.lookup.directions.shape[1]
        return {
            "pictures": len(entries),
            "with_text": sum(bool(entry.text) for entry in entries),
            "new_since_fit": sum(entry.is_new for entry in entries),
            "folders": list(
                dict.fromkeys(folder.path for folder in contents.folders if folder.path)
            ),
            "features": str(contents.extractor or f"your own, {width:,} a row"),
            "words": len(snapshot.lookup.keywords.words),
            "columns": list(snapshot.lookup.columns.spans),
            "by_picture": contents.extractor is not None,
            "by_text": snapshot.reads_words,
            "method": contents.model.method,
            "revision": contents.model.revision,
            "n_bits": contents.model.n_bits,
            "refit_due": refit_reason(contents),
        }

    def reload(self) -> bool:
        """Read the index again if the disk has another version, and say whether it had."""
        if has_changed := self.has_changed:
            self._snapshot = self._read_snapshot()
        return has_changed

    def values(self, column: str, limit: int | None = None) -> dict[str, int] | None:
        """A column's values in order, each with its count. `None` if there are over `limit`."""
        return self._snapshot.lookup.columns.counts(column, limit)

    def find(self, picture: Target) -> Match:
        """The indexed picture with this id, name or path."""
        snapshot = self._snapshot
        return as_match(snapshot, find_row(snapshot.contents, picture))

    def spellings(self, text: str) -> dict[str, str | None]:
        """The words of `text` that no caption has, each with what `search` takes it for, if any."""
        return self._snapshot.lookup.keywords.spellings(queries.check_text(text))

    def encode_pictures(self, pictures: Sequence[Any]) -> np.ndarray:
        """The codes of a list of paths, Pillow images or uint8 arrays."""
        return queries.encode_pictures(self._contents, pictures)

    def encode_text(self, text: str) -> np.ndarray:
        """The code of a text, as one row. A text with no known word raises `ValueError`."""
        return queries.encode_text(self._contents, text)

    def search(
        self,
        picture: Any = None,
        k: int = 12,
        *,
        text: str | None = None,
        features: Any = None,
        like: Match | Target | None = None,
        where: Mapping[str, Any] | None = None,
    ) -> list[Match]:
        """Return the `k` best matches for a picture, for words, or for both; the best first.

        Words that match nothing give no results. With only `where`, rows come in their order.

        >>> index.search("query.jpg", text="red", where={"year": (2011, 2012)})

        Args:
            picture: a path, a file's bytes, a Pillow image, or uint8 pixels.
            k: how many to return, if the index has that many.
            text: words to search by.
            features: a picture's vector, in place of the picture.
            like: an indexed picture in its place, which is left out: a match, id, name or path.
            where: for each of some columns, the value that a result must have, or several.
        """
        k = check_count(k, "k")
        return queries.search(self._snapshot, k, picture, features, like, text, where)

    def duplicates(
        self,
        radius: int | None = None,
        *,
        min_similarity: float | None = None,
        compare_pixels: bool = True,
    ) -> list[list[Match]]:
        """Return groups of copies. Distances and scores (cosines) are to the first of each group.

        Args:
            radius: the most bits in which two codes may differ; by default any number.
            min_similarity: the least cosine between two pictures' features. By default it is low
                for pictures whose pixels are compared, and 0.99 for others.
            compare_pixels: check each likely pair by its files, if they can be read.
        """
        is_number = isinstance(min_similarity, numbers.Real)
        if min_similarity is not None and not (is_number and -1 <= min_similarity <= 1):
            raise ValueError(f"min_similarity must be from -1 to 1, but it is {min_similarity!r}")
        snapshot = self._read_snapshot() if self.has_changed else self._snapshot
        codes, n_bits = snapshot.contents.codes, snapshot.contents.model.n_bits
        radius = n_bits if radius is None else check_count(radius, "radius", 0, n_bits)
        return [
            [
                as_match(snapshot, row, distance(codes[row], codes[rows[0]]), cosine)
                for row, cosine in zip(rows, cosines, strict=True)
            ]
            for rows, cosines in find_duplicates(snapshot, radius, min_similarity, compare_pixels)
        ]

    def export(self, path: StrPath, *, overwrite: bool = False) -> tuple[Path, Path]:
        """Write the codes as `.npy` or for Faiss (`.faiss`, `.index`), or everything as `.parquet`.

        Returns that file, and the one that lists each row's picture: `<path>.json`, or for Parquet
        the file itself.
        """
        tables = [folder.captions for folder in self._contents.folders]
        path = check_output(path, EXPORT, overwrite=overwrite, inputs=tables)
        if path.suffix.lower() != ".parquet":
            return export_codes(self._contents, path, overwrite)
        export_table(self._read(), path)
        return path, path

    def add(
        self,
        folder: StrPath,
        *,
        captions: StrPath | None = None,
        file_column: str | None = None,
        text_column: str | None = None,
    ) -> Changes:
        """Add a folder's pictures, with no refit. The arguments are those of `index_pictures`.

        A picture is skipped if its path is in the index and its bytes are unchanged, or if one with
        the same name and bytes is.
        """

        def scan_folder(contents: Contents) -> tuple[Scan, set[int]]:
            scan = Scan(contents.folders, contents.entries)
            scan.add_folder(make_folder(folder, captions, file_column, text_column))
            return scan, set()

        return self._take_in(scan_folder)

    def add_features(
        self,
        features: Any,
        *,
        table: Any = None,
        id_column: str | None = None,
        text_column: str | None = None,
        folder: StrPath | None = None,
    ) -> Changes:
        """Add rows of your own features, with no refit. The arguments are as for `index_features`.

        A row with an id that is in the index replaces that one. `folder` is by default the last.
        """
        with self._archive.locked():
            contents = self._read()
            if contents.extractor is not None:
                raise ValueError("this index extracts its own features, so add a folder to it")
            if folder is None and table is not None:
                folder = contents.folders[-1].path or None
            numbered = (int(name) for name in contents.rows_by_name[0] if name.isdecimal())
            options = folder, id_column, text_column, max(numbered, default=-1) + 1
            rows = own_features.read_rows(features, table, *options)
            contents, changes = own_features.add_rows(contents, rows)
            self._save(contents, changes)
        return self._changes_after_adding(stacklevel=3)

    def update(self) -> Changes:
        """Follow the index's folders: new, changed, moved and deleted pictures, text and cells.

        An index of your own features reads the text and cells in its table files again.
        """
        if self._contents.extractor is not None:
            return self._take_in(updating.scan_folders)
        with self._archive.locked():
            return self._save(*own_features.reread_tables(self._read()))

    def remove(self, *pictures: Target) -> Changes:
        """Take out pictures by id, name or path, or whole folders. The files are left alone.

        If one of them is not in the index, none is removed. `update` does not bring them back;
        `add` does.
        """
        with self._archive.locked():
            contents = self._read()
            rows = {row for picture in pictures for row in find_rows(contents, picture)}
            contents, changes = updating.remove_rows(contents, rows)  # which frees the old ones
            return self._save(contents, changes)

    def refit(self, *, method: str | Method | None = None, **options: Any) -> None:
        """Learn the words and the hash function again, from the stored features. All codes change.

        The settings stay as they were, but for those given as in `index_pictures`. A method of
        your own must be given again, since the index does not hold its code.
        """
        with self._archive.locked(), warnings.catch_warnings():
            contents = self._read()
            method = choose_method(contents.settings, method)
            for name in contents.settings.params.keys() - options.keys():
                warnings.filterwarnings("ignore", f"{name}=", IdleWeightWarning)  # it is stored
            settings = amend_settings(contents.settings, method, options)
            fitted = fit_index(settings, method, list(contents.entries), contents.features)
            self._save(dataclasses.replace(contents, **fitted), Changes())

    @property
    def _contents(self) -> Contents:
        return self._snapshot.contents

    def _take_in(self, find: Callable[[Contents], tuple[Scan, set[int]]]) -> Changes:
        with self._archive.locked():
            contents = self._read()
            if contents.extractor is None:
                raise ValueError(
                    "this index holds your own features, so it cannot read pictures; add rows with "
                    "add_features (--features)"
                )
            scan, gone = find(contents)
            with resumable(self._archive.path, len(scan.pending)) as journal:
                new = updating.extract_pending(scan, contents.extractor, journal)
                contents = updating.with_rows(contents, scan.folders, scan.entries, *new, gone)
                self._save(contents, scan.changes)
        return self._changes_after_adding(stacklevel=4)

    def _changes_after_adding(self, stacklevel: int) -> Changes:
        if reason := self.refit_due:
            message = f"a refit is due ('savh refit', or refit()): {reason}"
            warnings.warn(message, stacklevel=stacklevel)
        return self.last_changes

    def _read(self) -> Contents:
        return self._with_weights(stored.read_contents(self._archive))

    def _read_snapshot(self) -> Snapshot:
        snapshot = stored.read_snapshot(self._archive)
        return dataclasses.replace(snapshot, contents=self._with_weights(snapshot.contents))

    def _with_weights(self, contents: Contents) -> Contents:
        if contents.extractor is None:
            if self._weights is not None:
                raise ValueError(
                    "weights (--weights) do not apply to an index of your own features"
                )
            return contents
        extractor = with_weights(contents.extractor, self._weights)
        return dataclasses.replace(contents, extractor=extractor)

    def _save(self, contents: Contents, changes: Changes) -> Changes:
        self._snapshot, self.last_changes = stored.write_contents(self._archive, contents), changes
        return changes
