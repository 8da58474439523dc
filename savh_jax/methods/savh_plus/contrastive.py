"""Codes whose distances hold at two scales: between neighbours, and between subjects.

It is Eq. 10 with each graph term put another way. With `uᵢ` a relaxed code of length 1, `sᵢ` its
start, `P` the neighbour weights and `cᵢ` the row's subject, row `i` costs

    −uᵢ·sᵢ + fine_weight · fine + coarse_weight · coarse

    fine    = log meanⱼ exp(β uᵢ·uⱼ) / β − Σⱼ Pᵢⱼ uᵢ·uⱼ
    coarse  = 3 meanⱼ (uᵢ·uⱼ − cᵢ·cⱼ)²

The fine term draws a code to its neighbours' and pushes it from other codes that are near, which
orders the top of a ranking. Alone it would spread the groups evenly over the cube, and all larger
distances would be alike. The coarse term holds those distances to the subjects' cosines.

A step is linear in the rows. The fine term's mean is over a sample, and the coarse term's, over all
rows, follows from two small Gram matrices. A longer code has room for finer groups, so `β` grows
with the number of bits.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from savh_jax.encoders.bits import signs
from savh_jax.linalg.basics import Scalar, dot, unit_rows
from savh_jax.linalg.rows import map_row_blocks
from savh_jax.methods.savh_plus.neighborhoods import Neighborhoods

__all__ = ["Info", "Problem", "State", "codes", "costs", "draw_negatives", "init", "step"]

_BETA_RANGE = (5.0, 7.0)
_COARSE_SCALE = 3.0
_N_NEGATIVES = 256
_STEP_SIZE = 0.2
_MOMENTUM, _SCALE_MEMORY = 0.8, 0.95
_FIRST_GAIN, _LAST_GAIN = 1.0, 3.0
_BLOCK_ROWS = 2048


class Problem(NamedTuple):
    """The objective's data. The rows of `start` and of `subjects` have length 1."""

    start: Float[Array, "n n_bits"]
    graph: Neighborhoods
    subjects: Float[Array, "n r"]
    fine_weight: Scalar
    coarse_weight: Scalar

    @property
    def weight(self) -> Scalar:
        return self.fine_weight + self.coarse_weight


class State(NamedTuple):
    """A relaxed code is `tanh(gain · position)`. The rest is Adam's, with one scale a row."""

    position: Float[Array, "n n_bits"]
    velocity: Float[Array, "n n_bits"]
    scale: Float[Array, "n 1"]
    key: PRNGKeyArray
    n_done: Int[Array, ""]


class Info(NamedTuple):
    """The mean cost of a row, and its two terms before they are weighed."""

    objective: Float[Array, ""]
    fine: Float[Array, ""]
    coarse: Float[Array, ""]


def init(problem: Problem, key: PRNGKeyArray) -> State:
    """Begin at the problem's start. `key` decides which rows repel at each step."""
    position = problem.start.shape[1] ** 0.5 * problem.start
    zeros = jnp.zeros_like(position)
    return State(position, zeros, zeros[:, :1], key, jnp.int32(0))


def step(problem: Problem, state: State, n_steps: int) -> tuple[State, Info]:
    """One of `n_steps`. Positions stay on a sphere and the gain rises, so codes end near ±1."""
    n, n_bits = state.position.shape
    n_done = state.n_done.astype(state.position.dtype)
    gain = _FIRST_GAIN + (_LAST_GAIN - _FIRST_GAIN) * n_done / max(n_steps, 1)
    relaxed = jnp.tanh(gain * state.position)
    negatives = draw_negatives(jax.random.fold_in(state.key, state.n_done), n)
    info, slope = costs(problem, relaxed, negatives)

    gradient = slope * (1 - relaxed**2) / (1 + problem.weight)
    size = jnp.mean(gradient**2, axis=1, keepdims=True)
    velocity = state.velocity + (1 - _MOMENTUM) * (gradient - state.velocity)
    scale = state.scale + (1 - _SCALE_MEMORY) * (size - state.scale)
    move = velocity * lax.rsqrt(scale / (1 - _SCALE_MEMORY ** (n_done + 1)) + 1e-12)
    position = n_bits**0.5 * unit_rows(state.position - _STEP_SIZE * move)
    return State(position, velocity, scale, state.key, state.n_done + 1), info


def codes(problem: Problem, state: State) -> Float[Array, "n n_bits"]:
    """A state's bits, as ±1. With no weight the start is the optimum, which Adam only circles."""
    return signs(jnp.where(problem.weight > 0, state.position, problem.start))


def draw_negatives(key: PRNGKeyArray, n_rows: int) -> Int[Array, " s"]:
    """The rows that repel the others: a sample, or all if there are few."""
    if n_rows <= _N_NEGATIVES:
        return jnp.arange(n_rows, dtype=jnp.int32)
    return (jax.random.bits(key, (_N_NEGATIVES,), jnp.uint32) % n_rows).astype(jnp.int32)


def costs(
    problem: Problem, relaxed: Float[Array, "n n_bits"], negatives: Int[Array, " s"]
) -> tuple[Info, Float[Array, "n n_bits"]]:
    """The mean costs, and the slope of each row's own cost with the other rows held still."""
    n, n_bits = relaxed.shape
    beta = float(np.clip(np.log2(n_bits / 2), *_BETA_RANGE))
    others, subjects = _directions(relaxed), problem.subjects
    repelling = others[negatives]
    among_codes, across = dot(others.T, others) / n, dot(subjects.T, others) / n
    unreached = jnp.sum((dot(subjects.T, subjects) / n) ** 2)

    def total(relaxed: Array, rows: Array, start: Array, pull: Array, subject: Array) -> tuple:
        own = _directions(relaxed)
        nearness = jnp.exp(beta * dot(own, repelling.T))
        crowding = jnp.where(rows[:, None] == negatives[None, :], 0, nearness).mean(axis=1)
        fine = jnp.log(crowding) / beta - jnp.sum(own * pull, axis=1)
        misfit = jnp.sum(own * (dot(own, among_codes) - 2 * dot(subject, across)), axis=1)
        coarse = _COARSE_SCALE * (misfit + unreached)
        cost = (
            problem.fine_weight * fine
            + problem.coarse_weight * coarse
            - jnp.sum(own * start, axis=1)
        )
        return cost.sum(), Info(cost, fine, coarse)

    rows = jnp.arange(n, dtype=negatives.dtype)
    inputs = relaxed, rows, problem.start, problem.graph.average(others), subjects
    slope, each = map_row_blocks(lambda x: jax.grad(total, has_aux=True)(*x), inputs, _BLOCK_ROWS)
    return jax.tree.map(jnp.mean, each), slope


def _directions(relaxed: Float[Array, "n n_bits"]) -> Float[Array, "n n_bits"]:
    return relaxed * lax.rsqrt(jnp.sum(relaxed**2, axis=1, keepdims=True) + 1e-6)
