"""Which pictures an index holds, and where they came from."""

import dataclasses
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from savh_jax.records import stored

__all__ = ["Entries", "Entry", "IndexedFolder", "make_folder", "relocate"]


@stored("picture-source")
@dataclasses.dataclass(frozen=True)
class IndexedFolder:
    """A folder of pictures, and how its text is read. Paths are absolute.

    `removed` names the pictures that were taken out by hand, which an update must not bring back.
    """

    folder: str
    captions: str | None = None
    file_column: str | None = None
    text_column: str | None = None
    removed: tuple[str, ...] = ()

    @property
    def path(self) -> str:
        """The stored field `folder`."""
        return self.folder


def make_folder(
    folder: str | os.PathLike[str],
    captions: str | os.PathLike[str] | None,
    file_column: str | None,
    text_column: str | None,
) -> IndexedFolder:
    """A folder whose paths no longer depend on the working directory."""
    table = None if captions is None else str(Path(captions).expanduser().resolve())
    return IndexedFolder(str(Path(folder).expanduser().resolve()), table, file_column, text_column)


class Entry(NamedTuple):
    """One picture.

    Attributes:
        folder: the number of its folder.
        name: its path from that folder.
        text: its caption, or `""`.
        size: with `modified`, shows without reading the file that it is as it was.
        modified: the file's time, in nanoseconds.
        digest: a hash of the file's bytes.
        is_new: whether the picture or its text came after the last fit.
    """

    folder: int
    name: str
    text: str
    size: int
    modified: int
    digest: str
    is_new: bool = True


class Entries:
    """Entries held as JSON lines, so that a search parses only those that it shows."""

    def __init__(self, lines: np.ndarray) -> None:
        self.lines = lines
        self._starts = np.concatenate([[0], np.flatnonzero(lines == ord("\n")) + 1])

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> "Entries":
        text = "".join(f"{json.dumps(entry)}\n" for entry in entries)
        return cls(np.frombuffer(text.encode(), np.uint8))

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, row: int) -> Entry:
        return Entry(*json.loads(self.lines[self._starts[row] : self._starts[row + 1]].tobytes()))

    def __iter__(self) -> Iterator[Entry]:
        return (Entry(*json.loads(line)) for line in self.lines.tobytes().splitlines())


def relocate(folder: IndexedFolder, sample: str, saved_at: str, opened_at: Path) -> IndexedFolder:
    """Follow a folder that was moved or copied along with its index.

    Args:
        folder: as it was saved.
        sample: the name of one of its pictures, which must be at the new place.
        saved_at: where the index was then.
        opened_at: where it is now.
    """

    def follow(path: str) -> Path:
        try:
            return Path(os.path.normpath(opened_at / os.path.relpath(path, saved_at)))
        except ValueError:  # on another Windows drive
            return Path(path)

    if not os.path.exists(follow(folder.path) / sample):  # noqa: PTH110  (Path's may raise)
        return folder
    if folder.captions is not None and follow(folder.captions).exists():
        folder = dataclasses.replace(folder, captions=str(follow(folder.captions)))
    return dataclasses.replace(folder, folder=str(follow(folder.path)))
