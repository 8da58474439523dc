"""Binary reconstructive embedding, supervised.

Each bit is the sign of a weighted sum of linear kernels with a few random support rows of
`unit(X)`. With `H` the training bits and `D` 0 for rows that share a label and 1 otherwise,

    minimise  ½ Σ ((1 − Hᵢ·Hⱼ / L) / 2 − Dᵢⱼ)²   over pairs of each row and 5% of the others

A pass takes one random weight of each bit to its exact optimum. As that weight grows, the rows'
bits flip one by one, so a sort and a running sum score every interval between flips. Passes stop
when one gains 1 or less. As in the authors' code, at most 1,000 rows are used.

Departures: a bit's weights are kept at unit length, which changes no sign and cannot overflow, and
a move is dropped if rounding would make it a loss. The label targets were not checked against the
authors' code.

Kulis and Darrell, "Learning to hash with binary reconstructive embeddings", NIPS 2009.
"""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from savh_jax.encoders.bits import signs
from savh_jax.encoders.linear import mean_threshold
from savh_jax.linalg.basics import gaussian, unit_rows
from savh_jax.linalg.centering import center
from savh_jax.linalg.rows import sample_rows
from savh_jax.methods.limits import uninformative
from savh_jax.methods.method import Method
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import Params, count
from savh_jax.records import record

__all__ = ["BRE", "BreParams", "best_move"]

_MAX_ROWS = 1000
_ROWS_PER_PARTNER = 20
_LEAST_GAIN = 1.0
_PAST_THE_END = 1e-3


@record
class BreParams(Params):
    n_support: int = count(20, "support rows of each bit", maximum=_MAX_ROWS, static=False)
    n_iterations: int = count(100, "most passes over the bits", minimum=0)


def learn(params: BreParams, image: Array, text: None, *, labels: Array) -> Fitted:
    mean, rows = center(image)
    chosen = sample_rows(len(rows), _MAX_ROWS)
    rows, labels = unit_rows(rows[chosen]), labels[chosen]
    kernel, n, n_bits = rows @ rows.T, len(rows), params.n_bits
    n_support = jnp.minimum(params.n_support, n).astype(int)

    lots = jax.random.uniform(params.key(0), (n + n_bits, n), jnp.float32)
    _, partners = lax.top_k(lots[:n] - jnp.eye(n, dtype=lots.dtype), max(1, n // _ROWS_PER_PARTNER))
    supports = jnp.argsort(lots[n:], axis=1)
    weights = gaussian(params.key(1), (n_bits, n), rows.dtype)
    weights = unit_rows(weights * (jnp.argsort(supports, axis=1) < n_support))

    def misfits(weights: Array) -> Float[Array, "n p"]:
        bits = signs(weights @ kernel)
        errors = (1 - bits.T @ bits / n_bits) / 2 - (labels @ labels.T == 0)
        return jnp.take_along_axis(errors, partners, axis=1)

    def products(projection: Array) -> Float[Array, "n p"]:
        bits = signs(projection)
        return bits[:, None] * bits[partners] / (2 * n_bits)

    def one_bit(misfit: Array, bit: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        weights, projection, support = bit
        without = misfit + products(projection)
        gains = jnp.round(2 * n_bits * without)  # whole numbers, whose sums have no order
        move = best_move(projection, kernel[support], partners, gains)
        after = without - products(projection + move * kernel[support])
        better = jnp.sum(after**2 - misfit**2) <= 0
        weights = unit_rows(weights.at[support].add(jnp.where(better, move, 0)))
        return jnp.where(better, after, misfit), weights

    def one_pass(state: tuple) -> tuple:
        n_passes, _, before, weights = state
        key = jax.random.fold_in(params.key(2), n_passes)
        picks = jax.random.randint(key, (n_bits,), 0, n_support, jnp.int32)
        bits = weights, weights @ kernel, supports[jnp.arange(n_bits), picks]
        _, weights = lax.scan(one_bit, before, bits)
        misfit = misfits(weights)
        return n_passes + 1, jnp.sum(before**2 - misfit**2) / 2 > _LEAST_GAIN, misfit, weights

    start = misfits(weights)
    n_passes, _, end, weights = lax.while_loop(
        lambda state: (state[0] < params.n_iterations) & state[1],
        one_pass,
        (0, True, start, weights),
    )
    info = {"start_objective": jnp.sum(start**2) / 2, "objective": jnp.sum(end**2) / 2}
    encoder = mean_threshold((weights @ rows).T, mean)
    errors = uninformative(rows, labels=labels)
    return Fitted({"image": encoder}, info | {"n_passes": n_passes}, errors)


def best_move(
    projection: Float[Array, " n"],
    slope: Float[Array, " n"],
    partners: Int[Array, "n p"],
    gains: Float[Array, "n p"],
) -> Float[Array, ""]:
    """The `t` that maximises the pairs' `Σ gains hᵢ hⱼ`, for `h = sign(projection + t slope)`."""
    moves = slope != 0
    flips = jnp.where(moves, -projection / jnp.where(moves, slope, 1), jnp.inf)
    first = signs(jnp.where(moves, -slope, projection))
    # A pair's product is reversed from its earlier flip to its later one.
    mine, theirs = flips[:, None], flips[partners]
    order = (theirs > mine).astype(gains.dtype) - (theirs < mine)
    changes = order * gains * first[:, None] * first[partners]
    by_row = (-changes.sum(axis=1)).at[partners].add(changes)
    flips, by_row = lax.sort((flips, by_row), num_keys=1)

    lower = jnp.pad(flips, (1, 0), constant_values=-jnp.inf)
    upper = jnp.pad(flips, (0, 1), constant_values=jnp.inf)
    best = jnp.argmax(jnp.where(upper > lower, jnp.pad(by_row.cumsum(), (1, 0)), -jnp.inf))
    lower, upper = lower[best], upper[best]
    below = upper - _PAST_THE_END * (1 + jnp.abs(upper))
    above = lower + _PAST_THE_END * (1 + jnp.abs(lower))
    move = jnp.select([jnp.isinf(lower), jnp.isinf(upper)], [below, above], (lower + upper) / 2)
    return jnp.where(jnp.isfinite(move), move, 0)


BRE = Method(
    name="bre",
    summary="binary reconstructive embedding (Kulis and Darrell, 2009)",
    params=BreParams,
    learn=learn,
    text="unused",
    supervised=True,
    search_space=(("n_support", (10, 20, 50, 100, 200)),),
)
