"""All that a picture index holds, and its form on disk."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8

from savh_jax.checks import check_same_rows
from savh_jax.methods.model import Model
from savh_jax.pictures.entries import Entries, Entry, IndexedFolder, relocate
from savh_jax.pictures.features.extractors import Extractor
from savh_jax.pictures.features.settings import TextSettings
from savh_jax.pictures.features.words import Vocabulary
from savh_jax.pictures.ties import sketch
from savh_jax.storage.archive import Archive
from savh_jax.storage.outputs import local_path
from savh_jax.stored_models import model_as_tree, model_from_tree, with_method

__all__ = ["Contents", "FitSettings", "index_archive", "read_contents", "write_contents"]

FORMAT_VERSION = 3  # the extractors say how their records differ from those of format 1
_FOR_SEARCH = (
    "sources",
    "entries",
    "extractor",
    "recipe",
    "vocabulary",
    "model",
    "codes",
    "sketches",
)


def _unread() -> np.ndarray:
    return np.zeros((0, 0))


@dataclasses.dataclass(frozen=True)
class FitSettings:
    """How the hash function is fitted. `params` holds only what the user set."""

    method: str
    params: dict[str, Any]
    text: TextSettings
    n_train: int


@dataclasses.dataclass(frozen=True, eq=False)
class Contents:
    """`entries` and the arrays have a row a picture.

    A search leaves `features` unread. `sketches` are made from them at each save.
    """

    folders: tuple[IndexedFolder, ...]
    entries: Entries
    extractor: Extractor
    settings: FitSettings
    vocabulary: Vocabulary | None
    model: Model
    codes: UInt8[np.ndarray, "n bytes"]
    features: Float[np.ndarray, "n d"] = dataclasses.field(default_factory=_unread)
    sketches: Float[np.ndarray, "n 32"] = dataclasses.field(default_factory=_unread)

    def path_of(self, entry: Entry) -> Path:
        return Path(self.folders[entry.folder].path, entry.name)


def index_archive(path: str | os.PathLike[str]) -> Archive:
    """The folder at `path`, as a place for a picture index."""
    return Archive(local_path(path).absolute(), "picture index", FORMAT_VERSION)


def write_contents(archive: Archive, contents: Contents) -> Contents:
    """Replace what the archive holds, in one step. Returns the part that a search needs."""
    contents = dataclasses.replace(contents, sketches=sketch(contents.features))
    settings = contents.settings
    samples = {entry.folder: entry.name for entry in contents.entries}
    tree = vars(contents) | {
        "sources": [(folder, samples[number]) for number, folder in enumerate(contents.folders)],
        "entries": contents.entries.lines,
        "recipe": vars(settings) | {"text": vars(settings.text)},
        "model": model_as_tree(contents.model),
    }
    del tree["folders"], tree["settings"]  # stored as "sources" and "recipe"
    archive.write(tree, about={"method": settings.method, "saved_at": str(archive.path.resolve())})
    return dataclasses.replace(contents, features=_unread())


def read_contents(archive: Archive, *, features: bool) -> Contents:
    """Undo `write_contents`. No stored code is run."""
    return archive.consistently(lambda: _read(archive, features))


def _read(archive: Archive, features: bool) -> Contents:
    about = archive.manifest()["about"]
    tree = archive.read(only=None if features else _FOR_SEARCH)
    places = about["saved_at"], archive.path.resolve()
    tree["folders"] = tuple(relocate(f, sample, *places) for f, sample in tree.pop("sources"))
    tree["entries"] = Entries(tree["entries"])
    check_same_rows({name: tree[name] for name in ("codes", "sketches")})
    settings = tree.pop("recipe")
    tree["settings"] = FitSettings(**settings | {"text": TextSettings(**settings["text"])})
    tree["model"] = with_method(model_from_tree(tree["model"]), None)
    return Contents(**tree)
