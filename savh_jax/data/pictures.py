"""A folder of pictures, each paired with its text. Nothing here decodes a picture."""

import posixpath
import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from savh_jax.data.captions import Caption, clean_text, read_captions
from savh_jax.data.folders import PICTURE_SUFFIXES, is_picture_name, list_files, match_names
from savh_jax.data.mirflickr import find_tags, read_mirflickr
from savh_jax.data.readers.files import read_text

__all__ = ["Collection", "list_pictures", "read_collection"]

_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".xlsx")
_USUAL_TABLE = re.compile(r"(.*/)?(metadata\.(csv|tsv|jsonl)|captions\.(csv|tsv|jsonl?))", re.I)


@dataclass(frozen=True, eq=False)
class Collection:
    """The pictures in a folder, with their text.

    Attributes:
        folder: where the pictures are.
        names: each picture's path from `folder`, with `/` between folders.
        texts: each picture's text, or `""`. Commas join tags, and line feeds join captions.
        labels: a class name a picture; an `(n, c)` 0/1 matrix if any picture has several or none.
        label_names: the classes, in the order of that matrix's columns.
        source: the table or folder that the text came from.
        unmatched: names that have text but no picture.
        ignored: the other files in the folder.
    """

    folder: Path
    names: tuple[str, ...]
    texts: tuple[str, ...]
    labels: np.ndarray | None = None
    label_names: tuple[str, ...] = ()
    source: Path | None = None
    unmatched: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        counts = f"{len(self):,} pictures, {len(self) - len(self.without_text):,} with text"
        return f"Collection({str(self.folder)!r}, {counts})"

    @property
    def paths(self) -> list[Path]:
        """Each picture's file."""
        return [self.folder / name for name in self.names]

    @property
    def has_text(self) -> bool:
        """Whether any picture has text."""
        return any(self.texts)

    @property
    def without_text(self) -> tuple[str, ...]:
        """The names of the pictures that have no text."""
        return tuple(name for name, text in zip(self.names, self.texts, strict=True) if not text)


def list_pictures(folder: str | Path) -> list[str]:
    """Return the pictures in `folder` and below, as sorted names relative to it."""
    return [name for name in list_files(Path(folder).expanduser()) if is_picture_name(name)]


def read_collection(
    folder: str | Path,
    captions: str | Path | None = None,
    *,
    file_column: str | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
) -> Collection:
    """List the pictures in `folder` and below, and pair each with its text.

    Args:
        folder: the pictures.
        captions: a CSV, TSV, JSON Lines or JSON table, COCO caption JSON, or a folder of `.txt`
            files named as the pictures are. By default the first that `folder` has of: tables named
            `metadata` or `captions`, MIR Flickr's tags, and `.txt` files beside the pictures.
        file_column: the table's column of file names.
        text_column: its column of text, or several with commas between.
        label_column: its column of class names.
    """
    folder = Path(folder).expanduser()
    source = folder if captions is None else Path(captions).expanduser()
    files = list_files(folder)
    names = [name for name in files if is_picture_name(name)]
    if not names:
        raise ValueError(f"{folder} holds no pictures ({', '.join(PICTURE_SUFFIXES[:10])}, ...)")
    if not source.exists():
        raise FileNotFoundError(f"there is no caption file or folder {source}")
    columns = {"file_column": file_column, "text_column": text_column, "label_column": label_column}
    if not source.is_dir():
        tables = [source]
    else:
        text_files = files if captions is None else list_files(source)
        tables = _find_tables(source, text_files)

    if tables:
        source = tables[0] if len(tables) == 1 else source
        used = {table.resolve() for table in tables}
        read = {f for f in files if not is_picture_name(f) and (folder / f).resolve() in used}
        rows = [row for table in tables for row in _read_rows(table, folder, names, columns)]
    elif named := [option for option, value in columns.items() if value is not None]:
        raise ValueError(
            f"{named[0]} (--{named[0].replace('_', '-')}) needs a table, and {source} has no "
            "metadata.csv; name the table with captions= (--captions)"
        )
    elif find_tags(text_files):
        names.sort(key=lambda name: (len(name), name))  # by number, as the published features are
        read = {name for name in files if name.endswith(".txt")}
        rows = read_mirflickr(source, text_files, names)
    else:
        rows, read = _read_text_files(source, text_files, names)

    ignored = [name for name in files if not is_picture_name(name) and name not in read]
    if captions is not None or tables:
        _check_some_match(rows, names, folder, source)
    elif not rows and (unread := [name for name in ignored if name.endswith(_TABLE_SUFFIXES)]):
        warnings.warn(
            f"found no text for the pictures in {folder}; if {unread[0]} holds it, name that file "
            "with captions= (--captions)",
            stacklevel=2,
        )
    return _collect(folder, names, rows, source if rows else None, ignored)


def _find_tables(folder: Path, files: Sequence[str]) -> list[Path]:
    """Find the tables with a usual name. Each subfolder may have its own."""
    tables: dict[str, str] = {}
    for name in filter(_USUAL_TABLE.fullmatch, files):
        if (other := tables.setdefault(posixpath.dirname(name), name)) != name:
            raise ValueError(
                f"{folder} has both {other} and {name}; choose one with captions= (--captions)"
            )
    return [folder / name for name in tables.values()]


def _read_rows(
    table: Path, folder: Path, names: Sequence[str], columns: dict[str, str | None]
) -> list[Caption]:
    """Read a table, and give each row that has a picture that picture's name."""
    rows = read_captions(table, **columns)
    written = [row.name for row in rows]
    home, root = table.parent.resolve(), folder.resolve()
    prefix = f"{home.relative_to(root).as_posix()}/" if root in home.parents else ""
    # A table that sits among pictures in a subfolder speaks only of those.
    if prefix and (local := [n.removeprefix(prefix) for n in names if n.startswith(prefix)]):
        names, folder = local, table.parent
    else:
        prefix = ""
    matches = match_names(written, names, folder, table)
    return [
        row._replace(name=prefix + names[matches[row.name]])
        if row.name in matches
        else row._replace(name=prefix + row.name if row.name else "(no file name)")
        for row in rows
    ]


def _read_text_files(
    folder: Path, files: Sequence[str], names: Sequence[str]
) -> tuple[list[Caption], set[str]]:
    """Read `a.jpg.txt`, or else `a.txt`, for each picture `a.jpg`."""
    by_stem = {clean_text(name[:-4]): name for name in files if name.lower().endswith(".txt")}
    rows, read = [], set()
    for name in names:
        key = clean_text(name)
        if file := by_stem.get(key) or by_stem.get(key.rpartition(".")[0]):
            text = clean_text(read_text(folder / file))
            rows.append(Caption(name, (text,) if text else ()))
            read.add(file)
    if rows:
        rows += [Caption(file, ()) for file in by_stem.values() if file not in read]
        read.update(by_stem.values())
    return rows, read


def _check_some_match(
    rows: Sequence[Caption], names: Sequence[str], folder: Path, source: Path
) -> None:
    if {row.name for row in rows}.isdisjoint(names):
        example = f"it names {rows[0].name[:200]!r}, and " if rows else ""
        raise ValueError(
            f"{source} has text for none of the pictures in {folder}: {example}the first picture "
            f"is {names[0]!r}. Check the folder, captions= (--captions) and file_column= "
            "(--file-column)"
        )


def _collect(
    folder: Path,
    names: Sequence[str],
    rows: Sequence[Caption],
    source: Path | None,
    ignored: Sequence[str],
) -> Collection:
    texts: dict[str, dict[str, None]] = defaultdict(dict)  # ordered sets
    labels: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        texts[row.name].update(dict.fromkeys(row.texts))
        labels[row.name].update(row.labels)
    known = set(names)
    unmatched = tuple(name for name in texts if name not in known)
    label_array, label_names = _label_array([labels[name] for name in names])
    joined = tuple("\n".join(texts[name]) for name in names)
    return Collection(
        folder, tuple(names), joined, label_array, label_names, source, unmatched, tuple(ignored)
    )


def _label_array(labels: Sequence[set[str]]) -> tuple[np.ndarray | None, tuple[str, ...]]:
    classes = tuple(sorted({label for own in labels for label in own}))
    if not classes:
        return None, ()
    if all(len(own) == 1 for own in labels):
        return np.array([label for (label,) in labels]), classes
    # Pictures with no label get a row of zeros: as a class "" they would all count as alike.
    columns = {label: column for column, label in enumerate(classes)}
    matrix = np.zeros((len(labels), len(classes)), np.uint8)
    for row, own in enumerate(labels):
        matrix[row, [columns[label] for label in own]] = 1
    return matrix, classes
