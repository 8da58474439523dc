"""A whole sweep as one pure function: nested `lax.map`s, one of them over `vmap`ped chunks."""

import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.sharding import Mesh, PartitionSpec

from savh_jax.methods.traces import DATA, Traced
from savh_jax.sweeps.arrays import SweepData
from savh_jax.tracing.pieces import RESULT, Level, Piece, Values, needed_by
from savh_jax.tracing.trace import Trace

__all__ = ["SPLITS", "Nodes", "Program", "make_program", "node_values", "sweep_levels"]

SPLITS = "%splits"
"""The name of the `SweepData` among a program's values."""

Nodes = Sequence[Mapping[str, Any]]
"""For each level from some depth down, its parameters' values: arrays with an axis a level."""


def sweep_levels(traced: Traced, data: SweepData, swept: Collection[str]) -> list[Level]:
    """The levels of one split's trace. The first of them is given the choice of a split's rows."""
    first, *others = levels = traced.levels(swept)

    def pick(splits: SweepData, split: Any) -> list[Any]:
        return [*Trace.bind({DATA: splits.of(split)}).values()]

    def make() -> Level:
        live = needed_by([piece for level in levels for piece in level.pieces])
        rows = Piece(pick, (SPLITS, "split"), tuple(Trace.bind({DATA: data.shapes()})), live)
        return Level(("split",), (rows, *first.pieces), first.equations)

    return [traced.once(("split", frozenset(swept)), make), *others]


def node_values(block: np.ndarray, levels: Sequence[Level], columns: Mapping[str, Any]) -> Nodes:
    """Look up the values of a regular block of points in `columns`, which has one a point."""
    firsts = (block.reshape(*block.shape[: axis + 1], -1)[..., 0] for axis in range(block.ndim))
    return [
        {name: columns[name][first] for name in level.names}
        for level, first in zip(levels, firsts, strict=True)
    ]


@dataclass(frozen=True)
class Program:
    """The static plan of a sweep.

    Attributes:
        levels: the loops, from the outermost in, with the work of each.
        cut: the depth whose nodes are spread over the devices, and `vmap`ped in chunks.
        chunk_size: how many of those nodes a device works on at once.
        devices: where it runs.
    """

    levels: tuple[Level, ...]
    cut: int
    chunk_size: int
    devices: tuple[Any, ...]

    @property
    def group_size(self) -> int:
        """A chunk for each device."""
        return self.chunk_size * len(self.devices)

    @property
    def mesh(self) -> Mesh:
        return Mesh(np.array(self.devices), ("grid",))

    def __call__(self, values: Values, nodes: Nodes) -> Any:
        """Report on every point of a block whose axis `cut` is a multiple of `group_size`."""
        shared, divided = PartitionSpec(), PartitionSpec(*[None] * self.cut, "grid")
        by_level = [shared if depth < self.cut else divided for depth in range(len(nodes))]
        whole = self.shard(lambda *both: self.descend(0, *both), (shared, by_level), divided)
        return whole(values, list(nodes))

    def shard(self, function: Callable[..., Any], in_specs: Any, out_specs: Any) -> Any:
        """Run `function` on each device's share. No device needs anything from another."""
        if len(self.devices) == 1:
            return function
        return jax.shard_map(
            function, mesh=self.mesh, in_specs=in_specs, out_specs=out_specs, check_vma=False
        )

    def map_nodes(self, depth: int, function: Callable[[Any], Any], nodes: Any) -> Any:
        """Apply `function` to each node at one depth: in chunks at the cut, and else in turn."""
        batched = depth == self.cut and self.chunk_size > 1
        return lax.map(function, nodes, batch_size=self.chunk_size if batched else None)

    def descend(self, depth: int, values: Values, nodes: Nodes) -> Any:
        """Report on the nodes at `depth`, which share `values`."""

        def visit(node: Nodes) -> Any:
            return self.finish(depth, self.levels[depth].pieces, {**values, **node[0]}, node[1:])

        return self.map_nodes(depth, visit, nodes) if nodes else values[RESULT]

    def finish(self, depth: int, pieces: Sequence[Piece], values: Values, below: Nodes) -> Any:
        """Run the `pieces` that one node still lacks, and report on all that is below it."""
        for piece in pieces:
            values = {**values, **piece(values)}
        return self.descend(depth + 1, values, below)

    def pad(self, block: np.ndarray, axis: int) -> np.ndarray:
        """Repeat the last node along `axis`, to fill whole groups."""
        size = block.shape[axis]
        return block.take(np.arange(size + -size % self.group_size), axis, mode="clip")


def make_program(
    levels: Sequence[Level], shape: Sequence[int], devices: Sequence[Any], max_chunk: int = 1
) -> Program:
    """Plan for a tree with up to `shape[depth]` children a node, and chunks up to `max_chunk`."""
    levels, shape = list(levels), list(shape)
    # Batch the solver where it runs more than once; with no such solver, the last widest level.
    loops = [at for at, level in enumerate(levels) if level.has_loop and max(shape[: at + 1]) > 1]
    cut = loops[-1] if loops else len(shape) - 1 - int(np.argmax(shape[::-1]))
    # Too few siblings to batch, or to occupy the devices: sharing the level above gains nothing.
    while cut > 0 and shape[cut] < max(2, len(devices)):
        upper, lower = levels[cut - 1 : cut + 1]
        levels[cut - 1 : cut + 1] = [Level._make(map(operator.add, upper, lower))]
        shape[cut - 1 : cut + 1] = [shape[cut - 1] * shape[cut]]
        cut -= 1
    per_device = -(-shape[cut] // len(devices))
    n_chunks = -(-per_device // max_chunk)
    return Program(tuple(levels), cut, -(-per_device // n_chunks), tuple(devices))
