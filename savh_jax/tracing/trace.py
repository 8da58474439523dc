"""A function as a flat list of equations, each with the inputs that reach it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
from jax.extend import core

from savh_jax.iteration import Segment

__all__ = ["Trace", "is_variable", "segment_of"]


def is_variable(atom: Any) -> bool:
    """Say whether an equation's operand is a variable, and not a literal."""
    return not isinstance(atom, core.Literal)


def segment_of(equation: core.JaxprEqn) -> Segment | None:
    """The steps that an equation takes, if `iterate` made it."""
    is_jit = equation.primitive is core.primitives.jit_p
    return Segment.from_name(equation.params["name"]) if is_jit else None


class Trace:
    """The jaxpr of `function(inputs)`, with nested `jit`s opened and nothing else changed.

    Attributes:
        equations: in the order of the code.
        outputs: the result's pytree, with a variable or a literal for each array.
        constants: the value of each variable that the function closed over.
        names: what each variable is called among the values that pieces hand on. An input that is
            a single array goes by its own name.
        reach: for each variable, the inputs that it depends on.
    """

    def __init__(
        self, function: Callable[[dict[str, Any]], Any], inputs: Mapping[str, Any]
    ) -> None:
        closed, shapes = jax.make_jaxpr(
            lambda *values: function(dict(zip(inputs, values, strict=True))), return_shape=True
        )(*inputs.values())
        self.closed, self.jaxpr = closed, closed.jaxpr
        self.equations: list[core.JaxprEqn] = []
        self.constants: dict[core.Var, Any] = {}
        self.names = dict(zip(self.jaxpr.invars, self.bind(inputs), strict=True))
        owners = (name for name, tree in inputs.items() for _ in jax.tree.leaves(tree))
        self.reach = {v: frozenset([name]) for v, name in zip(self.names, owners, strict=True)}
        results = self._inline(closed, self.jaxpr.invars)
        self.outputs = jax.tree.unflatten(jax.tree.structure(shapes), results)

    @staticmethod
    def bind(inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Name the arrays of some inputs, as the pieces of their trace expect them."""
        return {
            name + jax.tree_util.keystr(path): leaf
            for name, tree in inputs.items()
            for path, leaf in jax.tree.leaves_with_path(tree)
        }

    def inputs_of(self, atoms: Any) -> frozenset[str]:
        """The inputs that reach any of a pytree of variables and literals."""
        variables = filter(is_variable, jax.tree.leaves(atoms))
        return frozenset().union(*(self.reach.get(variable, ()) for variable in variables))

    def _inline(self, closed: core.ClosedJaxpr, arguments: Sequence[Any]) -> list[Any]:
        """Append a jaxpr's equations under new variables, as one may be called many times."""
        renamed = dict(zip(closed.jaxpr.invars, arguments, strict=True))
        for variable, value in zip(closed.jaxpr.constvars, closed.consts, strict=True):
            renamed[variable], self.constants[variable] = variable, value

        def read(atoms: Sequence[Any]) -> list[Any]:
            return [renamed[atom] if is_variable(atom) else atom for atom in atoms]

        for equation in closed.jaxpr.eqns:
            operands = read(equation.invars)
            if equation.primitive is core.primitives.jit_p and not segment_of(equation):
                results = self._inline(equation.params["jaxpr"], operands)
            else:
                results = [core.Var(variable.aval) for variable in equation.outvars]
                reach = self.inputs_of(operands)
                self.equations.append(equation.replace(invars=operands, outvars=results))
                for variable in results:
                    self.names[variable], self.reach[variable] = f"%{len(self.names)}", reach
            renamed.update(zip(equation.outvars, results, strict=True))
        return read(closed.jaxpr.outvars)
