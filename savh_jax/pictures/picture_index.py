"""A saved picture index: searching it, and keeping it up."""

import dataclasses
import numbers
import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from savh_jax.checks import check_count
from savh_jax.methods.method import Method
from savh_jax.methods.model import Model
from savh_jax.methods.traces import IdleWeightWarning
from savh_jax.pictures import queries, updating
from savh_jax.pictures.contents import Contents, index_archive, read_contents, write_contents
from savh_jax.pictures.duplicates import find_duplicates
from savh_jax.pictures.entries import make_folder
from savh_jax.pictures.export import export_codes
from savh_jax.pictures.features.extraction import resumable
from savh_jax.pictures.features.extractors import with_weights
from savh_jax.pictures.fitting import amend_settings, choose_method, fit_index, refit_reason
from savh_jax.pictures.queries import Match
from savh_jax.pictures.scanning import Changes, Scan
from savh_jax.retrieval.hamming import distance
from savh_jax.storage.archive import Archive

__all__ = ["PictureIndex", "open_index"]

StrPath = str | os.PathLike[str]


def open_index(path: StrPath, *, weights: StrPath | None = None) -> "PictureIndex":
    """Open the folder that `index_pictures` wrote. No stored code is run.

    Args:
        path: the index.
        weights: where DINOv2's weights are, if they are no longer where the index says.
    """
    return PictureIndex(index_archive(path), weights=weights)


class PictureIndex:
    """Pictures to search by picture or by text. Get one from `index_pictures` or `open_index`.

    Each change is saved at once, whole or not at all, on top of what is on disk at that moment.

    Attributes:
        last_changes: what the last change through this object did, and what it skipped.
    """

    def __init__(
        self,
        archive: Archive,
        contents: Contents | None = None,
        changes: Changes | None = None,
        weights: StrPath | None = None,
    ) -> None:
        self._archive, self._weights = archive, weights
        self._contents = contents or self._read(features=False)
        self.last_changes = changes or Changes()

    def __len__(self) -> int:
        return len(self._contents.entries)

    def __repr__(self) -> str:
        return f"PictureIndex({str(self._archive.path)!r}, {len(self):,} pictures, {self.model})"

    @property
    def model(self) -> Model:
        """The hash function."""
        return self._contents.model

    @property
    def codes(self) -> np.ndarray:
        """A packed code a picture."""
        return self._contents.codes.copy()

    @property
    def paths(self) -> list[Path]:
        """Each picture's file, in the order of `codes`."""
        return [self._contents.path_of(entry) for entry in self._contents.entries]

    @property
    def refit_due(self) -> str | None:
        """Why `refit` would now help, or `None`."""
        return refit_reason(self._contents)

    def describe(self) -> dict[str, Any]:
        """What the index holds, as values that JSON can hold."""
        contents, entries = self._contents, list(self._contents.entries)
        return {
            "pictures": len(self),
            "with_text": sum(bool(entry.text) for entry in entries),
            "new_since_fit": sum(entry.is_new for entry in entries),
            "folders": [folder.path for folder in contents.folders],
            "features": str(contents.extractor),
            "words": len(contents.vocabulary.words) if contents.vocabulary else 0,
            "method": self.model.method,
            "revision": self.model.revision,
            "n_bits": self.model.n_bits,
            "refit_due": self.refit_due,
        }

    def encode_pictures(self, pictures: Sequence[Any]) -> np.ndarray:
        """The codes of a list of paths, Pillow images or uint8 arrays."""
        return queries.encode_pictures(self._contents, pictures)

    def encode_text(self, text: str) -> np.ndarray:
        """The code of a text, as one row. A text with no known word raises `ValueError`."""
        return queries.encode_text(self._contents, text)

    def search(self, picture: Any = None, k: int = 12, *, text: str | None = None) -> list[Match]:
        """Return the `k` pictures nearest to a picture or to a text, nearest first.

        Among equal distances, closer features or more of the query's words come first.

        Args:
            picture: a path, a Pillow image, or uint8 pixels.
            k: how many to return, if the index has that many.
            text: words to search by, in place of a picture.
        """
        k = min(check_count(k, "k"), len(self))
        if (picture is None) == (text is None):
            raise ValueError("search by either a picture or text= (--text)")
        if text is None:
            return queries.search_picture(self._contents, picture, k)
        return queries.search_text(self._contents, text, k)

    def duplicates(
        self, radius: int | None = None, *, min_similarity: float = 0.95
    ) -> list[list[Match]]:
        """Return groups of nearly equal pictures. Distances are from the first of each group.

        Args:
            radius: the most bits in which two codes may differ; by default an eighth of them.
            min_similarity: the least cosine between the two pictures' features. −1 lets all pass.
        """
        if not isinstance(min_similarity, numbers.Real) or not -1 <= min_similarity <= 1:
            raise ValueError(f"min_similarity must be from -1 to 1, but it is {min_similarity!r}")
        contents = self._read(features=True)
        codes, n_bits = contents.codes, contents.model.n_bits
        radius = n_bits // 8 if radius is None else check_count(radius, "radius", 0, n_bits)
        return [
            queries.matches(contents, distance(codes[rows], codes[rows[0]]), rows)
            for rows in find_duplicates(codes, contents.features, radius, min_similarity)
        ]

    def export(self, path: StrPath, *, overwrite: bool = False) -> tuple[Path, Path]:
        """Write the codes as `.npy`, or as a Faiss `IndexBinaryFlat` (`.faiss` or `.index`).

        Returns that file, and `<path>.json`, which lists the picture in each row.
        """
        pictures = list(map(str, self.paths))
        return export_codes(self._contents.codes, pictures, Path(path).expanduser(), overwrite)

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

    def update(self) -> Changes:
        """Follow the index's folders: new, changed, moved and deleted pictures, and new text."""
        return self._take_in(updating.scan_folders)

    def remove(self, *pictures: StrPath) -> Changes:
        """Take out pictures or folders, by path or by name. The files are left alone.

        `update` does not bring them back; `add` does.
        """
        with self._archive.locked():
            return self._save(*updating.remove_pictures(self._read(features=True), pictures))

    def refit(self, *, method: str | Method | None = None, **options: Any) -> None:
        """Learn the words and the hash function again, from the stored features. All codes change.

        The settings stay as they were, but for those given as in `index_pictures`. A method of
        your own must be given again, since the index does not hold its code.
        """
        with self._archive.locked(), warnings.catch_warnings():
            contents = self._read(features=True)
            method = choose_method(contents.settings, method)
            for name in contents.settings.params.keys() - options.keys():
                warnings.filterwarnings("ignore", f"{name}=", IdleWeightWarning)  # it is stored
            settings = amend_settings(contents.settings, method, options)
            fitted = fit_index(settings, method, list(contents.entries), contents.features)
            self._save(dataclasses.replace(contents, **fitted), Changes())

    def _take_in(self, find: Callable[[Contents], tuple[Scan, set[int]]]) -> Changes:
        with self._archive.locked():
            contents = self._read(features=True)
            scan, gone = find(contents)
            with resumable(self._archive.path, len(scan.pending)) as journal:
                self._save(updating.apply_scan(contents, scan, journal, gone), scan.changes)
        if reason := self.refit_due:
            warnings.warn(f"a refit is due ('savh refit', or refit()): {reason}", stacklevel=3)
        return scan.changes

    def _read(self, *, features: bool) -> Contents:
        contents = read_contents(self._archive, features=features)
        extractor = with_weights(contents.extractor, self._weights)
        return dataclasses.replace(contents, extractor=extractor)

    def _save(self, contents: Contents, changes: Changes) -> Changes:
        self._contents, self.last_changes = write_contents(self._archive, contents), changes
        return changes
