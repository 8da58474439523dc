"""Codes that keep neighbours together, by a contrastive form of Eq. 10's graph term.

Eq. 10 draws neighbours together, and keeps the codes from collapsing by making the bits orthogonal.
That spends a short code on the few directions of largest variance. Here each code is instead pushed
away from whichever other codes are near it, so groups of neighbours spread over the whole cube.

With `uᵢ` a relaxed code of length 1, `sᵢ` its start and `P` the neighbour weights, row `i` costs

    −uᵢ·sᵢ + weight · ( log meanⱼ exp(β uᵢ·uⱼ) / β − Σⱼ Pᵢⱼ uᵢ·uⱼ )

The mean is over a sample of rows, so a step is linear in the rows. A longer code has room for finer
groups, so `β` grows with the number of bits.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from savh_jax.encoders.bits import signs
from savh_jax.graphs.neighbors import nearest_neighbors
from savh_jax.linalg.basics import Scalar, dot, unit_rows
from savh_jax.linalg.sparse import SparseRows, sparse_product

__all__ = ["Neighborhoods", "draw_negatives", "neighborhoods", "objective", "refine"]

_NEIGHBOR_SHARPNESS = 8.0
_ONE_SIDED_WEIGHT = 0.05
_BETA_RANGE = (5.0, 8.0)
_N_NEGATIVES = 256
_STEP_SIZE = 0.2
_MOMENTUM, _SCALE_MEMORY = 0.8, 0.95
_FIRST_GAIN, _LAST_GAIN = 1.0, 3.0


class Neighborhoods(NamedTuple):
    """`P`: row `i` has `weights[i]`, which sum to 1, at `ids[i]`."""

    weights: Float[Array, "n k"]
    ids: Int[Array, "n k"]

    def average(self, values: Float[Array, "n width"]) -> Float[Array, "n width"]:
        """`P @ values`."""
        n, k = self.ids.shape
        row_starts = k * jnp.arange(n + 1, dtype=self.ids.dtype)
        return sparse_product(
            SparseRows(self.weights.ravel(), self.ids.ravel(), row_starts), values
        )


def neighborhoods(points: Float[Array, "n d"], k: int) -> Neighborhoods:
    """Weigh the `k` nearest neighbours of points of length 1.

    A member of a small group has strangers among its `k` nearest, which would draw it into a larger
    group. So a neighbour counts for less if it is distant, if it has many close neighbours of its
    own, or if it does not list this point in return.
    """
    distances, ids = nearest_neighbors(points, k)
    closeness = jnp.exp(-_NEIGHBOR_SHARPNESS / 2 * distances)
    mutual = distances <= distances.max(axis=1)[ids] + 1e-5
    weights = closeness * lax.rsqrt(closeness.sum(axis=1))[ids]
    weights = jnp.where(mutual, weights, _ONE_SIDED_WEIGHT * weights)
    return Neighborhoods(weights / weights.sum(axis=1, keepdims=True), ids)


def draw_negatives(key: PRNGKeyArray, n_rows: int, n_steps: int) -> Int[Array, "n_steps s"]:
    """The rows that repel the others at each step: a sample, or all if there are few."""
    if n_rows <= _N_NEGATIVES:
        return jnp.tile(jnp.arange(n_rows, dtype=jnp.int32), (n_steps, 1))
    return (jax.random.bits(key, (n_steps, _N_NEGATIVES), jnp.uint32) % n_rows).astype(jnp.int32)


def objective(
    codes: Float[Array, "n n_bits"],
    start: Float[Array, "n n_bits"],
    graph: Neighborhoods,
    weight: Scalar,
    negatives: Int[Array, " s"],
) -> Float[Array, ""]:
    """The mean cost of a row. Its gradient moves each row with the others held still."""
    n, n_bits = codes.shape
    beta = float(np.clip(np.log2(n_bits), *_BETA_RANGE))
    own = codes * lax.rsqrt(jnp.sum(codes**2, axis=1, keepdims=True) + 1e-6)
    others = lax.stop_gradient(own)
    nearness = jnp.exp(beta * dot(own, others[negatives].T))
    crowding = jnp.where(jnp.arange(n)[:, None] == negatives[None, :], 0, nearness).mean(axis=1)
    pull = start + weight * graph.average(others)
    return (weight * jnp.log(crowding).sum() / beta - jnp.sum(own * pull)) / n


def refine(
    start: Float[Array, "n n_bits"],
    graph: Neighborhoods,
    weight: Scalar,
    negatives: Int[Array, "n_steps s"],
) -> Float[Array, "n n_bits"]:
    """Lower `objective` from a `start` whose rows have length 1, and return codes of ±1.

    A relaxed code is `tanh(gain · y)`, where `y` stays on a sphere and the gain rises, so that the
    codes end close to their signs. The steps are Adam's, with one scale for each row.
    """
    radius, n_steps = start.shape[1] ** 0.5, len(negatives)

    def step(carry: tuple, inputs: tuple) -> tuple[tuple, None]:
        (position, velocity, scale), (done, repelling) = carry, inputs
        gain = _FIRST_GAIN + (_LAST_GAIN - _FIRST_GAIN) * done / max(n_steps, 1)
        relaxed = jnp.tanh(gain * position)
        slope = jax.grad(objective)(relaxed, start, graph, weight, repelling)
        gradient = slope * (1 - relaxed**2) * (len(start) / (1 + weight))
        velocity += (1 - _MOMENTUM) * (gradient - velocity)
        scale += (1 - _SCALE_MEMORY) * (jnp.mean(gradient**2, axis=1, keepdims=True) - scale)
        move = velocity * lax.rsqrt(scale / (1 - _SCALE_MEMORY ** (done + 1)) + 1e-12)
        return (radius * unit_rows(position - _STEP_SIZE * move), velocity, scale), None

    carry = (radius * start, jnp.zeros_like(start), jnp.zeros_like(start[:, :1]))
    (position, _, _), _ = lax.scan(step, carry, (jnp.arange(n_steps, dtype=start.dtype), negatives))
    return signs(jnp.where(weight > 0, position, start))
