"""A trace as levels, one for each loop over swept values, and each level as callable pieces.

An equation belongs to the outermost level that fixes every swept value that reaches it. For SAVH
with `eta`, `lam`, `alpha` and `xi` swept, the levels are

    (none)       scaling, the graphs, the SVD for the hash function
    eta          the joined features and the start
    lam, alpha   the ALM
    xi           the hash function, encoding, search and scores

A level is one piece, unless it has a loop that the host must be able to stop in.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
from jax.extend import core

from savh_jax.iteration import Segment
from savh_jax.tracing.trace import Trace, is_variable, segment_of

__all__ = ["RESULT", "Level", "Piece", "Values", "cut", "needed_by"]

Values = Mapping[str, Any]
"""The arrays that pieces hand on, by their names in the trace."""

RESULT = "%result"
"""The name under which the last piece leaves the function's result."""

_FREE = (core.primitives.broadcast_in_dim_p, core.primitives.iota_p)
"""These cost nothing where XLA can fuse them, so each piece repeats those that it needs."""


@dataclass(frozen=True, eq=False)
class Piece:
    """A pure function from the values named `inputs` to those named `outputs`.

    Attributes:
        live: the values that any later piece needs.
        segment: the steps that it takes, if it is part of a loop that the host can stop in.
    """

    function: Callable[..., Sequence[Any]]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    live: frozenset[str] = frozenset([RESULT])
    segment: Segment | None = None

    def __call__(self, values: Values, function: Callable[..., Any] | None = None) -> Values:
        """Compute the outputs, by `function` if a compiled or batched one is to stand in."""
        results = (function or self.function)(*(values[name] for name in self.inputs))
        return dict(zip(self.outputs, results, strict=True))


class Level(NamedTuple):
    """The swept inputs that a level sets, and the work that can then be done."""

    names: tuple[str, ...]
    pieces: tuple[Piece, ...]
    equations: tuple[core.JaxprEqn, ...]

    @property
    def has_loop(self) -> bool:
        return any(map(segment_of, self.equations))


def cut(trace: Trace, swept: Collection[str] = (), *, free_inputs: bool = False) -> list[Level]:
    """Cut a trace into a level that no swept input reaches, and those below it.

    With `free_inputs`, a piece also ends where the input arrays are last read, as a program holds
    its inputs until it ends.
    """
    groups = [(), *_order_by_first_use(trace, swept)]
    depth_of = {name: depth for depth, group in enumerate(groups) for name in group}
    by_depth: list[list[core.JaxprEqn]] = [[] for _ in groups]
    for equation in trace.equations:
        depths = (depth_of.get(name, 0) for name in trace.inputs_of(equation.invars))
        by_depth[max(depths, default=0)].append(equation)

    arrays = {variable for variable in trace.jaxpr.invars if variable.aval.size > 1}
    readers = [e for e in trace.equations if arrays.intersection(filter(is_variable, e.invars))]
    last_reader = readers[-1] if readers and free_inputs else None

    cutter, levels = _Cutter(trace), []
    for group, equations in zip(groups[::-1], by_depth[::-1], strict=True):
        pieces = [cutter.piece_before(run) for run in _split(equations, last_reader)[::-1]]
        levels.append(Level(group, tuple(filter(None, pieces[::-1])), tuple(equations)))
    return levels[::-1]


def needed_by(pieces: Sequence[Piece]) -> frozenset[str]:
    """The values that must be live before these pieces, which are the last."""
    return pieces[0].live.union(pieces[0].inputs)


def _order_by_first_use(trace: Trace, swept: Collection[str]) -> list[tuple[str, ...]]:
    """Group inputs by the first real work that they reach. Arithmetic on scalars does not count."""
    groups, left = [], set(swept)
    for equation in trace.equations:
        atoms = [*equation.invars, *equation.outvars]
        is_work = equation.effects or any(getattr(atom.aval, "size", 0) > 1 for atom in atoms)
        if is_work and (new := left & trace.inputs_of(equation.invars)):
            groups.append(tuple(sorted(new)))
            left -= new
    return groups + [tuple(sorted(left))] * bool(left)


def _stop_after(equation: core.JaxprEqn) -> Segment | None:
    segment = segment_of(equation)
    return segment if segment and segment.n_steps < segment.total else None


def _split(equations: Sequence[core.JaxprEqn], after: Any) -> list[list[core.JaxprEqn]]:
    """End a run `after` one equation, and give each segment its own. The last is no segment."""
    runs: list[list[core.JaxprEqn]] = [[]]
    for equation in equations:
        if _stop_after(equation):
            runs += [[equation], []]
        else:
            runs[-1].append(equation)
            if equation is after:
                runs.append([])
    return runs


class _Cutter:
    """Makes pieces from the last to the first, so that each knows which results are needed."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.live: set[core.Var] | None = None
        self.functions: dict[Any, Callable[..., Any]] = {}

    def piece_before(self, run: Sequence[core.JaxprEqn]) -> Piece | None:
        """The piece that comes before those made so far, or `None` if nothing needs this run."""
        names, is_last, later = self.trace.names, self.live is None, self.live or set()
        made = [variable for equation in run for variable in equation.outvars]
        segment = _stop_after(run[0]) if run else None
        results = [variable for variable in made if variable in later]
        results = jax.tree.leaves(self.trace.outputs) if is_last else results
        if not (results or any(equation.effects for equation in run)):
            return None
        results = made if segment else results
        equations = list(run) if segment else self._needed(run, results)
        operands = [*(atom for equation in equations for atom in equation.invars), *results]
        own = {variable for equation in equations for variable in equation.outvars}
        variables: Any = dict.fromkeys(filter(is_variable, operands))
        inputs = [variable for variable in variables if variable in names and variable not in own]
        self.live = later.difference(made).union(inputs)

        function = self._function(equations, inputs, results, is_last=is_last)
        if segment:  # a loop's segments share one function, and so one compilation
            number = {id(variable): at for at, variable in enumerate(inputs)}
            places = tuple(number.get(id(atom)) for atom in run[0].invars)
            function = self.functions.setdefault((run[0].params["jaxpr"], places), function)
        outputs = (RESULT,) if is_last else tuple(names[v] for v in results)
        live = frozenset([RESULT, *(names[v] for v in later)])
        return Piece(function, tuple(names[v] for v in inputs), outputs, live, segment)

    def _needed(self, run: Sequence[core.JaxprEqn], results: Sequence[Any]) -> list[core.JaxprEqn]:
        needed, own, kept = set(filter(is_variable, results)), set(map(id, run)), []
        for equation in reversed(self.trace.equations):
            if (id(equation) in own or equation.primitive in _FREE) and (
                equation.effects or not needed.isdisjoint(equation.outvars)
            ):
                kept.append(equation)
                needed.update(filter(is_variable, equation.invars))
        return kept[::-1]

    def _function(
        self, equations: list[Any], inputs: list[Any], results: list[Any], *, is_last: bool
    ) -> Callable[..., Any]:
        constants, structure = self.trace.constants, jax.tree.structure(self.trace.outputs)
        jaxpr = self.trace.jaxpr.replace(
            constvars=[],
            invars=[*constants, *inputs],
            outvars=results,
            eqns=equations,
            effects={effect for equation in equations for effect in equation.effects},
        )

        def piece(*arguments: Any) -> list[Any]:
            found = jax.core.eval_jaxpr(jaxpr, [], *constants.values(), *arguments)
            return [jax.tree.unflatten(structure, found)] if is_last else found

        return piece
