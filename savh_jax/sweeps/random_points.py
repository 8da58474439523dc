"""Random search: points drawn from distributions, as one axis of a grid."""

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from savh_jax.checks import check_count
from savh_jax.sweeps.grid import MAX_POINTS, Axes

__all__ = ["LogUniform", "Uniform", "random_search"]


@dataclass(frozen=True)
class Uniform:
    """Real values spread evenly from `low` to `high`."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if not -math.inf < self.low < self.high < math.inf:
            raise ValueError(f"{self} needs finite limits, the lower one first")

    def quantile(self, share: float) -> float:
        return self.low + share * (self.high - self.low)


@dataclass(frozen=True)
class LogUniform(Uniform):
    """Positive values whose logarithms are spread evenly."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low <= 0:
            raise ValueError(f"{self} needs limits above 0")

    def quantile(self, share: float) -> float:
        return self.low * (self.high / self.low) ** share


def random_search(
    space: Mapping[str, Uniform | Sequence[Any]], n_points: int, seed: int = 0
) -> Axes:
    """Draw `n_points` settings, as a grid with one axis. Join it to other axes with `|`.

    A larger `n_points` keeps the earlier points, so a checkpointed search can be extended.

    >>> grid = random_search({"lam": LogUniform(1e-4, 1e4), "rotation": ["random", "itq"]}, 50)

    Args:
        space: for each parameter, a distribution or a list to choose from.
        n_points: how many to draw.
        seed: decides the draws.
    """
    n_points = check_count(n_points, "n_points", 1, MAX_POINTS)
    columns = []
    for name, source in space.items():
        stream = [check_count(seed, "seed", 0), zlib.crc32(name.encode())]
        shares = np.random.default_rng(stream).random(n_points).tolist()
        if isinstance(source, Uniform):
            columns.append([source.quantile(share) for share in shares])
        elif np.ndim(source) == 1 and len(source) > 0:
            columns.append([source[int(share * len(source))] for share in shares])
        else:
            raise ValueError(f"{name} needs a Uniform, a LogUniform or a list, not {source!r}")
    return {tuple(space): list(zip(*columns, strict=True))}
