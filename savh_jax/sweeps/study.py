"""From a grid to its reports: a program for each set of shapes, run on the unfinished points."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from savh_jax.data.dataset import Dataset, Split
from savh_jax.methods.inputs import check_inputs, select_inputs
from savh_jax.methods.method import Method
from savh_jax.methods.params import Params, as_leaf, is_static
from savh_jax.progress import track
from savh_jax.storage.checksums import checksum
from savh_jax.storage.journal import Journal
from savh_jax.sweeps.arrays import SweepData, check_scoring, sweep_data
from savh_jax.sweeps.dispatch import Job
from savh_jax.sweeps.grid import Axes, Points, list_points
from savh_jax.sweeps.ledger import Ledger
from savh_jax.sweeps.levels import make_levels, regular_blocks
from savh_jax.sweeps.memory import largest_chunk
from savh_jax.sweeps.program import Program, make_program
from savh_jax.sweeps.scoring import sweep_stages

__all__ = ["Study"]


class _Family(NamedTuple):
    """Points that one program can run: their static parameters and array shapes agree."""

    points: np.ndarray
    params: Params
    traced: list[str]
    splits: list[Split]
    text_switch: set[bool]


@dataclass(frozen=True)
class Study:
    """A checked grid over some splits, scored in one way. `k` gives each split's cut-off."""

    name: str
    data: Dataset
    splits: Sequence[Split]
    axes: Axes
    method: Method
    params: Params
    k: Callable[[Split], int]
    task: str
    metric: str

    def check(self) -> None:
        """Refuse, before any work, a point that could not be fitted or scored."""
        for split in self.splits:
            split.check_within(len(self.data))
        for family in self._families(self._points()):
            always = all(family.text_switch)
            check_scoring(self.data, self.method.name, self.task, self.metric, use_text=always)
            inputs = select_inputs(self.method, self.data, use_text=any(family.text_switch))
            params = dataclasses.replace(family.params, use_text=always)
            check_inputs(self.method, params, inputs, len(family.splits[0].train))

    def run(
        self, journal: Journal, devices: Sequence[Any], chunk_size: int | None
    ) -> tuple[dict[str, dict[str, np.ndarray]], int]:
        """Return the reports, shaped as the splits and then the grid, and how many were new."""
        points = self._points()
        ledger = Ledger(journal, self.name, points)
        pending = ledger.pending()
        with track(self.name.capitalize(), len(points)) as advance:
            advance(len(points) - len(pending))
            for family in self._families(points):
                if not len(todo := np.intersect1d(family.points, pending)):
                    continue
                data = sweep_data(
                    self.data,
                    family.splits,
                    method=self.method.name,
                    k=self.k(family.splits[0]),
                    task=self.task,
                    metric=self.metric,
                    use_text=any(family.text_switch),
                )
                params = jax.tree.map(as_leaf, family.params)
                program = self._plan(family, points, params, data, ledger, devices, chunk_size)
                columns = _columns(family, points)
                Job(program, points.codes, columns, ledger, advance).run(params, data, todo)
        shape = [len(self.splits), *map(len, self.axes.values())]
        return jax.tree.map(lambda x: x.reshape(shape), ledger.reports()), len(pending)

    def _points(self) -> Points:
        """The grid's points, where a split's value is its checksum."""
        return list_points({"split": [checksum(vars(split)) for split in self.splits], **self.axes})

    def _families(self, points: Points) -> Iterator[_Family]:
        names = [name for name in points.values if name != "split"]
        static = {name for name in names if is_static(type(self.params), name)}
        split_codes = points.codes["split"].reshape(len(self.splits), -1)[:, 0]
        split_of = dict(zip(split_codes.tolist(), self.splits, strict=True))
        sizes = [[len(rows) for rows in vars(split_of[c]).values()] for c in range(len(split_of))]

        shapes = [np.array(sizes)[points.codes["split"]]]
        for name in names:  # None stands for "choose it", which is another program too
            codes = points.codes[name]
            is_none = np.array([value is None for value in points.values[name]])
            shapes.append(codes if name in static else is_none[codes])
        _, family_of = np.unique(np.column_stack(shapes), axis=0, return_inverse=True)

        for family in range(family_of.max() + 1):
            members = np.flatnonzero(family_of.ravel() == family)
            first = {name: v for name, v in points.at(members[0]).items() if name != "split"}
            params = dataclasses.replace(self.params, **first)
            switch = (
                points.column("use_text")[members] if "use_text" in names else [params.use_text]
            )
            yield _Family(
                members,
                params,
                [name for name in names if name not in static and first[name] is not None],
                [split_of[code] for code in np.unique(points.codes["split"][members])],
                set(switch),
            )

    def _plan(
        self,
        family: _Family,
        points: Points,
        params: Params,
        data: SweepData,
        ledger: Ledger,
        devices: Sequence[Any],
        chunk_size: int | None,
    ) -> Program:
        """Plan from the whole family, and keep a checkpoint's chunks: a resume rounds alike."""
        levels = make_levels(sweep_stages(self.method, params), family.traced)
        blocks = regular_blocks(
            np.intersect1d(family.points, ledger.distinct), levels, points.codes
        )
        shape = np.max([block.shape for block in blocks], axis=0).tolist()
        widest = make_program(levels, shape, devices, max_chunk=len(points))

        entry = f"chunk size, {ledger.label(family.points[:1], ['split', *family.traced])}"
        if chunk_size is None and (saved := ledger.journal.get(entry)) is not None:
            return dataclasses.replace(widest, chunk_size=saved)
        if chunk_size is None and widest.chunk_size > 1:
            chunk_size = largest_chunk(widest, params, data)
        program = make_program(levels, shape, devices, chunk_size or 1)
        ledger.journal.put(entry, program.chunk_size)
        return program


def _columns(family: _Family, points: Points) -> Mapping[str, np.ndarray]:
    """Each traced name's value at each point. Splits are numbered within their family."""
    split_codes = points.codes["split"]
    columns = {"split": np.unique(split_codes[family.points]).searchsorted(split_codes)}
    for name in family.traced:
        stand_in = getattr(family.params, name)  # for None, which belongs to another family
        values = as_leaf([stand_in if value is None else value for value in points.values[name]])
        columns[name] = values[points.codes[name]]
    return columns
