"""The tables and figures of a comparison."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from savh_jax.studies.findings import Figure, Panel, Series, Table
from savh_jax.studies.plotting import mean_series
from savh_jax.studies.summaries import format_interval

__all__ = ["EXACT", "RANDOM", "Trials", "Views"]

RANDOM, EXACT = "random codes", "exact float search"

Trials = dict[tuple[str, int], list[dict[str, Any]]]
"""For a row and a code length, each split's scores by task, and its `seconds` and `messages`."""


@dataclass(frozen=True)
class Views:
    """A comparison's trials. `reported` has published scores by row and code length."""

    trials: Trials
    bits: Sequence[int]
    k: int
    scopes: Sequence[int]
    notes: list[str]
    reported: Mapping[str, Mapping[str, float]]

    def draw(self, show: Sequence[str], tasks: Sequence[str]) -> Iterator[Table | Figure]:
        """Everything that was asked for."""
        for task in tasks:
            for what in show:
                if what in ("map", "map-all"):
                    yield self._map_table(task, what)
                elif what in ("scopes", "radius"):
                    yield self._curves(task, what)
        if "time" in show:
            yield self._time_table()

    @property
    def _rows(self) -> list[str]:
        return list(dict.fromkeys(row for row, _ in self.trials))

    def _values(self, row: str, n_bits: int, *keys: str) -> np.ndarray | None:
        """One figure from each split, or `None` unless every split has it."""
        values: list[Any] = self.trials[row, n_bits]
        for key in keys:
            values = [value.get(key) if value else None for value in values]
        return None if any(value is None for value in values) else np.array(values, float)

    def _all_notes(self) -> list[str]:
        counts = Counter(
            (row, message)
            for (row, _), trials in self.trials.items()
            for trial in trials
            for message in trial.get("messages", ())
        )
        n_fits = len(self.bits) * len(next(iter(self.trials.values())))
        return self.notes + [
            f"{row}: {n} of {n_fits} fits {text}." for (row, text), n in counts.items()
        ]

    def _map_table(self, task: str, what: str) -> Table:
        rows, notes = [], self._all_notes()
        for row in self._rows:
            cells = {"method": row}
            for n_bits in self.bits:
                values = self._values(row, n_bits, task, what)
                cell = "-" if values is None else format_interval(values)
                published = self.reported.get(row, {}).get(str(n_bits)) if what == "map" else None
                cells[f"{n_bits} bits"] = cell + (
                    "" if published is None else f" [{published:.3f}]"
                )
            rows.append(cells)
        if self.reported and what == "map":
            notes.append("The published figure is in brackets.")
        title = f"mAP@{self.k if what == 'map' else 'all'}, {task}"
        return Table(name=f"{what}-{task}", title=title, rows=rows, notes=notes)

    def _time_table(self) -> Table:
        def cell(row: str, n_bits: int) -> str:
            values = self._values(row, n_bits, "seconds")
            return "-" if values is None else f"{1000 * np.median(values):.2f}"

        rows = [
            {"method": row} | {f"{n_bits} bits": cell(row, n_bits) for n_bits in self.bits}
            for row in self._rows
            if row not in (RANDOM, EXACT)
        ]
        notes = [
            *self._all_notes(),
            "Each time is the median over splits of the best of five calls.",
        ]
        return Table(
            name="time", title="milliseconds to encode the queries", rows=rows, notes=notes
        )

    def _curves(self, task: str, what: str) -> Figure:
        def curve(row: str, values: np.ndarray) -> Series:
            if what == "scopes":
                return mean_series(row, self.scopes, values)
            recall, precision = values.mean(axis=0).tolist()
            return Series(label=row, x=recall, y=precision)

        panels = [
            Panel(
                title=f"{n_bits} bits",
                x_label="results retrieved" if what == "scopes" else "recall",
                y_label="precision",
                series=[
                    curve(row, values)
                    for row in self._rows
                    if (values := self._values(row, n_bits, task, what)) is not None
                ],
            )
            for n_bits in self.bits
        ]
        title = "precision against scope" if what == "scopes" else "precision and recall by radius"
        notes = self._all_notes()
        if what == "radius":
            notes.append("A query that finds nothing within a radius has precision 0 there.")
        name, title = f"{what}-{task}", f"{title}, {task}"
        return Figure(name=name, title=title, panels=panels, same_scale=True, notes=notes)
