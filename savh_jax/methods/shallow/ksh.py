"""Supervised hashing with kernels.

`K` is a centred Gaussian kernel between the rows and random anchors, and `S` is +1 for rows that
share a label and −1 otherwise:

    minimise  ‖H Hᵀ − L S‖²,   H = sign(K A)

Bits are found one at a time, on the residual `R = L S − Σ h hᵀ`. Each starts from the top
generalised eigenvector of `(Kᵀ R K, KᵀK)`, and is refined by Nesterov's method on `φᵀ R φ`, where
`φ = tanh(K a / 2)` stands in for its signs. As in the authors' code, at most 2,000 rows are used.
Late bits are sensitive to rounding.

Departure: the authors' 300 anchors become half the rows on a smaller training set.

Liu, Wang, Ji, Jiang and Chang, "Supervised hashing with kernels", CVPR 2012.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from savh_jax.encoders.bits import signs
from savh_jax.encoders.kernel import KernelEncoder, gaussian_kernel
from savh_jax.encoders.linear import factor_ridge
from savh_jax.linalg.basics import safe_inverse, squared_distances
from savh_jax.linalg.eigen import top_eigenpairs
from savh_jax.linalg.rows import sample_rows
from savh_jax.methods.method import Method
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import Params, count, weight
from savh_jax.methods.shallow.views import center, uninformative, unlabelled
from savh_jax.methods.stages import stage
from savh_jax.records import record

__all__ = ["KSH", "KshParams", "refine"]

_MAX_ROWS = 2000
_MAX_TRIES = 550  # the authors' 500 steps, and 50 halvings of the step
_LEAST_CHANGE_PER_ROW = 0.01
_WEAKEST_AXIS = 1e-4

Product = Callable[[Float[Array, " n"]], Float[Array, " n"]]


@record
class KshParams(Params):
    n_anchors: int = count(300, "m: the most anchors", maximum=_MAX_ROWS)
    bandwidth: float = weight(1.0, "σ, in root mean square distances", minimum=1e-3, maximum=100)


class _Descent(NamedTuple):
    n_tries: Array
    change: Array
    value: Array
    point: Array
    ahead: Array
    time: Array
    curvature: Array


def refine(kernel: Float[Array, "n m"], residual: Product, start: Float[Array, " m"]) -> Array:
    """Lower `−φᵀ R φ` by Nesterov's method, halving the step whenever one falls short."""

    def value_and_slope(point: Array) -> tuple[Array, Array]:
        soft = jnp.tanh(kernel @ point / 2)
        pull = residual(soft)
        return -soft @ pull, -(pull * (1 - soft**2)) @ kernel

    def attempt(state: _Descent) -> _Descent:
        before, slope = value_and_slope(state.ahead)
        point = state.ahead - slope / state.curvature
        value, _ = value_and_slope(point)
        time = (1 + jnp.sqrt(1 + 4 * state.time**2)) / 2
        ahead = point + (state.time - 1) / time * (point - state.point)
        change = jnp.abs(value - state.value)
        taken = _Descent(state.n_tries + 1, change, value, point, ahead, time, state.curvature)
        refused = state._replace(n_tries=state.n_tries + 1, curvature=2 * state.curvature)
        enough = value <= before - slope @ slope / (2 * state.curvature)
        return jax.tree.map(lambda a, b: jnp.where(enough, a, b), taken, refused)

    one, tolerance = jnp.ones((), start.dtype), _LEAST_CHANGE_PER_ROW * len(kernel)
    return lax.while_loop(
        lambda state: (state.n_tries < _MAX_TRIES) & (state.change > tolerance),
        attempt,
        _Descent(jnp.array(0), jnp.inf * one, value_and_slope(start)[0], start, start, one, one),
    ).point


def _learn_bits(kernel: Float[Array, "n m"], labels: Array, n_bits: int) -> tuple[Array, Array]:
    """Return `A`, and by how much each bit agrees with its residual: `hᵀ R h`."""
    n, ridge = len(kernel), factor_ridge(kernel)
    # Along a weaker axis, the rounding of the kernel's entries would show in the bits.
    usable = ridge.values > _WEAKEST_AXIS * ridge.values[0]
    basis, inverses = ridge.left * usable[None, :], usable * safe_inverse(ridge.values)
    shares_label = (labels @ labels.T > 0).astype(kernel.dtype)
    one_label_each = jnp.all(labels.sum(axis=1) <= 1)

    def one_bit(carry: tuple[Array, Array], bit: Array) -> tuple[tuple[Array, Array], tuple]:
        codes, projected = carry

        def residual(x: Array) -> Array:
            same = lax.cond(one_label_each, lambda: labels @ (x @ labels), lambda: shares_label @ x)
            return n_bits * (2 * same - x.sum()) - (codes @ x) @ codes

        # An axis past the kernel's rank must lose even to a negative eigenvalue.
        barred = jnp.diag(jnp.where(usable, 0, 2 * jnp.linalg.norm(projected) + 1))
        _, top = top_eigenpairs(projected - barred, 1)
        start = n**0.5 * ridge.right @ (inverses * top[:, 0])
        rivals = jnp.stack([start, refine(kernel, residual, start)])
        bits = signs(rivals @ kernel.T)
        gains = jnp.sum(bits * jax.vmap(residual)(bits), axis=1)
        best = jnp.argmax(gains)
        along = bits[best] @ basis
        carry = codes.at[bit].set(bits[best]), projected - jnp.outer(along, along)
        return carry, (rivals[best], gains[best])

    start = jnp.zeros((n_bits, n), kernel.dtype), n_bits * basis.T @ (2 * shares_label - 1) @ basis
    _, (weights, gains) = lax.scan(one_bit, start, jnp.arange(n_bits))
    return weights.T, gains


@stage(uses=["seed", "bandwidth"])
def fitted(params: KshParams, image: Array, labels: Array) -> Fitted:
    chosen = sample_rows(len(image), _MAX_ROWS)
    (mean, rows), labels = center(image[chosen]), labels[chosen]
    n_anchors = min(params.n_anchors, len(rows) // 2)
    anchors = jax.random.choice(params.key(), rows, (n_anchors,), replace=False)
    gamma = safe_inverse(2 * params.bandwidth**2 * squared_distances(rows, anchors).mean())
    kernel_mean, kernel = center(gaussian_kernel(rows, anchors, gamma))
    weights, gains = _learn_bits(kernel, labels, params.n_bits)
    # Each bit changes the objective by n² − 2 hᵀRh. It is given as a share of its start, L² n².
    history = 1 + jnp.cumsum(1 - 2 * gains / len(rows) ** 2) / params.n_bits**2
    encoder = KernelEncoder(anchors, gamma, weights, kernel_mean @ weights, mean)
    errors = uninformative(rows) | unlabelled(labels)
    return Fitted({"image": encoder}, {"history": history}, errors)


KSH = Method(
    name="ksh",
    summary="supervised hashing with kernels (Liu et al., 2012)",
    params=KshParams,
    stages=lambda params: [fitted],
    supervised=True,
    search_space=(("bandwidth", (0.25, 0.5, 1.0, 2.0, 4.0)),),
)
