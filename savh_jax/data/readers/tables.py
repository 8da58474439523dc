"""Tables with named columns: CSV and its relatives, spreadsheets, Parquet, JSON and JSON Lines.

Every value stays text, so that "NA", "null" and "007" survive.
"""

import csv
import io
import itertools
import json
import re
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from savh_jax.data.readers.files import read_lines, read_text, reading

__all__ = ["SEPARATORS", "Table", "as_table", "column_key", "read_json", "read_table"]

SEPARATORS = "\t;|,"
"""The separators of tables, the one least likely to occur inside a value first."""

_TOP_LINES = 50  # the header is among these
_AS_TEXT: dict[str, Any] = {"header": None, "dtype": str, "na_filter": False}
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda name: None)
_Test = Callable[[str], bool]


class Table(NamedTuple):
    """Column names as written, and rows that map a column's name to its value."""

    columns: Sequence[str]
    rows: Sequence[dict[str, Any]]


def column_key(name: str) -> str:
    """Reduce a column's name so that "File Name", "fileName" and "file_name" are equal."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def read_table(path: Path, is_header: _Test, is_file_name: _Test) -> Table:
    """Read a table of pictures. Its suffix says which format it has.

    Args:
        path: the file.
        is_header: recognises a cell of the header, which a title may stand above.
        is_file_name: recognises a picture's name. Two columns with no header, and JSON that maps
            names to text, get the columns `file_name` and `caption`.
    """
    suffix = path.suffix.lower()
    if suffix in (".json", ".jsonl", ".ndjson", ".parquet"):
        return _from_records(path, _read_records(path, is_file_name))
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        rows = _read_sheet(path)
        start, header = _find_header(rows[:_TOP_LINES], is_header, is_file_name)
        return _from_cells(path, header, dict(enumerate(rows[start:], start + 1)), ",")
    lines = list(read_lines(path))
    tops = {s: [line.replace('"', "").split(s) for line in lines[:_TOP_LINES]] for s in SEPARATORS}

    def evidence(separator: str) -> tuple[bool, int, int]:
        rows = [row for row in tops[separator] if len(row) > 1]
        named = sum(any(map(is_file_name, row)) for row in rows)
        return any(map(is_header, itertools.chain(*rows))), named, len(rows)

    separator = max(SEPARATORS, key=evidence)
    start, header = _find_header(tops[separator], is_header, is_file_name)
    if start:
        separator += " " * (len(header) > 1 and all(name[:1] == " " for name in header[1:]))
        header = _split(path, lines[start - 1], start, separator).get(start, [])
    cells = _split(path, "".join(lines[start:]), start + 1, separator)
    for number, row in cells.items():  # two stray quotation marks make one cell of many rows
        for line in (line for cell in row for line in cell.split("\n")[1:]):
            if any(map(is_file_name, line.split(separator)[:-1])):
                raise ValueError(f"{path}, line {number} opens a quotation mark that runs on")
    return _from_cells(path, header, cells, separator)


def as_table(value: Any) -> Table:
    """Take a pandas data frame, a dictionary of columns, or a list of records."""
    import pandas as pd

    try:
        frame = pd.DataFrame(value, dtype=object)  # or whole numbers with a gap would be floats
    except (ValueError, TypeError) as error:
        raise ValueError(
            f"the table must be a file, a data frame or a dictionary: {error}"
        ) from None
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    records = frame.where(frame.notna(), None).to_dict("records")
    text = json.dumps(records, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x))
    return _from_records(Path("the table"), _JSON.decode(text))


def read_json(path: Path) -> Any:
    """Parse JSON, or JSON Lines into a list. Numbers stay text, and NaN is `None`."""
    text = read_text(path)
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        text = "[" + ",\n".join(line.strip() or "{}" for line in text.split("\n")) + "]"
    # COCO's outlines are most of its files, and would take gigabytes as Python objects.
    text = re.sub(r'(?<=[{ ,]"segmentation": )\[\[[^"{}]*\]\]', "0", text)
    with reading(path):
        return _JSON.decode(text)


def _read_records(path: Path, is_file_name: _Test) -> Any:
    if path.suffix.lower() == ".parquet":
        with reading(path):
            import pyarrow.parquet as pq

            return _JSON.decode(json.dumps(pq.read_table(path).to_pylist(), default=str))
    if not isinstance(document := read_json(path), dict):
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
    """Give each annotation a row, with its `caption`, or in `instances_*.json` its `category`."""
    try:
        images = {image["id"]: image for image in document["images"]}
        if len(images) < len(document["images"]):
            raise ValueError(f"{path} gives one id to several entries of 'images'")
        names = {kind["id"]: {"category": kind["name"]} for kind in document.get("categories", ())}
        return [
            images.get(note["image_id"], {"file_name": f"(image_id {note['image_id']})"})
            | (names.get(note.get("category_id")) or {"caption": note["caption"]})
            for note in document["annotations"]
        ]
    except (KeyError, TypeError) as error:
        raise ValueError(f"{path} is not COCO's JSON: an entry has no {error}") from None


def _from_records(path: Path, records: Any) -> Table:
    if not isinstance(records, list) or not all(isinstance(item, dict) for item in records):
        raise ValueError(f'{path} must hold records like {{"file_name": "a.jpg", "text": "a cat"}}')
    first: dict[str, str] = {}
    written = list(dict.fromkeys(itertools.chain(*records)))
    names = {name: first.setdefault(column_key(name), name) for name in written}
    rows = [{names[name]: value for name, value in record.items()} for record in records]
    if sum(map(len, rows)) < sum(map(len, records)):  # as with `file_name` beside `filename`
        return Table(written, records)
    return Table(list(first.values()), rows)


def _read_sheet(path: Path) -> list[list[str]]:
    import pandas as pd

    with reading(path):
        book = pd.read_excel(path, None, engine="calamine", **_AS_TEXT)
    names = [name for name, sheet in book.items() if sheet.size]
    if len(names) > 1:
        warnings.warn(f"{path}: read the sheet {names[0]!r}, and not {names[1:]}", stacklevel=1)
    return book[names[0]].to_numpy().tolist() if names else []


def _find_header(rows: list, is_header: _Test, is_file_name: _Test) -> tuple[int, list[str]]:
    """Return how many rows stand above the first picture's, and the header's cells."""
    end = next((i for i, row in enumerate(rows) if row[1:] and any(map(is_file_name, row))), None)
    # A title may hold a column's name too, but it has fewer cells than the header.
    ranks = [(any(map(is_header, row)), sum(bool(c.strip()) for c in row)) for row in rows[:end]]
    best = max(ranks, default=(False, 0))
    if not ranks or (end is not None and best < (False, 2) and is_file_name(rows[end][0])):
        return 0, ["file_name", "caption"]
    start = ranks.index(best) + 1 if end is None else len(ranks) - ranks[::-1].index(best)
    return start, rows[start - 1]


def _split(path: Path, text: str, first: int, separator: str) -> dict[int, list[str]]:
    """Return the cells of each row of `text`, by line number. `separator` may end in a space."""
    import pandas as pd

    mark, padded = re.escape(separator[0]), len(separator) > 1
    opening = rf'(?<![^\n{mark}]){" *" * padded}"'
    # With whole quoted cells taken out, a cell can start with a quotation mark only by mistake, or
    # between tabs, which scripts write with no quoting.
    quoted = rf'{opening}(?:[^"]|"")*+" *(?![^\n{mark}])'
    bare = re.sub(quoted, lambda cell: "\r" * cell[0].count("\n"), text)
    if (stray := re.search(opening, bare)) and separator != "\t":
        number = first + len(re.findall("[\r\n]", bare[: stray.start()]))
        raise ValueError(f"{path}, line {number} has a quotation mark that is not closed")
    widths = [1 + line.count(separator[0]) for line in (text if stray else bare).split("\n")]
    if max(widths) * len(widths) > 10**7 + 10 * len(text):  # pandas fills out the shorter rows
        raise ValueError(f"{path} has a row of {max(widths):,} cells among far shorter ones")
    form = {"sep": separator[0], "skipinitialspace": padded, "names": range(max(widths))}
    form |= {"quoting": csv.QUOTE_NONE if stray else csv.QUOTE_MINIMAL, "skip_blank_lines": False}
    with reading(path):
        rows = pd.read_csv(io.StringIO(text), **form, **_AS_TEXT).to_numpy().tolist()
    numbers = itertools.accumulate((1 + "".join(row).count("\n") for row in rows), initial=first)
    return dict(zip(numbers, rows, strict=False))


def _from_cells(path: Path, header: list[str], rows: dict[int, list[str]], separator: str) -> Table:
    room = len(header)
    for cells in (header, *rows.values()):
        while cells and not cells[-1].strip():
            cells.pop()
    width = len(header)
    # Tables that were joined end to end repeat the header.
    rows = {number: cells for number, cells in rows.items() if cells and cells != header}
    if spilt := {number: cells for number, cells in rows.items() if len(cells) > width > 1}:
        lengths = [sum(len("".join(row[i : i + 1])) for row in rows.values()) for i in range(width)]
        for number, cells in spilt.items():
            # Text that was cut at its own commas goes on with a space, or is the longest column's.
            spaced = [cell.startswith(" ") for cell in cells]
            certain = (width == 2 and separator != "\t") or (
                all(spaced[width:]) and not any(spaced[:width])
            )
            problem = f"{path}, line {number} has {len(cells)} cells, but the header has {width}"
            if not certain and (any(spaced[:width]) or lengths[-1] < max(lengths)):
                raise ValueError(f"{problem}; name every column, and quote text with a separator")
            if not certain and len(cells) > room:
                warnings.warn(f"{problem}; the rest was taken as {header[-1]!r}", stacklevel=1)
                room = max(map(len, spilt.values()))  # once is enough
            cells[width - 1 :] = [separator.join(cells[width - 1 :])]
    names = [name.strip() for name in header]
    for column in (column for column in range(1, width) if not names[column]):
        if lines := [n for n, cells in rows.items() if "".join(cells[column : column + 1]).strip()]:
            warnings.warn(f"{path}, line {lines[0]}: left out a column with no name", stacklevel=1)
    return Table(names, [dict(zip(names, cells, strict=False)) for cells in rows.values()])
