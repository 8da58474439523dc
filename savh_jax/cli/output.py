"""Printing results to standard output."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

__all__ = ["print_json", "print_table"]

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def print_json(value: Any) -> None:
    """Print one line of strict JSON."""
    from savh_jax.storage.files import as_json

    print(as_json(value))


def print_table(rows: Sequence[Mapping[str, Any]], title: str = "") -> None:
    """Print rows in aligned columns. No cell is cut, wrapped or read as markup."""
    from rich.cells import cell_len

    lines = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    if title:
        print(title)
    for line in lines:
        cells = (text + " " * (w - cell_len(text)) for text, w in zip(line, widths, strict=True))
        print("  ".join(cells).rstrip())


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return _CONTROL.sub(" ", str(value))
    if math.isnan(value):
        return "-"
    return f"{value:.4f}" if 1e-3 < abs(value) < 1 and value != round(value, 2) else f"{value:g}"
