"""Dividing a grid's points by the program that can run them."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from savh_jax.data.dataset import Dataset, Split
from savh_jax.encoders.columns import is_wide
from savh_jax.methods.params import Params, as_leaf, is_static
from savh_jax.sweeps.grid import Points

__all__ = ["Family", "list_families"]


class Family(NamedTuple):
    """Points whose static parameters and array shapes agree.

    Attributes:
        params: those of its first point.
        columns: the value of each swept input at each point of the grid. Splits are numbered.
    """

    points: np.ndarray
    params: Params
    splits: list[Split]
    columns: dict[str, np.ndarray]

    @property
    def swept(self) -> list[str]:
        """The traced parameters that its points set."""
        return [name for name in self.columns if name != "split"]

    @property
    def automatic(self) -> set[str]:
        """The parameters that the method is left to choose."""
        return {name for name, value in vars(self.params).items() if value is None}


def list_families(
    points: Points, params: Params, data: Dataset, splits: Sequence[Split]
) -> list[Family]:
    """Group `points`, whose first axis is `splits`, and whose other parameters are `params`."""
    cls, split_ids = type(params), points.ids["split"]
    names = [name for name in points.values if name != "split"]
    split_of = dict(zip(split_ids.reshape(len(splits), -1)[:, 0].tolist(), splits, strict=True))
    sizes = np.array([[*map(len, vars(split_of[i]).values())] for i in range(len(split_of))])
    # Of a wide matrix, each split keeps the columns that its own training rows use.
    wide = any(is_wide(x) for x in (data.image, data.text, *data.side.values()) if x is not None)
    shapes = [split_ids if wide else sizes[split_ids]]
    for name in names:  # None stands for "choose it", which is another program too
        is_none = np.array([value is None for value in points.values[name]])
        shapes.append(points.ids[name] if is_static(cls, name) else is_none[points.ids[name]])
    family_of = np.unique(np.column_stack(shapes), axis=0, return_inverse=True)[1].ravel()

    def family(members: np.ndarray) -> Family:
        first = {name: value for name, value in points.at(members[0]).items() if name != "split"}
        own_splits = np.unique(split_ids[members])
        columns = {"split": own_splits.searchsorted(split_ids)}
        for name, stand_in in first.items():  # for None, which belongs to another family
            if stand_in is not None and not is_static(cls, name):
                values = [stand_in if value is None else value for value in points.values[name]]
                columns[name] = as_leaf(cls, name, values)[points.ids[name]]
        own = dataclasses.replace(params, **first)
        return Family(members, own, [split_of[i] for i in own_splits], columns)

    return [family(np.flatnonzero(family_of == i)) for i in range(family_of.max() + 1)]
