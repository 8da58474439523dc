"""Scores over a parameter grid (the SAVH paper's Fig. 11)."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from savh_jax.checks import check_known
from savh_jax.methods.params import plain_values
from savh_jax.methods.table import get_method
from savh_jax.studies.experiment import Bits, Experiment, NonEmpty, Source, Task, Variant
from savh_jax.studies.findings import Figure, Heatmap, Panel, Table
from savh_jax.studies.plotting import mean_series, panel_over
from savh_jax.studies.summaries import format_interval, sweep_notes
from savh_jax.sweeps.grid import check_grid
from savh_jax.sweeps.results import SweepResult

__all__ = ["Sensitivity"]


class Sensitivity(Experiment):
    """Sweep a grid, and show slices of it through one base point.

    Attributes:
        grid: the values of each parameter.
        base: where the other parameters are held in a slice; by default at their middle values.
        pairs: the pairs of parameters to show as heat maps. Each parameter also gets a curve.
        whole_grid: run every combination, and not only those on the curves. `pairs` needs it.
    """

    n_bits: Bits = 128
    task: Task = "image-to-image"
    grid: Annotated[dict[str, NonEmpty[Any]], Field(min_length=1)]
    base: dict[str, Any] = {}
    pairs: list[Annotated[list[str], Field(min_length=2, max_length=2)]] = []
    whole_grid: bool = True

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        for variant in self.methods:
            check_grid(self.grid, get_method(variant.method).params, self.n_splits)
        check_known(
            [*self.base, *(name for pair in self.pairs for name in pair)], self.grid, "axis"
        )
        for name, value in self.base.items():
            if value not in self.grid[name]:
                raise ValueError(f"base.{name} is {value!r}, which is not in grid.{name}")
        if any(first == second or not self.whole_grid for first, second in self.pairs):
            raise ValueError("a pair needs two different parameters, and whole_grid = true")
        return self

    @property
    def _base(self) -> dict[str, Any]:
        return {name: self.base.get(name, v[len(v) // 2]) for name, v in self.grid.items()}

    def run(self, source: Source) -> Iterator[Table | Figure]:
        for number, variant in enumerate(self.methods):
            settings = self.settings(variant, source.config)
            settings = {name: value for name, value in settings.items() if name not in self.grid}
            settings |= self.model_dump(include={"n_bits", "k", "task", "seed"})
            grid = self.grid if self.whole_grid else {tuple(self.grid): self._points_on_curves()}
            result = source.sweep(variant.name, grid, **settings)
            name = "sensitivity" + (f"-{number + 1}" if len(self.methods) > 1 else "")
            yield from self._show(name, variant, result, source)

    def _points_on_curves(self) -> list[tuple[Any, ...]]:
        return [
            tuple((self._base | {name: value}).values())
            for name, values in self.grid.items()
            for value in values
        ]

    def _slice(self, result: SweepResult, *names: str) -> np.ndarray:
        """Scores by split and then by `names`, with the other parameters at the base point."""
        scores = result.scores["map"]
        if not self.whole_grid:
            owners = np.repeat(list(self.grid), [len(values) for values in self.grid.values()])
            return scores[:, owners == names[0]]
        held = [slice(None) if n in names else v.index(self._base[n]) for n, v in self.grid.items()]
        in_order = list(names) == [name for name in self.grid if name in names]
        return scores[:, *held] if in_order else scores[:, *held].swapaxes(1, 2)

    def _show(
        self, name: str, variant: Variant, result: SweepResult, source: Source
    ) -> Iterator[Table | Figure]:
        metric = f"mAP@{self.k}"
        rows, curves = [], []
        for parameter, values in self.grid.items():
            scores = self._slice(result, parameter)
            rows += [
                {"parameter": parameter, "value": _tick(v), metric: format_interval(scores[:, i])}
                for i, v in enumerate(values)
            ]
            numeric = all(type(value) in (int, float) for value in values)
            x = values if numeric else range(len(values))
            ticks = {} if numeric else {"x_ticks": {_tick(v): i for i, v in enumerate(values)}}
            series = [mean_series(variant.name, x, scores)]
            curves.append(panel_over(x, x_label=parameter, y_label=metric, series=series, **ticks))
        maps = [
            Panel(
                x_label=x,
                y_label=y,
                heatmap=Heatmap(
                    label=metric,
                    x=list(map(_tick, self.grid[x])),
                    y=list(map(_tick, self.grid[y])),
                    values=self._slice(result, y, x).mean(axis=0).tolist(),
                ),
            )
            for x, y in self.pairs
        ]

        means = result.scores["map"].mean(axis=0)
        defaults = plain_values(get_method(variant.method).params())
        fixed = {n: v for n, v in result.record["settings"].items() if v != defaults[n]}
        notes = [
            source.note(),
            "Held at " + ", ".join(f"{n} = {_tick(v)}" for n, v in self._base.items()) + ".",
            "Fixed: " + "".join(f"{n} = {_tick(v)}, " for n, v in fixed.items()) + "defaults.",
            f"{means.size:,} points, {np.isnan(means).sum():,} without a score. The scores run "
            f"from {np.nanmin(means):.3f} to {np.nanmax(means):.3f}; the highest is an oracle, "
            "chosen by the queries.",
            *sweep_notes(result),
        ]
        title = f"sensitivity of {variant.name}, {self.task}, {self.n_bits} bits"
        yield Table(name=name, title=title, rows=rows, notes=notes)
        yield Figure(name=name, title=title, panels=curves, same_scale=True, notes=notes)
        if maps:
            yield Figure(name=f"{name}-pairs", title=title, panels=maps, notes=notes)


def _tick(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
