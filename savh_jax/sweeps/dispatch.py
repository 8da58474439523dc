"""Running a program: in one dispatch, or a group of chunks at a time where it must be resumable."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from savh_jax.compilation import COMPILER_OPTIONS
from savh_jax.hosts import to_host
from savh_jax.methods.params import Params
from savh_jax.methods.stages import Results, Task
from savh_jax.methods.stepwise import compiled, is_long, run_stepwise
from savh_jax.progress import is_shown
from savh_jax.sweeps.arrays import SweepData
from savh_jax.sweeps.ledger import Ledger
from savh_jax.sweeps.levels import children, regular_blocks
from savh_jax.sweeps.program import Nodes, Program, bind, node_values

__all__ = ["Job"]


@functools.partial(jax.jit, static_argnums=0, compiler_options=COMPILER_OPTIONS)
def _whole(program: Program, params: Params, data: SweepData, nodes: Nodes) -> Any:
    return program(params, data, nodes)


@functools.partial(jax.jit, static_argnums=(0, 1), compiler_options=COMPILER_OPTIONS)
def _spread(program: Program, task: Task, params: Params, shared: Results, nodes: Any) -> Any:
    """Run `task` for a group of nodes at the cut. Each is a pair: its values and its results."""

    def chunk(params: Params, shared: Results, nodes: Any) -> Any:
        return program.map_nodes(
            program.cut, lambda node: task(*bind(params, {**shared, **node[1]}, node[0])), nodes
        )

    specs = (PartitionSpec(), PartitionSpec(), PartitionSpec("grid"))
    return program.shard(chunk, specs, PartitionSpec("grid"))(params, shared, nodes)


@dataclass(frozen=True)
class _Finish:
    """The task that takes a node at the cut to its reports."""

    program: Program

    def __call__(self, params: Params, results: Results) -> Any:
        return self.program.finish(self.program.cut, params, results, results["below"])


@dataclass(frozen=True)
class Job:
    """A program, the points that it can run, and where their reports go.

    Attributes:
        codes: for each traced name, a number a point that is equal where its values are.
        columns: for each traced name, its value at each point.
        advance: is told how many more points are finished.
    """

    program: Program
    codes: Mapping[str, np.ndarray]
    columns: Mapping[str, np.ndarray]
    ledger: Ledger
    advance: Callable[[float], None]

    def run(self, params: Params, data: SweepData, points: np.ndarray) -> None:
        """Enter the reports of `points` in the ledger."""
        program = self.program
        everywhere = NamedSharding(program.mesh, PartitionSpec())
        data = jax.device_put(data, everywhere if len(program.devices) > 1 else program.devices[0])
        block, *ragged = regular_blocks(points, program.levels, self.codes)
        if ragged or self.ledger.journal.is_saved or is_shown():
            self._walk(0, params, {"data": data}, points)
        else:
            block = program.pad(block, program.cut)
            nodes = node_values(block, program.levels, self.columns)
            self._enter(block, _whole(program, params, data, nodes))

    def _walk(self, depth: int, params: Params, results: Results, points: np.ndarray) -> None:
        """Do on the host what the program's outer loops would, so each stage still runs once."""
        levels, size = self.program.levels, self.program.group_size
        if depth == self.program.cut:
            for block in regular_blocks(points, levels[depth:], self.codes):
                for first in range(0, len(block), size):
                    self._run_group(
                        params, results, self.program.pad(block[first : first + size], 0)
                    )
            return
        for node in children(points, levels[depth], self.codes):
            values = {name: self.columns[name][node[0]] for name in levels[depth].names}
            own_params, own_results = bind(params, results, values)
            run_stepwise(
                levels[depth].stages,
                own_params,
                own_results,
                functools.partial(_launch_alone, own_params),
                self.ledger.journal,
                label=self._label(depth, node[:1]),
            )
            self._walk(depth + 1, own_params, own_results, node)

    def _run_group(self, params: Params, shared: Results, block: np.ndarray) -> None:
        program = self.program
        values, *below = node_values(block, program.levels[program.cut :], self.columns)

        def launch(task: Task, own: Results) -> Any:
            return _spread(program, task, params, shared, (values, own))

        own: dict[str, Any] = {}
        stages = program.levels[program.cut].stages
        long = [position for position, current in enumerate(stages) if is_long(current, params)]
        if long:
            label = self._label(program.cut, block.reshape(len(block), -1)[:, 0])
            journal = self.ledger.journal
            run_stepwise(stages[: long[-1] + 1], params, own, launch, journal, label=label)
        reports = to_host(launch(_Finish(program), own | {"below": below}))
        for position in long:
            self.ledger.journal.discard(f"loop {stages[position].name}")
        self._enter(block, reports)

    def _label(self, depth: int, points: np.ndarray) -> str:
        deeper = {name for level in self.program.levels[depth + 1 :] for name in level.names}
        return self.ledger.label(points, ignoring=deeper)

    def _enter(self, block: np.ndarray, reports: Any) -> None:
        self.ledger.enter(block, to_host(reports))
        self.advance(len(np.unique(block)))


def _launch_alone(params: Params, task: Task, results: Results) -> Any:
    return compiled(task, params, results)
