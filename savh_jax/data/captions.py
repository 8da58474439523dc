"""Read the file name, text and labels in each row of a caption table."""

import ast
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from savh_jax.data.folders import is_picture_name
from savh_jax.data.readers.tables import Table, column_key, read_table

__all__ = ["Caption", "clean_text", "read_captions"]

# In order of preference: a table may have both `file_name` and `id`.
_FILE_COLUMNS = (
    *("filename", "filepath", "imagepath", "imagefile", "imagefilename", "imagename", "file"),
    *("path", "image", "img", "picture", "photo", "imageid", "id", "name"),
)
_TEXT_COLUMNS = (
    *("caption", "captions", "text", "title", "description", "comment", "alt", "alttext"),
    *("prompt", "sentence", "sentences", "tag", "tags", "keyword", "keywords"),
)
_LABEL_COLUMNS = ("label", "labels", "class", "classes", "category", "categories", "split")
_QUOTED = r"""(?:"(?:[^"\\\n]|\\["'\\nt])*+"|'(?:[^'\\\n]|\\["'\\nt])*+')"""
_PRINTED_LIST = re.compile(rf"\[(?:{_QUOTED}(?:, ?{_QUOTED})*+)?\]")


class Caption(NamedTuple):
    """One row of a table: a picture's name as written there, its texts and its labels."""

    name: str
    texts: tuple[str, ...]
    labels: tuple[str, ...] = ()


def clean_text(text: str) -> str:
    """Trim `text` and give it one Unicode form. Half of a cut emoji becomes a question mark."""
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode()).strip()


def read_captions(
    path: Path,
    *,
    file_column: str | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
) -> list[Caption]:
    """Read a CSV, TSV, JSON Lines or JSON table, or COCO caption JSON.

    Args:
        path: the table.
        file_column: the column of file names. By default, one with a usual name.
        text_column: the column of text, or several with commas between. By default, all that have
            a usual name (`caption`, `tags`, ...), or else the only other column.
        label_column: the column of class names. It is text only if `text_column` names it too.
    """
    headers = _FILE_COLUMNS if file_column is None else (column_key(file_column),)
    table = read_table(path, lambda cell: column_key(cell) in headers, is_picture_name)
    if not table.rows:
        raise ValueError(f"{path} has no rows of file names and text")
    file_key = _file_key(path, table, file_column)
    label_keys = [] if label_column is None else [_key(path, table, label_column)]
    text_keys = _text_keys(path, table, text_column, file_key, label_keys)
    captions = []
    for row in table.rows:
        name = row.get(file_key)  # as written, since a file's name may be in any Unicode form
        name = name.strip() if isinstance(name, str) else ", ".join(_values(path, row, file_key))
        cells = {key: _values(path, row, key) for key in (*text_keys, *label_keys)}
        texts = tuple(", ".join(cells[key]) for key in text_keys if cells[key])
        labels = tuple(label for key in label_keys for label in cells[key])
        if name or texts:
            captions.append(Caption(name, texts, labels))
    if label_column is not None:
        _check_labels(path, label_column, captions)
    return captions


def _check_labels(path: Path, column: str, captions: Sequence[Caption]) -> None:
    """A class typed in two ways would be scored as two classes."""
    spellings: dict[str, str] = {}
    for label in dict.fromkeys(label for caption in captions for label in caption.labels):
        key = " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())
        if (first := spellings.setdefault(key, label)) != label:
            raise ValueError(
                f"{path} has the labels {first!r} and {label!r}; spell them alike if they are one "
                "class, or rename one"
            )
    if not spellings:
        raise ValueError(f"{path}: the label column {column!r} is empty")


def _key(path: Path, table: Table, column: str) -> str:
    count = [column_key(name) for name in table.columns].count(column_key(column))
    if count != 1:
        problem = "more than one column" if count else "no column"
        raise ValueError(f"{path} has {problem} named {column!r}; {_list_columns(table)}")
    return column_key(column)


def _list_columns(table: Table) -> str:
    shown = ", ".join(repr(name[:60]) for name in table.columns[:30])
    return f"its columns are {shown}{', ...' if len(table.columns) > 30 else ''}"


def _file_key(path: Path, table: Table, column: str | None) -> str:
    if column is not None:
        return _key(path, table, column)
    keys = [column_key(name) for name in table.columns]
    usual = [key for key in _FILE_COLUMNS if key in keys]
    sample = table.rows[:100]
    with_pictures = [
        key for key in (*usual, *keys) if any(is_picture_name(str(row.get(key))) for row in sample)
    ]
    if not (candidates := with_pictures or usual):
        raise ValueError(
            f"{path} has no column of file names; {_list_columns(table)}. Name one with "
            "file_column= (--file-column)"
        )
    return _key(path, table, candidates[0])


def _text_keys(
    path: Path, table: Table, column: str | None, file_key: str, label_keys: Sequence[str]
) -> list[str]:
    keys = [column_key(name) for name in table.columns]
    if column is not None:
        names = [column] if column_key(column) in keys else column.split(",")
        return [_key(path, table, name) for name in names]
    others = [key for key in keys if key and key != file_key and key not in label_keys]
    usual = [key for key in _TEXT_COLUMNS if key in others]
    if usual or (label_keys and not others):
        return [_key(path, table, key) for key in usual]
    if len(others) == 1 and others[0] not in _LABEL_COLUMNS:
        return others
    raise ValueError(
        f"{path} has no column that is clearly the text; {_list_columns(table)}. Name one with "
        "text_column= (--text-column)"
    )


def _values(path: Path, row: dict[str, Any], key: str) -> list[str]:
    """Return the pieces of text in a cell: one, none, or those of a list."""
    value = row.get(key)
    if isinstance(value, str) and _PRINTED_LIST.fullmatch(text := clean_text(value)):
        value = ast.literal_eval(text)  # as pandas writes a list of tags into a CSV file
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, dict | list) for item in items):
        raise ValueError(
            f"{path}: {key!r} must be text or a list of text, but one is {str(value)[:80]}"
        )
    return [text for item in items if item is not None and (text := clean_text(str(item)))]
