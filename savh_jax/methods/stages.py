"""Stages: the pure pieces that a method is made of, and what each depends on.

A stage is a function `(params, **results) -> pytree`. Its other arguments are named after the
earlier stages whose results it needs, and `uses` lists the traced parameters that it reads. From
these two facts a sweep works out which grid points can share a result. A stage sees only the traced
parameters that it or its ancestors list, so a missing entry is an error, never a stale result.

>>> @stage(uses=["xi"])
... def weights(params, ridge, relaxed):
...     return ridge.solve(relaxed, params.xi)
"""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from savh_jax.methods.params import Params
from savh_jax.records import record, static

__all__ = ["Advance", "Begin", "Loop", "Results", "Run", "Stage", "Task", "link", "run", "stage"]

Results = Mapping[str, Any]
Task = Callable[[Params, Results], Any]
"""Anything hashable that is called as a stage is: the unit that the host compiles."""


@record
class NotListedInUses:
    """Stands in for a traced parameter that a stage did not declare."""

    name: str = static()


@dataclass(frozen=True, kw_only=True)
class Stage:
    """A named pure function of the parameters and of earlier results."""

    name: str
    function: Callable[..., Any]
    uses: tuple[str, ...] = ()

    @property
    def needs(self) -> tuple[str, ...]:
        return _arguments(self.function)[1:]

    def __call__(self, params: Params, results: Results) -> Any:
        return self._call(self.function, params, results)

    def _call(
        self, function: Callable[..., Any], params: Any, results: Results, *extra: Any
    ) -> Any:
        hidden = {
            field.name: NotListedInUses(field.name)
            for field in dataclasses.fields(params)
            if not field.metadata["static"]
            and field.name not in self.uses
            and getattr(params, field.name) is not None
        }
        needed = {name: results[name] for name in _arguments(function)[1 + len(extra) :]}
        with jax.default_matmul_precision("highest"), jax.named_scope(self.name):
            return function(dataclasses.replace(params, **hidden), *extra, **needed)


def _arguments(function: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)


def stage(
    name: str | None = None, *, uses: Iterable[str] = ()
) -> Callable[[Callable[..., Any]], Stage]:
    """Make a function a `Stage`. Its result goes by `name`, or else by the function's name."""
    return lambda function: Stage(
        name=name or function.__name__, function=function, uses=tuple(uses)
    )


class Run(NamedTuple):
    """The result of a `Loop`: its state, each step's info stacked, and the steps taken so far."""

    state: Any
    history: Any
    n_steps: Array


@dataclass(frozen=True, kw_only=True)
class Loop(Stage):
    """An iterative stage, run by `lax.scan`. The host can stop it, save it and take it up again.

    Attributes:
        function: `(params, **results) -> state`, the start.
        step: `(params, state, **results) -> (state, info)`.
        length: the number of steps, from the static parameters.
        segment: how many steps to run between chances to save and to show progress.
    """

    step: Callable[..., tuple[Any, Any]]
    length: Callable[[Any], int]
    segment: int

    @property
    def needs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_arguments(self.function)[1:] + _arguments(self.step)[2:]))

    def __call__(self, params: Params, results: Results) -> Run:
        length = self.length(params)
        start = self._call(self.function, params, results)
        return Run(*self.scan(params, results, start, length), jnp.array(length))

    def scan(self, params: Params, results: Results, state: Any, length: int) -> tuple[Any, Any]:
        """Take `length` steps from `state`."""
        return lax.scan(
            lambda state, _: self._call(self.step, params, results, state), state, length=length
        )


@dataclass(frozen=True)
class Begin:
    """The task that starts a loop, with room for its whole history."""

    loop: Loop

    def __call__(self, params: Params, results: Results) -> Run:
        state = Stage.__call__(self.loop, params, results)
        length = self.loop.length(params)
        _, shapes = jax.eval_shape(lambda: self.loop.scan(params, results, state, length))
        return Run(state, jax.tree.map(jnp.zeros_like, shapes), jnp.array(0))


@dataclass(frozen=True)
class Advance:
    """The task that takes a loop's unfinished `Run`, found among the results, some steps on."""

    loop: Loop
    n_steps: int

    def __call__(self, params: Params, results: Results) -> Run:
        state, history, done = results[self.loop.name]
        state, infos = self.loop.scan(params, results, state, self.n_steps)
        history = jax.tree.map(
            lambda whole, part: lax.dynamic_update_slice_in_dim(whole, part, done, 0),
            history,
            infos,
        )
        return Run(state, history, done + self.n_steps)


def link(stages: Sequence[Stage]) -> tuple[Stage, ...]:
    """Keep the stages that the last one needs, each with its ancestors' `uses` added to its own."""
    linked: dict[str, Stage] = {}
    for current in stages:
        inherited = [name for need in current.needs if need in linked for name in linked[need].uses]
        uses = tuple(dict.fromkeys([*inherited, *current.uses]))
        linked[current.name] = dataclasses.replace(current, uses=uses)
    wanted = {stages[-1].name}
    for current in reversed(stages):
        if current.name in wanted:
            wanted.update(current.needs)
    return tuple(current for name, current in linked.items() if name in wanted)


def run(stages: Iterable[Stage], params: Params, results: Results) -> dict[str, Any]:
    """Run linked stages in order, as one pure function. Returns `results` with theirs added."""
    results = dict(results)
    for current in stages:
        results[current.name] = current(params, results)
    return results
