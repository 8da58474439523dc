"""Tables of numbers in text files, a row an item."""

import contextlib
import csv
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from savh_jax.data.readers.files import read_lines
from savh_jax.data.readers.tables import SEPARATORS, column_key
from savh_jax.data.variables import VALUES_PER_BLOCK, Variable, check_size, stack_rows

__all__ = ["list_numeric"]

_SAMPLE_LINES = 100
_NO_COINCIDENCE = 8  # this many numbers in counting order are not features
_ROW_NAMES = ("", "id", "index", "row", "unnamed0", "name", "file", "filename", "imageid")
_LABEL_NAMES = ("label", "labels", "class", "classes", "category", "target")
# A misspelt or missing number must stop the reading, and not pass for a heading.
_MISSING = re.compile(r"n/?a|null|none|#n/a|#[a-z/0]+[!?]|", re.IGNORECASE)
_MEANT_AS_NUMBER = re.compile(rf"[-+−.]*\d.*|[-+]?(nan|inf)|{_MISSING.pattern}", re.IGNORECASE)
_R_ROW_NAME = re.compile(r'"[^"]*"[^"\d]++\d[^"]*')  # R quotes a row's name, even if it is a number
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
_BLANK = re.compile(rf'[\s"{SEPARATORS}]*+|#+\s.*', re.DOTALL)  # or a comment

Line = tuple[int, str]


class _Form(NamedTuple):
    separator: str | None
    has_row_names: bool = False
    decimal_comma: bool = False

    def cells(self, line: str) -> list[str]:
        line = self.trim(line)
        cells = line.split(self.separator)
        if self.separator and '"' in line:
            with contextlib.suppress(csv.Error):  # the fault is named when the line is parsed
                cells = next(csv.reader([line], delimiter=self.separator))
        return [cell.strip(' "') for cell in cells]

    def trim(self, line: str) -> str:
        return line.rstrip(f" \t\n{self.separator or ''}")

    def values(self, line: str) -> str:
        line = self.trim(line)
        if self.has_row_names:
            line = "".join(line.split(self.separator, 1)[1:])
        return line.replace(",", ".") if self.decimal_comma else line


def list_numeric(path: Path) -> list[Variable]:
    """List the one matrix of such a file. Its shape is not known until it is read."""
    return [Variable(path, None, None, lambda sparse: _read(path, sparse))]


def _read(path: Path, sparse: bool) -> Any:
    lines = ((n, line) for n, line in enumerate(read_lines(path), 1) if not _BLANK.fullmatch(line))
    sample = list(itertools.islice(lines, _SAMPLE_LINES))
    form = _Form(_find_separator([line for _, line in sample]))
    rows = [form.cells(line) for _, line in sample]
    named = [len(row) > 1 + (not form.separator) and _starts_with_name(row) for row in rows]
    quoted = bool(sample and _R_ROW_NAME.fullmatch(sample[-1][1]))
    form = form._replace(has_row_names=quoted or 2 * sum(named) >= len(rows))
    start = next((i for i, row in enumerate(rows) if _is_data(row[form.has_row_names :])), None)
    if start is None:
        if rows and not form.separator:
            return _read_names(path, [line for _, line in itertools.chain(sample, lines)])
        raise ValueError(f"{path} is not a table of numbers: it has no row of numbers at its top")
    if len(rows) > start + 1 and _numbers_the_columns(rows[start], rows[start + 1 :]):
        start += 1
    if start:
        form = _apply_header(path, form, rows[start - 1], sample[start])
    elif _numbers_the_rows(rows):
        form = form._replace(has_row_names=True)
    cells = [cell for row in rows[start:] for cell in row[form.has_row_names :]]
    form = form._replace(decimal_comma=form.separator != "," and _has_decimal_commas(cells))
    width = len(rows[start]) - form.has_row_names
    blocks = _read_blocks(path, itertools.chain(sample[start:], lines), form, width)
    return stack_rows(blocks, sparse)


def _find_separator(lines: list[str]) -> str | None:
    """Return the separator that most lines have, or `None` for white space."""
    for separator in SEPARATORS:
        count = sum(separator in line.rstrip(f" \t\n{SEPARATORS}") for line in lines)
        if count and 2 * count >= len(lines):
            return separator
    return next((s for s in ";," if lines and lines[-1].rstrip().endswith(s)), None)


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True


def _starts_with_name(row: list[str]) -> bool:
    has_letters = any(map(str.isalpha, row[0])) and not _MISSING.fullmatch(row[0])
    return has_letters and not _is_number(row[0]) and _is_number(row[1])


def _is_data(row: list[str]) -> bool:
    return 2 * sum(bool(_MEANT_AS_NUMBER.fullmatch(cell)) for cell in row) > len(row)


def _names_rows(heading: str) -> bool:
    return column_key(heading) in _ROW_NAMES


def _numbers_the_columns(row: list[str], following: list[list[str]]) -> bool:
    """Recognise the header `0,1,2,...` that pandas writes, with or without a column of names."""
    named = not _is_number(row[0])
    if row[named:] != [str(column) for column in range(len(row) - named)]:
        return False
    if (named and _names_rows(row[0])) or len(row) >= _NO_COINCIDENCE:
        return True
    # A short row of small counts can look the same, but then the other rows are such counts too.
    values = {cell for later in following for cell in later[named:]}
    are_flags = values <= {"0", "1"} and len(following) >= _NO_COINCIDENCE
    return (len(row) > 2 and are_flags) or (len(row) > 1 and any({".", ","} & {*v} for v in values))


def _numbers_the_rows(rows: list[list[str]]) -> bool:
    """Recognise a first column `0, 1, 2, ...` or `1, 2, 3, ...` in a table with no header."""
    firsts = [row[0] for row in rows]
    counts = [list(map(str, range(base, base + len(rows)))) for base in (0, 1)]
    return len(rows) >= _NO_COINCIDENCE and len(rows[0]) > 1 and firsts in counts


def _apply_header(path: Path, form: _Form, header: list[str], first: Line) -> _Form:
    """Use the line above the numbers, if it is a header and not a title."""
    number, line = first
    width = len(form.cells(line))
    if form.separator and width < len(header) <= line.count(form.separator) + 1:
        raise ValueError(f"{path}, line {number}, column {width + 1}: the value is missing")
    if len(header) != width or width == 1:
        return form
    form = form._replace(has_row_names=form.has_row_names or _names_rows(header[0]))
    names = header[form.has_row_names :]
    if len(names) > 1 and (found := [name for name in names if column_key(name) in _LABEL_NAMES]):
        raise ValueError(
            f"{path} has the column {found[0]!r} beside others; move the labels to a file of "
            "their own, or they would be read as a feature"
        )
    return form


def _has_decimal_commas(cells: list[str]) -> bool:
    with_comma = [cell for cell in cells if "," in cell]
    certain = any(_is_number(cell) and not _THOUSANDS.fullmatch(cell) for cell in with_comma)
    return certain and not any("." in cell for cell in cells)


def _read_names(path: Path, lines: list[str]) -> np.ndarray:
    """Read one column of class names."""
    names = [line.strip(' "\t\n') for line in lines]
    check_size(path, "the column of names", (len(names), max(map(len, names))), 4)
    return np.array(names[column_key(names[0]) in _LABEL_NAMES :], str)


def _read_blocks(path: Path, lines: Iterator[Line], form: _Form, width: int) -> Iterator[Any]:
    step = max(1, VALUES_PER_BLOCK // max(width, 16))
    n_bytes = 0
    while batch := list(itertools.islice(lines, step)):
        block = _parse([form.values(line) for _, line in batch], form)
        if block is None or block.shape != (len(batch), width):
            raise _first_fault(path, batch, form, width)
        with np.errstate(over="ignore"):
            narrow = block.astype(np.float32)
        block = narrow if np.array_equal(narrow, block) else block
        n_bytes += int(np.count_nonzero(block)) * block.itemsize
        check_size(path, "the table", (n_bytes,), 1)
        yield block


def _parse(lines: list[str], form: _Form) -> np.ndarray | None:
    if not all(line.strip() for line in lines):  # NumPy would skip such a line
        return None
    try:
        return np.loadtxt(lines, delimiter=form.separator, comments=None, quotechar='"', ndmin=2)
    except ValueError:
        return None


def _first_fault(path: Path, batch: list[Line], form: _Form, width: int) -> ValueError:
    for number, line in batch:
        row = _parse([form.values(line)], form)
        if row is not None and row.shape == (1, width):
            continue
        cells = form.cells(line)[form.has_row_names :]
        for column, cell in enumerate(cells, 1 + form.has_row_names):
            value = _parse([cell.replace(",", ".") if form.decimal_comma else cell], form)
            if value is None or value.size > 1:
                found = f"{cell[:40]!r} is not a plain number" if cell else "the value is missing"
                hint = "; write numbers as in 1234.5" if cell else ""
                return ValueError(f"{path}, line {number}, column {column}: {found}{hint}")
        return ValueError(
            f"{path}, line {number} has {len(cells):,} values, but the first row has {width:,}"
        )
    return ValueError(f"{path} has a quotation mark that is not closed")
