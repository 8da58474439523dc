"""MIR Flickr as published: `im<ID>.jpg`, `meta/tags/tags<ID>.txt`, and a file for each label."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from savh_jax.data.captions import Caption, clean_text
from savh_jax.data.readers.files import read_lines

__all__ = ["find_tags", "read_mirflickr"]

_PICTURE = re.compile(r"(?:.*/)?im(\d{1,9})\.\w+")
_TAGS = re.compile(r"(?:.*/)?meta/tags/tags(\d{1,9})\.txt")
_SOME_LABELS = ("animals.txt", "clouds.txt", "people.txt", "plant_life.txt", "sky.txt")


def find_tags(files: Sequence[str]) -> dict[int, str]:
    """Return the tag file of each picture number. There are none in any other kind of folder."""
    return {int(match[1]): name for name in files if (match := _TAGS.fullmatch(name))}


def read_mirflickr(folder: Path, files: Sequence[str], pictures: Sequence[str]) -> list[Caption]:
    """Return the tags and labels of the numbered pictures, and of tag files with no picture."""
    numbered = {int(match[1]): name for name in pictures if (match := _PICTURE.fullmatch(name))}
    tags = find_tags(files)
    labels = _read_labels(_find_label_folder(folder, files))
    captions = []
    for number in sorted(numbered | tags):
        words = map(clean_text, read_lines(folder / tags[number])) if number in tags else ()
        text = ", ".join(filter(None, words))
        name = numbered.get(number, f"im{number}.jpg")
        captions.append(Caption(name, (text,) if text else (), tuple(labels.get(number, ()))))
    return captions


def _find_label_folder(folder: Path, files: Sequence[str]) -> Path | None:
    """The labels are a separate download, so people unpack them inside or beside the pictures."""
    inside = sorted({folder / posixpath.dirname(name) for name in files})
    beside = sorted(folder.resolve().parent.glob("*[Aa]nnot*/"))
    for candidate in (*inside, *beside):
        if any((candidate / name).is_file() for name in _SOME_LABELS):
            return candidate
    return None


def _read_labels(folder: Path | None) -> dict[int, list[str]]:
    labels = defaultdict(list)
    for path in sorted(folder.glob("[!.]*.[tT][xX][tT]")) if folder else ():
        # The `_r1` files are stricter versions of 14 of the 24 labels.
        if path.stem.lower() == "readme" or path.stem.endswith("_r1"):
            continue
        for line_number, line in enumerate(read_lines(path), 1):
            for word in line.split():
                if not re.fullmatch(r"[1-9][0-9]{0,8}", word):
                    raise ValueError(
                        f"{path}, line {line_number}: {word[:40]!r} is not a picture number "
                        "(they count from 1)"
                    )
                labels[int(word)].append(path.stem)
    return labels
