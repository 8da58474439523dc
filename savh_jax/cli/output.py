"""Printing results, in a form that is safe for a terminal and the same in every file."""

import io
import math
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

__all__ = ["print_json", "print_table", "printable", "set_up_streams"]

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def set_up_streams() -> None:
    """Write UTF-8 to files and pipes, whatever the locale. A terminal keeps its own encoding."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def printable(value: Any) -> str:
    """One line of text that a terminal shows and does not obey: an escape code reads `\\x1b`."""
    text = _SURROGATE.sub("\ufffd", str(value))  # a file's name need not be valid Unicode
    return _CONTROL.sub(lambda c: " " if c[0].isspace() else f"\\x{ord(c[0]):02x}", text)


def print_json(value: Any) -> None:
    """Print one line of strict JSON."""
    from savh_jax.storage.files import as_json

    print(_CONTROL.sub(lambda c: f"\\u{ord(c[0]):04x}", as_json(value)))


def print_table(rows: Sequence[Mapping[str, Any]], title: str = "") -> None:
    """Print rows in aligned columns. No cell is cut, wrapped or read as markup."""
    from rich.cells import cell_len

    lines = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    if title:
        print(printable(title))
    for line in lines:
        cells = (text + " " * (w - cell_len(text)) for text, w in zip(line, widths, strict=True))
        print("  ".join(cells).rstrip())


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return printable(value)
    if math.isnan(value):
        return "-"
    return f"{value:.4f}" if 1e-3 < abs(value) < 1 and value != round(value, 2) else f"{value:g}"
