"""The one way that anything is saved: a folder that is replaced whole or not at all.

    savh.json        the kind, its format version, the tree, and the name of the next entry
    arrays-<id>/     an Orbax checkpoint of the tree's arrays
    savh.lock        held while a process writes

A save writes a new `arrays-<id>` beside the old one, and then renames a new `savh.json` into place.
That rename is the only step that a reader can see, so a crash at any moment leaves a whole tree.
"""

import contextlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from savh_jax.storage.arrays import load_arrays, save_arrays
from savh_jax.storage.outputs import Output, StrPath, check_output, local_path
from savh_jax.storage.trees import describe, rebuild, templates

__all__ = ["Archive", "read_manifest"]

_MANIFEST = "savh.json"
_LOCK = "savh.lock"
_GENERATION = re.compile(r"arrays-[0-9a-f]{32}.*")


def read_manifest(path: Path) -> dict[str, Any]:
    """Read what a saved folder says of itself: `kind`, `version` and `about`, among others."""
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    if not (path / _MANIFEST).is_file():
        raise ValueError(f"{path} was not saved by savh_jax: it is not a folder with a {_MANIFEST}")
    try:
        manifest = json.loads((path / _MANIFEST).read_bytes())
        return {key: manifest[key] for key in ("kind", "version", "about", "arrays", "tree")}
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path / _MANIFEST} is damaged: {error!r}") from None


class Archive:
    """A folder for one `kind` of tree, which this release writes in format `version`."""

    def __init__(self, path: str | os.PathLike[str], kind: str, version: int) -> None:
        self.path = local_path(path)
        self.kind, self.version = kind, version
        self._lock = filelock.FileLock(self.path / _LOCK, blocking=False)

    def exists(self) -> bool:
        """Say whether a save to this folder has ever finished."""
        return (self.path / _MANIFEST).exists()

    def check_output(self, *, overwrite: bool, inputs: Iterable[StrPath | None] = ()) -> None:
        """Apply `outputs.check_output`. What a killed first save has left is no obstacle."""
        kind = Output(f"saved {self.kind}", recognises=self._is_own, is_folder=True)
        check_output(self.path, kind, overwrite=overwrite, renew=not self.exists(), inputs=inputs)

    def _is_own(self, path: Path) -> bool:
        if self.exists():
            return bool(self.manifest())
        return all(p.name == _LOCK or _GENERATION.fullmatch(p.name) for p in path.iterdir())

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out. The system frees the lock if this process dies."""
        self.check_output(overwrite=True)
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise OSError(f"{self.path} is in use by another run") from None
        try:
            yield
        finally:
            self._lock.release()

    def manifest(self) -> dict[str, Any]:
        """Read the manifest, if it is of this kind and of a format that this release knows."""
        manifest = read_manifest(self.path)
        if manifest["kind"] != self.kind:
            raise ValueError(f"{self.path} holds a saved {manifest['kind']}, not a {self.kind}")
        if manifest["version"] not in range(1, self.version + 1):
            raise ValueError(
                f"{self.path} has format version {manifest['version']}, and this release reads up "
                f"to {self.version}; upgrade savh_jax"
            )
        return manifest

    def read(self, only: Collection[str] | None = None) -> Any:
        """Load the tree, or `only` some keys of a dictionary.

        The modules that define its `@stored` types must have been imported.
        """
        manifest = self.manifest()
        try:
            tree = manifest["tree"]
            if only is not None:
                tree = {"dict": [pair for pair in tree["dict"] if pair[0] in only]}
            arrays = dict(templates(tree))
            if arrays:
                arrays = load_arrays(self.path / manifest["arrays"], arrays)
            return rebuild(tree, arrays)
        except Exception as error:  # Orbax and TensorStore raise many types
            if self.manifest()["arrays"] != manifest["arrays"]:  # a save has just replaced them
                return self.read(only)
            raise ValueError(f"{self.path} is damaged: {_first_line(error)}") from error

    def write(self, tree: Any, about: Any = None) -> None:
        """Replace the tree. `about` is JSON that can be read without loading the tree."""
        description, arrays = describe(tree)
        generation = f"arrays-{uuid.uuid4().hex}"
        manifest = {"kind": self.kind, "version": self.version, "about": about}
        manifest |= {"arrays": generation if arrays else None, "tree": description}
        with self.locked():
            try:
                self._commit(generation, arrays, json.dumps(manifest))
            except Exception as error:
                cause = "the disk is full" if "No space left" in str(error) else _first_line(error)
                raise OSError(
                    f"could not save to {self.path}: {cause}; what was there is unchanged"
                ) from error
            finally:
                self._remove_unused()

    def _commit(self, generation: str, arrays: dict[str, np.ndarray], manifest: str) -> None:
        if arrays:
            save_arrays(self.path / generation, arrays)
        draft = self.path / f"{generation}.json"
        with draft.open("w", encoding="utf-8") as file:
            file.write(manifest)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path / _MANIFEST)

    def _remove_unused(self) -> None:
        current = self.manifest()["arrays"] if self.exists() else None
        for entry in self.path.iterdir():
            if entry.name == current or not _GENERATION.fullmatch(entry.name):
                continue
            if entry.is_dir():
                shutil.rmtree(entry, ignore_errors=True)
            else:
                entry.unlink()


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0][:300]
