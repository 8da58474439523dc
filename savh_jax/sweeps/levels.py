"""Sharing: a grid as a tree, where a stage runs once at the level that fixes all it depends on.

For SAVH with `eta`, `lam` and `xi` swept, the levels are

    split   scaling, the graphs, the SVD for the hash function
    eta     the joined features and the start
    lam     the ALM
    xi      the hash function, encoding, search and scores
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from savh_jax.methods.stages import Stage

__all__ = ["Level", "children", "make_levels", "regular_blocks"]


class Level(NamedTuple):
    """The parameters that a level of the tree sets, and the stages that can then run."""

    names: tuple[str, ...]
    stages: tuple[Stage, ...]


def make_levels(stages: Sequence[Stage], swept: Collection[str]) -> tuple[Level, ...]:
    """Order the `swept` names by first use, and run each stage as early as its own allow."""
    groups: list[tuple[str, ...]] = [("split",)]
    depth_of = {"split": 0}
    for current in stages:
        if new := tuple(name for name in current.uses if name in swept and name not in depth_of):
            depth_of |= dict.fromkeys(new, len(groups))
            groups.append(new)
    if unused := tuple(sorted(name for name in swept if name not in depth_of)):
        groups.append(unused)
    depths = [max((depth_of.get(name, 0) for name in s.uses), default=0) for s in stages]
    return tuple(
        Level(names, tuple(s for s, own in zip(stages, depths, strict=True) if own == depth))
        for depth, names in enumerate(groups)
    )


def _sorted_with_starts(
    points: np.ndarray, levels: Sequence[Level], codes: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Put points in tree order, and give for each level the positions where a node starts."""
    names = [name for level in levels for name in level.names]
    points = points[np.lexsort([codes[name][points] for name in reversed(names)])]
    changed, starts = np.arange(len(points)) == 0, []
    for level in levels:
        for name in level.names:
            changed[1:] |= np.diff(codes[name][points]) != 0
        starts.append(np.flatnonzero(changed))
    return points, starts


def children(points: np.ndarray, level: Level, codes: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    """Divide points by the values that `level` gives them."""
    points, (starts,) = _sorted_with_starts(points, [level], codes)
    return np.split(points, starts[1:])


def regular_blocks(
    points: np.ndarray, levels: Sequence[Level], codes: Mapping[str, np.ndarray]
) -> list[np.ndarray]:
    """Arrange distinct points as arrays with an axis a level. A whole grid is a single array.

    What is left of a grid, or a random search, is a ragged tree: its nodes are grouped by shape.
    """
    points, starts = _sorted_with_starts(points, levels, codes)
    sizes = [np.diff(level_starts, append=len(points)) for level_starts in starts]
    if all((size == size[0]).all() for size in sizes):
        counts = np.array([1, *map(len, starts)])
        return [points.reshape(counts[1:] // counts[:-1])]
    by_shape: dict[tuple[int, ...], list[np.ndarray]] = {}
    for child in np.split(points, starts[0][1:]):
        for block in regular_blocks(child, levels[1:], codes):
            by_shape.setdefault(block.shape, []).append(block)
    return [np.stack(blocks) for blocks in by_shape.values()]
