"""A whole sweep as one pure function: nested `lax.map`s, one of them over `vmap`ped chunks."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, ArrayLike

from savh_jax.methods.params import Params, is_static
from savh_jax.methods.stages import Loop, Results
from savh_jax.methods.table import DEFAULT_METHOD, get_method
from savh_jax.sweeps.arrays import SweepData
from savh_jax.sweeps.grid import list_points
from savh_jax.sweeps.levels import Level, make_levels, regular_blocks
from savh_jax.sweeps.scoring import sweep_stages

__all__ = ["Nodes", "Program", "bind", "make_program", "node_values", "sweep_grid"]

Nodes = Sequence[Mapping[str, Any]]
"""For each level from some depth down, its parameters' values: arrays with an axis a level."""

_traced_once = jax.jit(lambda current, params, results: current(params, results), static_argnums=0)


def bind(params: Any, results: Results, values: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Give one node's values to the parameters, and its split's number to the results."""
    own = {name: value for name, value in values.items() if name != "split"}
    split = {name: value for name, value in values.items() if name == "split"}
    return dataclasses.replace(params, **own), {**results, **split}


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
        levels: the tree of stages.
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

    def __call__(self, params: Params, data: SweepData, nodes: Nodes) -> Any:
        """Report on every point of a block whose axis `cut` is a multiple of `group_size`."""

        def whole(params: Params, data: SweepData, nodes: Nodes) -> Any:
            return self.descend(0, params, {"data": data}, nodes)

        shared, divided = PartitionSpec(), PartitionSpec(*[None] * self.cut, "grid")
        by_level = [shared if depth < self.cut else divided for depth in range(len(nodes))]
        return self.shard(whole, (shared, shared, by_level), divided)(params, data, list(nodes))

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

    def descend(self, depth: int, params: Params, results: Results, nodes: Nodes) -> Any:
        """Report on the nodes at `depth`, which share `results`."""

        def visit(node: Nodes) -> Any:
            return self.finish(depth, *bind(params, results, node[0]), node[1:])

        return self.map_nodes(depth, visit, nodes) if nodes else results["report"]

    def finish(self, depth: int, params: Params, results: Results, below: Nodes) -> Any:
        """Run the stages that one node still lacks, and report on all that is below it."""
        return self.descend(depth + 1, params, self.complete(depth, params, results), below)

    def complete(self, depth: int, params: Params, results: Results) -> Results:
        """Add the results of the stages at `depth` that have not run."""
        results = dict(results)
        for current in self.levels[depth].stages:
            if current.name not in results:
                needed = {name: results[name] for name in current.needs}
                results[current.name] = _traced_once(current, params, needed)
        return results

    def pad(self, block: np.ndarray, axis: int) -> np.ndarray:
        """Repeat the last node along `axis`, to fill whole groups."""
        size = block.shape[axis]
        return block.take(np.arange(size + -size % self.group_size), axis, mode="clip")


def make_program(
    levels: Sequence[Level], shape: Sequence[int], devices: Sequence[Any], max_chunk: int = 1
) -> Program:
    """Plan for a tree with up to `shape[depth]` children a node, and chunks up to `max_chunk`."""
    levels, shape = list(levels), list(shape)
    # Batch the solver where it runs more than once; with no such solver, the widest level.
    loops = [
        depth
        for depth, level in enumerate(levels)
        if any(isinstance(s, Loop) for s in level.stages) and np.prod(shape[: depth + 1]) > 1
    ]
    cut = loops[-1] if loops else int(np.argmax(shape))
    # Too few siblings to batch, or to occupy the devices: sharing the level above gains nothing.
    while cut > 0 and shape[cut] < max(2, len(devices)):
        upper, lower = levels[cut - 1 : cut + 1]
        levels[cut - 1 : cut + 1] = [Level(upper.names + lower.names, upper.stages + lower.stages)]
        shape[cut - 1 : cut + 1] = [shape[cut - 1] * shape[cut]]
        cut -= 1
    per_device = -(-shape[cut] // len(devices))
    n_chunks = -(-per_device // max_chunk)
    return Program(tuple(levels), cut, -(-per_device // n_chunks), tuple(devices))


def sweep_grid(
    data: SweepData,
    grid: Mapping[str, ArrayLike],
    params: Params,
    *,
    method: str = DEFAULT_METHOD,
    axes: Sequence[str] | None = None,
    chunk_size: int = 1,
    devices: Sequence[Any] | None = None,
) -> dict[str, dict[str, Array]]:
    """Fit, encode, search and score a whole grid, as a pure function to `jit` or export.

    It is the program that `sweep` dispatches, without the checks, the record and the checkpoint.

    >>> data = savh.sweep_data(dataset, split, method="savh")
    >>> params = savh.get_method("savh").params(n_bits=32)
    >>> program = jax.jit(functools.partial(savh.sweep_grid, method="savh", axes=("lam", "eta")))
    >>> program(data, {"lam": lams, "eta": etas}, params)["scores"]["map"]

    Args:
        data: from `sweep_data`.
        grid: a vector of values for each swept parameter. None may be static.
        params: the method's parameter record, with the values that are not swept.
        method: its name.
        axes: the order of the result's axes. By default it is the alphabetical order of the names,
            since `jit` sorts a dictionary's keys. Several splits add a first axis.
        chunk_size: the most grid points that a device solves at once.
        devices: those to spread the grid over; by default one.

    Returns:
        `scores`, `info`, `errors` and `warnings`: each a dictionary of arrays shaped as the grid.
    """
    if static := [name for name in grid if is_static(type(params), name)]:
        raise ValueError(f"{static[0]} sets a shape, so one program cannot sweep it; use sweep")
    vectors = {"split": jnp.arange(len(data.query.index))}
    vectors |= {name: jnp.asarray(grid[name]) for name in axes or sorted(grid)}
    codes = list_points({name: list(range(len(v))) for name, v in vectors.items()}).codes
    everything = np.arange(len(codes["split"]))

    levels = make_levels(sweep_stages(get_method(method), params), vectors)
    (block,) = regular_blocks(everything, levels, codes)
    program = make_program(levels, block.shape, devices or [None], chunk_size)
    (block,) = regular_blocks(everything, program.levels, codes)
    block = program.pad(block, program.cut)
    columns = {name: vector[codes[name]] for name, vector in vectors.items()}
    reports = program(params, data, node_values(block, program.levels, columns))

    places = np.unique(block, return_index=True)[1].reshape([len(v) for v in vectors.values()])
    places = places[0] if len(places) == 1 else places
    return jax.tree.map(functools.partial(jnp.take, indices=places), reports)
