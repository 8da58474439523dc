"""Which of an index's rows a user means by a path, a name or an id."""

import numbers
import os
from pathlib import Path

from savh_jax.pictures.contents import Contents

__all__ = ["Target", "find_row", "find_rows", "label"]

Target = str | int | os.PathLike[str]


def label(contents: Contents, row: int) -> str:
    """What messages call a row: its picture's path, or else its name."""
    entry = contents.entries[row]
    return str(contents.path_of(entry) or entry.name)


def find_rows(contents: Contents, target: Target) -> list[int]:
    """The rows of a file, of a name or an id, or of all under a folder. There is at least one."""
    if not isinstance(target, str | numbers.Integral | os.PathLike):
        raise ValueError(f"give a path, a name or an id, and not a {type(target).__name__}")
    text = str(target) if isinstance(target, numbers.Integral) else os.fspath(target)
    names, ids = contents.rows_by_name
    places = _places(contents, text) if text and not isinstance(target, numbers.Integral) else []
    for folder, name in places:
        if rows := [row for row in names.get(name, ()) if contents.entries[row].folder == folder]:
            return rows
    named = names.get(text) or names.get(Path(text).as_posix()) or ids.get(text, [])
    # Earlier formats kept no ids, but one that stood for a file is that file's stem.
    if not (named or ids) and any(folder.captions for folder in contents.folders):
        stems = [name for name in names if Path(name).stem == text]
        named = names[stems[0]] if len(stems) == 1 else []
    inside = [
        row
        for folder, prefix in places
        for name, rows in names.items()
        if not prefix or name.startswith(f"{prefix}/")
        for row in rows
        if contents.entries[row].folder == folder
    ]
    # One product's pictures may share an id, but two tables' ids need not agree.
    rivals = list({contents.entries[row].folder: row for row in named}.values())
    if len(rivals) > 1 or (named and inside and set(named) != set(inside)):
        first, second = (label(contents, rivals[0]), label(contents, rivals[-1]))
        second = second if len(rivals) > 1 else f"the folder {Path(text).absolute()}"
        raise ValueError(f"{text} could be {first} or {second}; give its path")
    if not (rows := named or sorted(set(inside))):
        raise ValueError(f"{text!r} is not in the index")
    return rows


def find_row(contents: Contents, target: Target) -> int:
    """As `find_rows`, for what must be one picture."""
    first, *others = find_rows(contents, target)
    if others:
        rivals = label(contents, first), label(contents, others[0])
        raise ValueError(f"{target} could be {rivals[0]} or {rivals[1]}; give its path")
    return first


def _places(contents: Contents, text: str) -> list[tuple[int, str]]:
    """Read a path as a folder's number and a name in it; the name is empty for all of a folder."""
    if "\0" in text:
        return []
    path = Path(os.path.expanduser(text))  # noqa: PTH111  (Path's raises for "~copy.jpg")
    # A picture that is a link is in the index under the link's own name.
    spellings = path.absolute(), path.parent.resolve() / path.name, path.resolve()
    folders = [(number, Path(f.path)) for number, f in enumerate(contents.folders) if f.path]
    places = [
        (number, "" if folder.is_relative_to(spelling) else spelling.relative_to(folder).as_posix())
        for spelling in spellings
        for number, folder in folders
        if folder.is_relative_to(spelling) or spelling.is_relative_to(folder)
    ]
    return list(dict.fromkeys(places))
