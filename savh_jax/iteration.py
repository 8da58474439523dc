"""`iterate`: the one loop of every solver and trainer."""

from collections.abc import Callable
from typing import Any, TypeVar

from jax import lax

__all__ = ["iterate"]

State = TypeVar("State")


def iterate(
    init: State,
    step: Callable[[State], tuple[State, Any]],
    n_steps: int,
    *,
    segment: int = 200,
    name: str = "Iterations",
) -> tuple[State, Any]:
    """Take `n_steps` from `init`. Returns the last state, and each step's info stacked."""
    return lax.scan(lambda state, _: step(state), init, length=n_steps)
