"""Composite hashing with multiple information sources, with adjusted weights. A reconstruction.

`Z₁` and `Z₂` are the pictures and the text at unit length, centred again, and `𝓛` is the sum of the
normalised Laplacians of their heat-kernel neighbour graphs:

    minimise  C₁ tr(Fᵀ 𝓛 F) + C₂ ‖F − α Z₁W₁ − (1 − α) Z₂W₂‖² + ‖W₁‖² + ‖W₂‖²
    subject to  FᵀF = I,  Fᵀ1 = 0

For a fixed α this is an eigenproblem in `F`, and for fixed `F` and `W` a quadratic in α; the two
take turns. A picture's projection is its own term `z₁W₁`, cut at the training median.

No implementation was available to check against, so the objective is from memory of the paper and
the defaults are ours. α stays within [0.05, 0.95], so that the picture's term cannot vanish.

Zhang, Wang and Si, "Composite hashing with multiple information sources", SIGIR 2011.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from savh_jax.encoders.linear import factor_ridge
from savh_jax.graphs.laplacian import Laplacian, make_laplacian
from savh_jax.graphs.neighbors import union_graph
from savh_jax.linalg import lapack
from savh_jax.linalg.basics import safe_inverse, unit_rows, unless
from savh_jax.methods.method import Method
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import Params, count, weight
from savh_jax.methods.shallow.encoders import DirectionEncoder
from savh_jax.methods.shallow.limits import check_graph
from savh_jax.methods.shallow.neighbors import normalized_product, present_neighbors
from savh_jax.methods.shallow.spectra import NOT_CONVERGED, lowest_eigenvectors, median_threshold
from savh_jax.methods.shallow.views import View, center, uninformative
from savh_jax.methods.stages import stage
from savh_jax.records import record

__all__ = ["CHMIS", "ChmisParams"]

_LEAST_SHARE = 0.05


@record
class ChmisParams(Params):
    n_neighbors: int = count(7, "k: neighbours in each graph", maximum=1000)
    smoothness: float = weight(1.0, "C₁: weight of the graphs", maximum=1e6)
    fidelity: float = weight(1.0, "C₂: weight of the linear fit", minimum=1e-6, maximum=1e3)
    n_iterations: int = count(10, "turns between the codes and the views' weights")


class Source(NamedTuple):
    """One modality: its mean before the rows got unit length, those rows, and their graph."""

    mean: Float[Array, " d"]
    view: View
    laplacian: Laplacian


def _source(features: Array, n_neighbors: int, *, words: bool) -> Source:
    mean, rows = center(features, words=words)
    second_mean, rows = center(unit_rows(rows), words=words)
    (distances, ids), joined = present_neighbors(rows, n_neighbors)
    edges = union_graph(joined.astype(rows.dtype), ids).weights
    gamma = edges.sum() * safe_inverse(jnp.sum(edges * distances))
    laplacian = make_laplacian(union_graph(joined * jnp.exp(-gamma * distances), ids))
    return Source(mean, View(second_mean, rows, factor_ridge(rows)), laplacian)


@stage()
def sources(params: ChmisParams, image: Array, text: Array) -> tuple[Source, Source]:
    k = params.n_neighbors
    return _source(image, k, words=False), _source(text, k, words=True)


class _State(NamedTuple):
    share: Float[Array, ""]
    codes: Float[Array, "n n_bits"]
    image_weights: Float[Array, "r n_bits"]
    converged: Bool[Array, ""]
    objective: Float[Array, ""]
    settled: Bool[Array, ""]


@stage(uses=["smoothness", "fidelity"])
def fitted(params: ChmisParams, sources: tuple[Source, Source]) -> Fitted:
    image, text = sources
    # Along its singular vectors, a view is no wider than it has rows.
    both = jnp.hstack([s.view.ridge.left * s.view.ridge.values[None, :] for s in sources])
    gram, split = both.T @ both, len(image.view.ridge.values)

    def rough(block: Array) -> Array:
        by_image, by_text = (normalized_product(source.laplacian, block) for source in sources)
        return params.smoothness * (by_image + by_text)

    def turn(state: _State) -> _State:
        shares = jnp.where(jnp.arange(len(gram)) < split, state.share, 1 - state.share)[:, None]
        # The design changes at each turn, and its rows have unit length, so Cholesky is enough.
        penalty = jnp.eye(len(gram), dtype=gram.dtype) / params.fidelity
        factor = lapack.cholesky(shares * gram * shares.T + penalty)
        white = lapack.solve_triangular(factor, shares * both.T, lower=True)
        codes, converged = lowest_eigenvectors(
            lambda block: rough(block) + params.fidelity * (block - white.T @ (white @ block)),
            jnp.ones_like(both[:, 0]),
            state.codes,
            norm=4 * params.smoothness + params.fidelity,
        )
        weights = lapack.solve_triangular(factor, white @ codes, lower=True, trans="T")

        by_text = both[:, split:] @ weights[split:]
        gap, rest = both[:, :split] @ weights[:split] - by_text, codes - by_text
        best = jnp.sum(rest * gap) * safe_inverse(jnp.sum(gap**2))
        share = jnp.clip(best, _LEAST_SHARE, 1 - _LEAST_SHARE)
        misfit = params.fidelity * jnp.sum((rest - share * gap) ** 2)
        objective = jnp.sum(codes * rough(codes)) + misfit + jnp.sum(weights**2)
        return _State(share, codes, weights[:split], converged, objective, share == state.share)

    def step(state: _State, _: None) -> tuple[_State, Array]:
        state = unless(state.settled, state, lambda: turn(state))  # the same α gives the same codes
        return state, state.objective

    codes = jnp.zeros((len(both), params.n_bits), both.dtype)
    weights = jnp.zeros((split, params.n_bits), both.dtype)
    half, unknown = jnp.array([0.5, jnp.inf], both.dtype)
    start = _State(half, codes, weights, jnp.array(True), unknown, jnp.array(False))
    end, history = lax.scan(step, start, length=params.n_iterations)
    mean, rows, ridge = image.view
    linear = median_threshold(ridge.right @ end.image_weights, mean, rows)
    return Fitted(
        {"image": DirectionEncoder(image.mean, linear)},
        {"image_share": end.share, "history": history},
        uninformative(rows, text.view.rows),
        {NOT_CONVERGED: ~end.converged},
    )


CHMIS = Method(
    name="chmis",
    summary="composite hashing with multiple information sources (Zhang et al., 2011)",
    params=ChmisParams,
    stages=lambda params: [sources, fitted],
    check=lambda params, sizes: check_graph(params.n_bits, params.n_neighbors, sizes),
    text="required",
    reconstructed=True,
    search_space=(("fidelity", (0.01, 0.1, 1.0, 10.0, 100.0)),),
)
