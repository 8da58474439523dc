"""What an experiment finds: tables and figures as plain data, which `report` then draws."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from savh_jax.storage.files import write_text

__all__ = ["Figure", "Findings", "Heatmap", "Panel", "Series", "Table"]

_FILE = "findings.json"

Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
"""Becomes part of a file name."""


class _Data(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Table(_Data):
    """Rows of finished cells, by column heading."""

    name: Name
    title: str
    rows: list[dict[str, str]]
    notes: list[str] = []


class Series(_Data):
    """A curve, a cloud of `points`, or a horizontal `level`. `error` is each bar's half-height."""

    label: str
    x: list[float | None]
    y: list[float | None]
    error: list[float | None] | None = None
    style: Literal["line", "points", "level"] = "line"


class Heatmap(_Data):
    """A value for each pair of settings, with a row for each of `y`."""

    label: str
    x: list[str]
    y: list[str]
    values: list[list[float | None]]


class Panel(_Data):
    """One pair of axes. `x_ticks` labels positions where the default ticks would not do."""

    title: str = ""
    x_label: str
    y_label: str
    x_scale: Literal["linear", "log"] = "linear"
    y_scale: Literal["linear", "log"] = "linear"
    x_ticks: dict[str, float] = {}
    series: list[Series] = []
    heatmap: Heatmap | None = None


class Figure(_Data):
    """Panels that share one legend, and with `same_scale` one vertical axis."""

    name: Name
    title: str
    panels: list[Panel]
    same_scale: bool = False
    notes: list[str] = []


class Findings(_Data):
    """A whole run. `record` holds its config, data checksums, versions and device."""

    version: Literal[1] = 1
    title: str
    tables: list[Table]
    figures: list[Figure]
    record: dict[str, Any]

    def save(self, run: str | os.PathLike[str]) -> None:
        """Write into a run's folder."""
        write_text(Path(run) / _FILE, self.model_dump_json())

    @classmethod
    def load(cls, run: str | os.PathLike[str]) -> "Findings":
        """Read from a run's folder."""
        path = Path(run) / _FILE
        if not path.is_file():
            raise FileNotFoundError(f"{run} is not a finished run of 'savh run': it has no {_FILE}")
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
            raise ValueError(f"{path} is damaged, or from a later release ({cause})") from None
