"""The operations that make or change an index's contents. Nothing here saves the index."""

import dataclasses
import os
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from savh_jax.data.folders import is_picture_name, list_files
from savh_jax.methods.encoding import encode
from savh_jax.pictures.contents import Contents
from savh_jax.pictures.entries import Entries, Entry, IndexedFolder
from savh_jax.pictures.features.extraction import extract
from savh_jax.pictures.features.extractors import Extractor
from savh_jax.pictures.features.skipped import warn_of_unreadable
from savh_jax.pictures.scanning import Changes, Scan, is_gone
from savh_jax.storage.journal import Journal

__all__ = ["apply_scan", "extract_pending", "remove_pictures", "scan_folders"]


def scan_folders(contents: Contents) -> tuple[Scan, set[int]]:
    """Scan every folder again. Also returns the rows whose files are gone."""
    for folder in contents.folders:
        if not Path(folder.path).is_dir():
            raise _perhaps_unmounted(folder.path, "is missing")
    scan = Scan(contents.folders, contents.entries)
    # The innermost folder has the first say on a picture's text.
    for number in sorted(range(len(scan.folders)), key=lambda n: -len(scan.folders[n].path)):
        scan.scan(number)
    paths = enumerate(map(scan.path_of, scan.entries))
    gone = {row: path for row, path in paths if is_gone(path)}
    _check_mounted(gone.values())
    scan.changes.removed += gone.values()
    return scan, set(gone)


def _check_mounted(gone: Iterable[str]) -> None:
    """A disk that is not mounted leaves an empty folder or a broken link, and deleting does not."""
    parents = {Path(path).parent for path in gone}
    nearest = {next(f for f in (p, *p.parents) if not is_gone(f)) for p in parents}
    for folder in sorted(nearest):
        if not folder.exists():
            raise _perhaps_unmounted(folder, "is a broken link")
        if folder.is_dir() and not any(map(is_picture_name, list_files(folder))):
            raise _perhaps_unmounted(folder, "holds no pictures")


def _perhaps_unmounted(folder: str | Path, state: str) -> OSError:
    return FileNotFoundError(
        f"the folder {folder} {state}, as when a disk is not mounted, so nothing was changed; if "
        "its pictures have moved, add them from their new place, and if they are gone, remove the "
        "folder from the index"
    )


def extract_pending(
    scan: Scan, extractor: Extractor, journal: Journal
) -> tuple[list[int], np.ndarray]:
    """Extract the pending pictures and enter them in `scan`. Returns their rows and features."""
    paths = [scan.path_of(entry) for entry, _ in scan.pending]
    features, readable, unreadable = extract(extractor, list(map(Path, paths)), journal)
    scan.changes.unreadable |= {paths[place]: reason for place, reason in unreadable.items()}
    warn_of_unreadable(scan.changes.unreadable)
    rows = []
    for place in readable:
        entry, row = scan.pending[place]
        if row is None:
            rows.append(len(scan.entries))
            scan.entries.append(entry)
            scan.changes.added.append(paths[place])
        else:
            rows.append(row)
            scan.entries[row] = entry
            scan.changes.changed.append(paths[place])
    return rows, features


def apply_scan(
    contents: Contents, scan: Scan, journal: Journal, gone: Collection[int] = ()
) -> Contents:
    """Extract and encode what is new, under the hash function that the index has."""
    rows, new_features = extract_pending(scan, contents.extractor, journal)
    more = (0, len(scan.entries) - len(contents.entries)), (0, 0)
    features, codes = np.pad(contents.features, more), np.pad(contents.codes, more)
    if rows:
        features[rows], codes[rows] = new_features, encode(contents.model, new_features)
    grown = dataclasses.replace(contents, features=features, codes=codes)
    return _without(grown, scan.folders, scan.entries, gone)


def remove_pictures(
    contents: Contents, targets: Iterable[str | os.PathLike[str]]
) -> tuple[Contents, Changes]:
    """Take out pictures by path, by folder, or by their name in the index."""
    entries = list(contents.entries)
    paths = [contents.path_of(entry) for entry in entries]
    by_path: dict[Path, list[int]] = {}
    by_name: dict[str, list[int]] = {}
    for row, path in enumerate(paths):
        by_name.setdefault(entries[row].name, []).append(row)
        for place in (path, *path.parents):
            by_path.setdefault(place, []).append(row)

    gone: set[int] = set()
    for target in targets:
        path = Path(os.path.expanduser(target))  # noqa: PTH111  (Path's raises for "~copy.jpg")
        name = Path(target).as_posix()
        # A picture that is a link is in the index under the link's own name.
        spellings = path.absolute(), path.parent.resolve() / path.name, path.resolve()
        rows = next((by_path[spelling] for spelling in spellings if spelling in by_path), None)
        if rows is None:
            rows = by_name.get(name, [])
            if len(rows) > 1:
                raise ValueError(
                    f"{name} could be {paths[rows[0]]} or {paths[rows[1]]}; give its path"
                )
        if not rows or not os.fspath(target):
            raise ValueError(f"{os.fspath(target)!r} is not in the index, so nothing was removed")
        gone.update(rows)

    removed = [paths[row] for row in sorted(gone)]
    folders = [_noting_removed(folder, removed) for folder in contents.folders]
    return _without(contents, folders, entries, gone), Changes(removed=list(map(str, removed)))


def _noting_removed(folder: IndexedFolder, paths: list[Path]) -> IndexedFolder:
    inside = (path for path in paths if path.is_relative_to(folder.path))
    names = (path.relative_to(folder.path).as_posix() for path in inside)
    return dataclasses.replace(folder, removed=(*folder.removed, *names))


def _without(
    contents: Contents, folders: list[IndexedFolder], entries: list[Entry], gone: Collection[int]
) -> Contents:
    """Drop some rows, and the folders that then have none."""
    kept = [row for row in range(len(entries)) if row not in gone]
    if not kept:
        raise ValueError("that would leave the index with no pictures, so nothing was changed")
    used = sorted({entries[row].folder for row in kept})
    numbers = {old: new for new, old in enumerate(used)}
    renumbered = (entries[row]._replace(folder=numbers[entries[row].folder]) for row in kept)
    return dataclasses.replace(
        contents,
        folders=tuple(folders[number] for number in used),
        entries=Entries.of(renumbered),
        codes=contents.codes[kept],
        features=contents.features[kept] if gone else contents.features,
    )
