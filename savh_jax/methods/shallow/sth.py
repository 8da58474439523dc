"""Self-taught hashing.

The rows `U = unit(X)` are joined to their `k` most similar by their cosine, giving affinities `A`
and degrees `D`. The targets `B` are the `L` lowest non-trivial solutions of `(D − A) v = λ D v`,
each cut at its median. A linear SVM then learns each bit, on `ũ = (u, 1)`:

    minimise  ½ ‖w‖² + C Σᵢ max(0, 1 − Bᵢ ũᵢ·w)²

Departure: the SVMs are solved together, by accelerated ridge regressions, not one by one with
LIBLINEAR. The minimum is the same. The graph's settings were not checked against the authors' code.

Zhang, Wang, Cai and Lu, "Self-taught hashing for fast similarity search", SIGIR 2010.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from savh_jax.encoders.bits import signs
from savh_jax.encoders.linear import LinearEncoder, Ridge, factor_ridge
from savh_jax.graphs.laplacian import make_laplacian
from savh_jax.graphs.neighbors import union_graph
from savh_jax.linalg.basics import Scalar, safe_inverse, unit_rows
from savh_jax.methods.method import Method
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import Params, count, weight
from savh_jax.methods.shallow.encoders import DirectionEncoder
from savh_jax.methods.shallow.limits import check_graph
from savh_jax.methods.shallow.neighbors import normalized_product, present_neighbors
from savh_jax.methods.shallow.spectra import NOT_CONVERGED, lowest_eigenvectors, median_cut
from savh_jax.methods.shallow.views import center, uninformative
from savh_jax.methods.stages import stage
from savh_jax.records import record

__all__ = ["STH", "SthParams", "linear_svms"]

SVM_NOT_CONVERGED = "the SVMs stopped short of their minimum; lower cost"

_MAX_STEPS = 2000
_TOLERANCE = 1e-4  # of a training row's score, whose margin is 1


@record
class SthParams(Params):
    n_neighbors: int = count(25, "k: neighbours in the graph", maximum=1000)
    cost: float = weight(1.0, "C: weight of the SVMs' loss", positive=True, maximum=1e6)


def linear_svms(
    ridge: Ridge, targets: Float[Array, "n k"], cost: Scalar
) -> tuple[Float[Array, "d k"], Bool[Array, ""]]:
    """Return an SVM's weights for each column of ±1 `targets`, and whether they converged.

    The squared hinge loss is at most the squared distance to goals that are the targets, or the
    present scores where those are past the margin. Each step minimises that bound, which is a ridge
    regression, and Nesterov's momentum speeds the steps up.
    """
    penalty = 1 / (2 * jnp.asarray(cost))
    shrinkage = (ridge.values**2 / (ridge.values**2 + penalty))[:, None]

    def goals(scores: Array) -> Array:
        return targets * jnp.maximum(targets * scores, 1)

    def step(carry: tuple) -> tuple:
        n_steps, _, age, before, scores = carry
        ahead = scores + age / (age + 3) * (scores - before)
        after = ridge.left @ (shrinkage * (ridge.left.T @ goals(ahead)))
        overshot = jnp.sum((ahead - after) * (after - scores), axis=0, keepdims=True) > 0
        change = jnp.abs(after - ahead).max()
        return n_steps + 1, change, jnp.where(overshot, 0, age + 1), scores, after

    zeros = jnp.zeros_like(targets)
    _, change, _, _, scores = lax.while_loop(
        lambda carry: (carry[0] < _MAX_STEPS) & (carry[1] > _TOLERANCE),
        step,
        (jnp.array(0), jnp.array(jnp.inf, targets.dtype), zeros[:1], zeros, zeros),
    )
    return ridge.solve(goals(scores), penalty), change <= _TOLERANCE


class Lesson(NamedTuple):
    """What the SVMs learn from."""

    mean: Float[Array, " d"]
    ridge: Ridge
    targets: Float[Array, "n n_bits"]
    errors: dict[str, Bool[Array, ""]]
    converged: Bool[Array, ""]


@stage()
def lesson(params: SthParams, image: Array) -> Lesson:
    mean, rows = center(image)
    rows = unit_rows(rows)
    (distances, ids), joined = present_neighbors(rows, params.n_neighbors)
    laplacian = make_laplacian(union_graph(joined * jnp.maximum(1 - distances / 2, 0), ids))
    roots = jnp.sqrt(laplacian.degrees)
    vectors, converged = lowest_eigenvectors(
        functools.partial(normalized_product, laplacian),
        roots + jnp.all(roots == 0),
        jnp.zeros((len(rows), params.n_bits), rows.dtype),
        norm=2.0,
    )
    relaxed = vectors * safe_inverse(roots)[:, None]
    targets = signs(relaxed - median_cut(relaxed)[None, :])
    ridge = factor_ridge(jnp.pad(rows, ((0, 0), (0, 1)), constant_values=1))
    return Lesson(mean, ridge, targets, uninformative(rows), converged)


@stage(uses=["cost"])
def fitted(params: SthParams, lesson: Lesson) -> Fitted:
    weights, converged = linear_svms(lesson.ridge, lesson.targets, params.cost)
    return Fitted(
        {"image": DirectionEncoder(lesson.mean, LinearEncoder(weights[:-1], -weights[-1]))},
        errors=lesson.errors,
        warnings={NOT_CONVERGED: ~lesson.converged, SVM_NOT_CONVERGED: ~converged},
    )


STH = Method(
    name="sth",
    summary="self-taught hashing (Zhang et al., 2010)",
    params=SthParams,
    stages=lambda params: [lesson, fitted],
    check=lambda params, sizes: check_graph(params.n_bits, params.n_neighbors, sizes),
    search_space=(("cost", (0.01, 0.1, 1.0, 10.0, 100.0)),),
)
