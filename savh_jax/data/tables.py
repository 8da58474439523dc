"""Tables of text with named columns: CSV and its relatives, JSON Lines and JSON.

Every value stays text, so that "NA", "null" and "007" survive.
"""

import csv
import itertools
import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from savh_jax.data.textfiles import SEPARATORS, read_lines, read_text

__all__ = ["Table", "column_key", "read_table"]

_LINES_ABOVE_HEADER = 50
_SPREADSHEETS = (".xls", ".xlsx", ".ods", ".numbers", ".parquet")


@dataclass(frozen=True)
class Table:
    """Column names as written, and rows that map a column's `column_key` to its value."""

    columns: Sequence[str]
    rows: Sequence[dict[str, Any]]


def column_key(name: str) -> str:
    """Reduce a column's name so that "File Name", "fileName" and "file_name" are equal."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def read_table(
    path: Path, is_header: Callable[[str], bool], is_file_name: Callable[[str], bool]
) -> Table:
    """Read a table of pictures. Its suffix says whether it is JSON, JSON Lines or delimited.

    Args:
        path: the file.
        is_header: recognises a cell of the header. That line also settles the separator.
        is_file_name: recognises a picture's name. Two columns with no header, and JSON that maps
            names to text, get the columns `file_name` and `caption`.
    """
    suffix = path.suffix.lower()
    if suffix in _SPREADSHEETS:
        raise ValueError(f"{path} is a {suffix} file; export it as CSV in UTF-8")
    if suffix in (".jsonl", ".ndjson"):
        lines = enumerate(read_lines(path), 1)
        return _from_records(path, [_parse(path, line, n) for n, line in lines if line.strip()])
    if suffix == ".json":
        return _from_records(path, _json_records(path, is_file_name))
    return _read_delimited(path, is_header, is_file_name)


def _parse(path: Path, text: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text.rstrip(), parse_int=str, parse_float=str, parse_constant=_missing)
    except json.JSONDecodeError as error:
        misnamed = error.msg == "Extra data" or text.strip() == "["
        hint = "; .json is for one document, and .jsonl for a record a line" if misnamed else ""
        raise ValueError(
            f"{path}, line {first_line + error.lineno - 1}, column {error.colno} is not valid "
            f"JSON ({error.msg}){hint}"
        ) from None
    except RecursionError:
        raise ValueError(f"{path} is nested too deeply to be a table") from None


def _missing(constant: str) -> None:
    """Read the bare NaN that Python writes for an empty cell as no value."""


def _json_records(path: Path, is_file_name: Callable[[str], bool]) -> Any:
    document = _parse(path, read_text(path))
    if not isinstance(document, dict):
        return document
    if "images" in document and "annotations" in document:
        return _coco_records(path, document)
    if any(map(is_file_name, document)):
        return [
            {**(value if isinstance(value, dict) else {"caption": value}), "file_name": name}
            for name, value in document.items()
        ]
    lists = [value for value in document.values() if isinstance(value, list)]
    return lists[0] if len(lists) == 1 else document


def _coco_records(path: Path, document: dict[str, Any]) -> list[dict[str, Any]]:
    try:
        images = {image["id"]: image for image in document["images"]}
        if len(images) < len(document["images"]):
            raise ValueError(f"{path} gives one id to several entries of 'images'")
        return [
            images.get(note["image_id"], {"file_name": f"(image_id {note['image_id']})"})
            | {"caption": note["caption"]}
            for note in document["annotations"]
        ]
    except (KeyError, TypeError) as error:
        found = f"an entry has no {error}" if isinstance(error, KeyError) else "it has other types"
        raise ValueError(
            f"{path} is not COCO caption JSON, whose images have 'id' and 'file_name' and whose "
            f"annotations have 'image_id' and 'caption': {found}"
        ) from None


def _from_records(path: Path, records: Any) -> Table:
    if not isinstance(records, list) or not all(isinstance(item, dict) for item in records):
        raise ValueError(
            f'{path} must hold records such as {{"file_name": "a.jpg", "caption": "a cat"}}'
        )
    keys = {name: column_key(name) for name in dict.fromkeys(itertools.chain(*records))}
    rows = [{keys[name]: value for name, value in record.items()} for record in records]
    for number, (row, record) in enumerate(zip(rows, records, strict=True), 1):
        if len(row) < len(record):
            raise ValueError(f"{path}, record {number} has a key twice: {', '.join(record)}")
    return Table(list({key: name for name, key in keys.items()}.values()), rows)


def _read_delimited(
    path: Path, is_header: Callable[[str], bool], is_file_name: Callable[[str], bool]
) -> Table:
    lines = list(read_lines(path))
    start, separator, header = _find_header(lines, is_header, is_file_name)
    while header and not header[-1].strip():
        header.pop()
    keys = [column_key(name) for name in header]
    padded = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
    rows = []
    for number, cells in _split(path, lines, start, separator, padded):
        while cells and not cells[-1].strip():
            cells.pop()
        if not cells or cells == header:  # tables that were joined end to end repeat the header
            continue
        where = f"{path}, line {number}"
        _check_no_swallowed_rows(where, cells, separator, is_file_name)
        if len(cells) > len(header) > 1:
            cells = _join_overflow(where, cells, len(header), separator, padded)
        rows.append(dict(zip(keys, cells, strict=False)))
    return Table([name.strip() for name in header], rows)


def _find_header(
    lines: list[str], is_header: Callable[[str], bool], is_file_name: Callable[[str], bool]
) -> tuple[int, str, list[str]]:
    """Return the first line after the header, the separator and the header's cells."""
    best: tuple[int, str, list[str]] = (0, ",", [])
    latest, best_rank = best, (False, 0)
    for index, line in enumerate(lines[:_LINES_ABOVE_HEADER]):
        for separator in SEPARATORS:
            head = line[: csv.field_size_limit()].rstrip("\n")
            cells = next(csv.reader([head], delimiter=separator), [])
            names = [cell.strip(' "') for cell in cells]
            if any(map(is_file_name, names)) and len(cells) > 1:  # the rows have begun
                if best_rank[0] or not is_file_name(names[0]) or best_rank[1] > 1:
                    return latest
                return index, separator, ["file_name", "caption"]
            # A title may hold a column's name too, but it has fewer cells than the header.
            rank = (any(map(is_header, names)), sum(map(bool, names)))
            found = (index + 1, separator, [cell.replace('"', "") for cell in cells])
            if rank > best_rank:
                best, latest, best_rank = found, found, rank
            elif rank == best_rank and latest[0] <= index:
                latest = found  # of equals, the one just above the pictures is the header
    return best


def _split(
    path: Path, lines: list[str], start: int, separator: str, padded: bool
) -> list[tuple[int, list[str]]]:
    """Return each row's line number and cells."""

    def rows(quoting: Any) -> Iterator[tuple[int, list[str]]]:
        options = {"delimiter": separator, "skipinitialspace": padded, "quoting": quoting}
        reader = csv.reader(lines[start:], strict=True, **options)
        number = start + 1
        try:
            for cells in reader:
                yield number, cells
                number = start + reader.line_num + 1
        except csv.Error as error:
            raise ValueError(
                f"{path}, line {number} has a quotation mark that is not closed or not doubled, "
                f"or a very long cell ({error})"
            ) from None

    # Spreadsheets quote cells in tab-separated files and scripts do not. A cell that starts with a
    # quotation mark and goes on after its partner can only come from a script.
    unquoted = re.compile(r'(?:^|\t)"(?:[^"\t]|"")*+"[^\t\n]')
    literal = separator == "\t" and any(map(unquoted.search, lines))
    return list(rows(csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL))


def _check_no_swallowed_rows(
    where: str, cells: list[str], separator: str, is_file_name: Callable[[str], bool]
) -> None:
    """Catch two stray quotation marks, which make one valid cell of all the rows between them."""
    for line in (line for cell in cells for line in cell.split("\n")[1:]):
        if separator in line and any(map(is_file_name, line.split(separator)[:-1])):
            raise ValueError(f"{where} opens a quotation mark that runs on into the row {line!r}")


def _join_overflow(
    where: str, cells: list[str], width: int, separator: str, padded: bool
) -> list[str]:
    """Rejoin a last cell that holds the separator unquoted, if no other cell can be the cause."""
    follows_space = [cell.startswith(" ") for cell in cells]
    if width > 2 and (any(follows_space[:width]) or not all(follows_space[width:])):
        raise ValueError(
            f"{where} has {len(cells)} cells, but the header has {width}; put quotation marks "
            f"around any value that holds {separator!r}"
        )
    return [*cells[: width - 1], (separator + " " * padded).join(cells[width - 1 :])]
