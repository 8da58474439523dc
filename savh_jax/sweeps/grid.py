"""A user's grid, checked and spelled out as a table of points."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from savh_jax.methods.params import Params, check_value

__all__ = ["MAX_POINTS", "Axes", "Points", "check_grid", "list_points", "names_of"]

MAX_POINTS = 1_000_000

Axes = dict[str | tuple[str, ...], list[Any]]
"""The values along each axis. A tuple of names moves together, and its values are tuples."""


def names_of(key: str | tuple[str, ...]) -> tuple[str, ...]:
    """The parameters that one axis sets."""
    return key if isinstance(key, tuple) else (key,)


def check_grid(grid: Any, params: type[Params], repeats: int = 1) -> Axes:
    """Return `grid` with plain, valid values. Each point will be run `repeats` times."""
    if not isinstance(grid, Mapping):
        raise ValueError("the grid must map parameters to lists, as in {'lam': [0.01, 1]}")
    for key, values in grid.items():
        if not (isinstance(values, Sequence) or np.ndim(values)) or isinstance(values, str):
            raise ValueError(f"the grid's {key} must be a list of values, such as [{values!r}]")
        if len(values) == 0:
            raise ValueError(f"the grid's {key} has no values")
    sizes = [len(values) for values in grid.values()] + [repeats] * (repeats > 1)
    if math.prod(sizes) > MAX_POINTS:
        raise ValueError(
            f"the grid has {' × '.join(f'{size:,}' for size in sizes)} = {math.prod(sizes):,} "
            f"points, and the limit is {MAX_POINTS:,}; use fewer values, or random_search"
        )
    names = [name for key in grid for name in names_of(key)]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"{repeated[0]} is on more than one axis of the grid")

    def check(key: Any, value: Any) -> Any:
        if not isinstance(key, tuple):
            return check_value(params, key, value)
        if np.ndim(value) != 1 or len(value) != len(key):
            raise ValueError(f"each value of the axis {key} needs {len(key)} parts: {value!r}")
        return tuple(map(check, key, value))

    return {key: [check(key, value) for value in values] for key, values in grid.items()}


@dataclass(frozen=True)
class Points:
    """Point `i` sets `name` to `values[name][ids[name][i]]`. Equal values have equal ids."""

    values: dict[str, list[Any]]
    ids: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(next(iter(self.ids.values()), [0]))

    def column(self, name: str) -> np.ndarray:
        """One parameter's value at each point, as Python objects."""
        return np.array(self.values[name], object)[self.ids[name]]

    def at(self, point: int) -> dict[str, Any]:
        """One point's parameters."""
        return {name: values[self.ids[name][point]] for name, values in self.values.items()}


def list_points(axes: Axes) -> Points:
    """Every combination of the axes' values, with the last axis varying fastest."""
    positions = np.indices([len(values) for values in axes.values()])
    points = Points({}, {})
    for (key, values), position in zip(axes.items(), positions, strict=True):
        columns = zip(*values, strict=True) if isinstance(key, tuple) else [values]
        for name, column in zip(names_of(key), columns, strict=True):
            id_of = {value: number for number, value in enumerate(dict.fromkeys(column))}
            points.values[name] = list(id_of)
            points.ids[name] = np.array([id_of[value] for value in column])[position.ravel()]
    return points
