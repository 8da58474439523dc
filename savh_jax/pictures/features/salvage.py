"""A second try at a JPEG or PNG file whose pixels are whole, but whose metadata or end is not.

Viewers show such files, and Pillow refuses them. Its own switch for that is global, and would also
let in pictures that are cut short.
"""

import re
from typing import NamedTuple

__all__ = ["SIGNATURES", "Stripped", "strip_metadata"]

_JPEG, _PNG = SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n")
_APP0, _ADOBE, _PROGRESSIVE, _SCAN = 0xE0, 0xEE, 0xC2, 0xDA
_END_OF_SCAN = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]|\Z")
_END_OF_SCANS = re.compile(rb"\xff[^\x00\xd0-\xd7\xff\xc4\xda\xdb\xdd]|\Z")


class Stripped(NamedTuple):
    """Files of the pixels alone, which decode alike only if no pixel is missing, and the EXIF."""

    files: list[bytes]
    exif: bytes


def strip_metadata(data: bytes) -> Stripped:
    """Keep what the pixels need of a file that starts with one of `SIGNATURES`."""
    return _strip_png(data) if data.startswith(_PNG) else _strip_jpeg(data)


def _strip_png(data: bytes) -> Stripped:
    kept, exif, at = [_PNG], b"", len(_PNG)
    while (kind := data[at + 4 : at + 8]).isalpha():
        chunk = data[at : (at := at + 12 + int.from_bytes(data[at : at + 4]))]
        if kind in (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"):
            kept.append(chunk)
        elif kind == b"eXIf":
            exif = chunk[8:-4]
    return Stripped([b"".join(kept)], exif)


def _strip_jpeg(data: bytes) -> Stripped:
    kept, exif, at, is_progressive = [data[:2]], b"", 2, False
    while data[at] == 0xFF and (marker := data[at + 1]) != _SCAN:
        segment = data[at : (at := at + 2 + int.from_bytes(data[at + 2 : at + 4]))]
        is_progressive |= marker == _PROGRESSIVE
        if marker < _APP0 or (marker == _ADOBE and len(segment) >= 16):  # it names the colour space
            kept.append(segment)
        elif segment[4:].startswith(b"Exif"):
            exif = exif or segment[4:]
    end = (_END_OF_SCANS if is_progressive else _END_OF_SCAN).search(data, at + 2)
    body = b"".join([*kept, data[at : end.start() if end else None]])
    # The decoder reads a little ahead. If what it finds there shows, the pixels had not ended.
    marker_at_end = b"\xff\xd9" * is_progressive
    return Stripped([body + filler * 32 + marker_at_end for filler in (b"\0", b"\xa5")], exif)
