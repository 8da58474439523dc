"""Which points of a sweep are finished, and their reports. It is what a checkpoint holds."""

import hashlib
import warnings
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from savh_jax.storage.journal import Journal
from savh_jax.sweeps.grid import Points

__all__ = ["Finished"]

_KINDS = ("scores", "info", "curves", "errors", "warnings")


def _digest(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8], "little")


class Finished:
    """Reports by point. A point is known by its values, so a changed grid finds its old points."""

    def __init__(self, journal: Journal, name: str, points: Points) -> None:
        self.journal, self._name = journal, name
        self._names = sorted(points.values)
        digests = {
            name: np.array([_digest(repr(value).encode()) for value in values], np.uint64)
            for name, values in points.values.items()
        }
        self._keys = np.stack([digests[name][points.ids[name]] for name in self._names], axis=1)

        old = journal.get(name) or {"keys": self._keys[:0], "done": [], "reports": {}}
        keys, rows = np.unique(np.vstack([old["keys"], self._keys]), axis=0, return_inverse=True)
        old_rows, self._rows = np.split(rows.ravel(), [len(old["keys"])])
        self.distinct = np.sort(np.unique(self._rows, return_index=True)[1])
        """Each point once, even if the grid repeats it."""
        self._state: dict[str, Any] = {
            "keys": keys,
            "done": np.zeros(len(keys), bool),
            "programs": np.zeros(len(keys), np.uint64),
            "reports": {kind: {} for kind in _KINDS},
        }
        self._state["programs"][old_rows] = old.get("programs", 0)  # format 1 has none
        self._write(old_rows, old["reports"], old["done"])

    def pending(self, points: np.ndarray, program: int) -> np.ndarray:
        """The `distinct` ones of `points` that have no report from this program's fingerprint."""
        points = np.intersect1d(points, self.distinct)
        rows, state = self._rows[points], self._state
        changed = ~np.isin(state["programs"][rows], np.array([0, program], np.uint64))
        if len(stale := rows[changed & state["done"][rows]]):
            message = f"the code has changed, so {len(stale):,} saved points are computed again"
            warnings.warn(message, stacklevel=2)
            state["done"][stale] = False
            for columns in state["reports"].values():
                for column in columns.values():
                    column[stale] = np.nan
        state["programs"][rows] = program
        return points[~state["done"][rows]]

    def enter(self, points: np.ndarray, reports: Mapping[str, Mapping[str, Any]]) -> None:
        """Note the reports of a list of points, and checkpoint if it is time."""
        self._write(self._rows[points], reports, True)
        self.journal.put(self._name, self._state)

    def reports(self) -> dict[str, dict[str, np.ndarray]]:
        """Each figure at each point. One that a point does not have is NaN, as is a curve's end."""
        return {
            kind: {name: column[self._rows] for name, column in columns.items()}
            for kind, columns in self._state["reports"].items()
        }

    def label(self, points: np.ndarray, ignoring: Collection[str]) -> str:
        """A name for some points, by all their values but those of the parameters `ignoring`."""
        columns = [name not in ignoring for name in self._names]
        return f"{self._name} {_digest(self._keys[points][:, columns].tobytes()):016x}"

    def _write(self, rows: np.ndarray, reports: Mapping[str, Mapping[str, Any]], done: Any) -> None:
        for kind, figures in reports.items():
            columns = self._state["reports"][kind]
            for name, values in figures.items():
                if name not in columns:
                    columns[name] = np.full((len(self._state["keys"]), *values.shape[1:]), np.nan)
                if kind == "curves" and (longer := values.shape[1] - columns[name].shape[1]) > 0:
                    columns[name] = np.pad(
                        columns[name], [(0, 0), (0, longer)], constant_values=np.nan
                    )
                columns[name][rows, *map(slice, values.shape[1:])] = values
        self._state["done"][rows] = done  # last, so that Ctrl-C cannot leave half a report
