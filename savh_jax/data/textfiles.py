"""The one place where a file's bytes become lines of text."""

from collections.abc import Iterator
from pathlib import Path

__all__ = ["MAX_LINE_LENGTH", "SEPARATORS", "read_lines", "read_text"]

MAX_LINE_LENGTH = 1 << 30
"""Characters. COCO's annotation files are one line of up to 470 million."""

SEPARATORS = "\t;|,"
"""The separators of tables, the one least likely to occur inside a value first."""


def read_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a UTF-8 file, with any kind of line ending turned into a line feed."""
    advice = f"{path} is not UTF-8 text; save it as UTF-8 ('CSV UTF-8' in a spreadsheet)"
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise ValueError(f"{path} is a pipe or a device; save its contents to a file")
    with path.open(encoding="utf-8-sig") as file:
        try:
            while line := file.readline(MAX_LINE_LENGTH):
                if "\0" in line:
                    raise ValueError(advice)
                if len(line) == MAX_LINE_LENGTH:
                    raise ValueError(f"{path} has a line of over {len(line) - 1:,} characters")
                yield line
        except UnicodeDecodeError:
            raise ValueError(advice) from None


def read_text(path: Path) -> str:
    """Return the whole of a UTF-8 file."""
    return "".join(read_lines(path))
