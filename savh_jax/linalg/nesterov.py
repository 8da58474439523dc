"""Nesterov's momentum. The caller descends from `ahead`, and gives `step` the point reached."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

__all__ = ["State", "init", "step"]


class State(NamedTuple):
    """The latest point, the one to descend from next, and `t` for each column."""

    point: Array
    ahead: Array
    t: Array


def init(point: Array) -> State:
    """Start at rest."""
    return State(point, point, jnp.ones_like(point[:1]))


def step(state: State, point: Array, restart: Array | bool = False) -> State:
    """Move to `point`. The columns that `restart` lose their momentum."""
    t = jnp.where(restart, 1, state.t)
    next_t = (1 + jnp.sqrt(1 + 4 * t**2)) / 2
    return State(point, point + (t - 1) / next_t * (point - state.point), next_t)
