"""Running pieces from the host, which frees arrays, shows progress, and saves a loop's state."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from savh_jax.hosts import is_key, to_host
from savh_jax.progress import track
from savh_jax.storage.journal import Journal
from savh_jax.tracing.pieces import Piece, Values

__all__ = ["Callback", "Runner", "loop_entries", "report_steps"]

Callback = Callable[[dict[str, Any]], Any]


def report_steps(callback: Callback, loop: str, n_before: int, info: Values) -> None:
    """Tell a user's callback of each step in a segment. Steps count from 1."""
    for number in range(len(next(iter(info.values())))):
        found = {name: steps[number].tolist() for name, steps in info.items()}
        callback(found | {"event": "step", "loop": loop, "step": n_before + number + 1})


def loop_entries(pieces: Iterable[Piece]) -> dict[str, list[Piece]]:
    """The segments of each loop, by the name under which a checkpoint holds its state."""
    loops: dict[str, list[Piece]] = {}
    left = 0
    for piece in pieces:
        if piece.segment and not left:
            entry, left = f"loop {piece.segment.loop} {piece.outputs[0]}", piece.segment.total
        if piece.segment:
            loops.setdefault(entry, []).append(piece)
            left -= piece.segment.n_steps
    return loops


@dataclass(frozen=True)
class Runner:
    """Takes pieces in turn.

    Attributes:
        launch: compiles and runs one piece on the values so far.
        journal: where each loop keeps its state.
        label: tells this run's loops from those of other code or points in the same journal.
        on_steps: is given the loop's name, the steps taken before a segment, and its steps' info.
    """

    launch: Callable[[Piece, Values], Values]
    journal: Journal
    label: str = ""
    on_steps: Callable[[str, int, dict[str, np.ndarray]], None] | None = None

    def run(self, pieces: Sequence[Piece], values: dict[str, Any]) -> None:
        """Add the pieces' outputs to `values`, and remove what no later piece needs."""
        loops = {segments[0]: (entry, segments) for entry, segments in loop_entries(pieces).items()}
        for piece in pieces:
            if piece in loops:
                self._run_loop(*loops[piece], values)
            elif not piece.segment:
                _update(values, self.launch(piece, values), piece)

    def _run_loop(self, entry: str, pieces: Sequence[Piece], values: dict[str, Any]) -> None:
        segments = [piece.segment for piece in pieces if piece.segment]
        saved = self.journal.get(entry)
        saved = saved if saved and saved["label"] == self.label else {"done": 0}
        ends = itertools.accumulate(segment.n_steps for segment in segments)
        made: set[str] = set()
        with track(segments[0].loop, segments[0].total) as advance:
            for piece, segment, done in zip(pieces, segments, ends, strict=True):
                made.update(piece.outputs)
                if done == saved["done"]:
                    _update(values, _restored(saved), piece)
                elif done > saved["done"]:
                    outputs = jax.block_until_ready(self.launch(piece, values))
                    _update(values, outputs, piece)
                    state = {name: values[name] for name in sorted(made & values.keys())}
                    keys = [name for name, value in state.items() if is_key(value)]
                    self.journal.put(
                        entry, {"label": self.label, "done": done, "values": state, "keys": keys}
                    )
                    if self.on_steps and segment.info:
                        history = to_host([*outputs.values()][-len(segment.info) :])
                        info = dict(zip(segment.info, history, strict=True))
                        self.on_steps(segment.loop, done - segment.n_steps, info)
                advance(segment.n_steps)


def _update(values: dict[str, Any], outputs: Values, piece: Piece) -> None:
    values.update(outputs)
    for name in values.keys() - piece.live:
        del values[name]


def _restored(saved: Values) -> Values:
    """Random keys are stored as their bits."""
    return {
        name: jax.random.wrap_key_data(x) if name in saved["keys"] and not is_key(x) else x
        for name, x in saved["values"].items()
    }
