"""Running stages one at a time from the host, which can show progress and save a long loop."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from savh_jax.compilation import COMPILER_OPTIONS
from savh_jax.methods.params import Params
from savh_jax.methods.stages import Advance, Begin, Loop, Results, Stage, Task
from savh_jax.progress import is_shown, track
from savh_jax.storage.journal import Journal

__all__ = ["Launch", "compiled", "is_long", "run_stepwise"]

Launch = Callable[[Task, Results], Any]
"""Compiles and runs a task on some results, under parameters that it already holds."""


@functools.partial(jax.jit, static_argnums=0, compiler_options=COMPILER_OPTIONS)
def compiled(task: Task, params: Params, results: Results) -> Any:
    """Run one task as one program. Only new shapes and static parameters compile it again."""
    return task(params, results)


def is_long(current: Stage, params: Params) -> bool:
    """Say whether a stage is a loop with more than one segment."""
    return isinstance(current, Loop) and current.length(params) > current.segment


def run_stepwise(
    stages: Sequence[Stage],
    params: Params,
    results: dict[str, Any],
    launch: Launch,
    journal: Journal,
    *,
    label: str = "",
    keep: Sequence[str] | None = None,
) -> None:
    """Add each stage's result to `results`.

    Args:
        stages: linked stages, in order.
        params: read for its static fields alone.
        results: what the stages need from before. It is changed in place.
        launch: runs each piece.
        journal: where a long loop keeps its state.
        label: tells this run's loops from those of other runs that share the journal.
        keep: if given, any other result is dropped once no later stage needs it.
    """
    with track("Fitting", len(stages)) as advance:
        for position, current in enumerate(stages):
            needed = {name: results[name] for name in current.needs if name in results}
            if is_long(current, params) and (journal.is_saved or is_shown()):
                assert isinstance(current, Loop)
                value = _run_in_segments(current, params, needed, launch, journal, label)
            else:
                value = launch(current, needed)
            results[current.name] = jax.block_until_ready(value) if is_shown() else value
            if keep is not None:
                wanted = {*keep, *(name for s in stages[position + 1 :] for name in s.needs)}
                for name in set(results) - wanted:
                    del results[name]
            advance(1)


def _run_in_segments(
    loop: Loop, params: Params, needed: Results, launch: Launch, journal: Journal, label: str
) -> Any:
    run, done, length = launch(Begin(loop), needed), 0, loop.length(params)
    saved = journal.get(f"loop {loop.name}")
    if saved is not None and saved["label"] == label:
        leaves, structure = jax.tree.flatten(run)
        run = jax.tree.unflatten(structure, map(_like, leaves, saved["leaves"]))
        done = saved["done"]
    with track(loop.name.replace("_", " ").capitalize(), length) as advance:
        advance(done)
        while done < length:
            n_steps = min(loop.segment, length - done)
            run = jax.block_until_ready(launch(Advance(loop, n_steps), {**needed, loop.name: run}))
            done += n_steps
            state = {"label": label, "done": done, "leaves": jax.tree.leaves(run)}
            journal.put(f"loop {loop.name}", state)
            advance(n_steps)
    return run


def _like(template: jax.Array, saved: Any) -> Any:
    """A saved leaf as the type that the loop expects: random keys are stored as their bits."""
    is_key = jax.dtypes.issubdtype(template.dtype, jax.dtypes.prng_key)
    is_bits = isinstance(saved, np.ndarray)
    return jax.random.wrap_key_data(saved) if is_key and is_bits else saved
