"""Inter-media hashing, for fully paired data.

Each view `Z` of `X` and `T` has codes `F`, a linear map `W` and the Laplacian `𝓛` of its 0/1
neighbour graph:

    minimise  Σ [‖Z W − F‖² + β ‖W‖² + λ tr(Fᵀ 𝓛 F)] + u ‖F₁ − F₂‖²   subject to  F₁ᵀF₁ = I

Eliminating `W` leaves `Q = I − Z (ZᵀZ + β I)⁻¹ Zᵀ + λ 𝓛` for each view, and eliminating `F₂` leaves
`F₁` as the lowest eigenvectors of the dense `n × n` matrix `Q₁ + u (Q₂ + u I)⁻¹ Q₂`.

Departures: the authors' code skips the first eigenvector, which for small λ need not be the
constant; here the constant itself is left out. It also cuts at the median of the batch being
encoded; here the cut is the training median, so that a row's code is its own.

Song, Yang, Yang, Huang and Shen, "Inter-media hashing for large-scale retrieval from heterogeneous
data sources", SIGMOD 2013.
"""

from functools import partial

import jax.numpy as jnp
from jaxtyping import Array, Float

from savh_jax.encoders.linear import Ridge, factor_ridge
from savh_jax.encoders.thresholds import median_threshold
from savh_jax.graphs.laplacian import make_laplacian
from savh_jax.graphs.neighbors import Graph
from savh_jax.graphs.normalized import present_neighbors
from savh_jax.linalg import lapack
from savh_jax.linalg.centering import center
from savh_jax.linalg.spectra import lowest_eigenvectors
from savh_jax.methods.limits import check_graph, uninformative
from savh_jax.methods.method import Method
from savh_jax.methods.model import Encoder, Fitted
from savh_jax.methods.params import Params, count, weight
from savh_jax.records import record

__all__ = ["IMH", "MAX_ROWS", "ImhParams"]

MAX_ROWS = 12_000
"""A fit holds about eight `n × n` arrays: 5 GB at this size."""


@record
class ImhParams(Params):
    n_neighbors: int = count(10, "k: neighbours in each graph", maximum=1000)
    beta: float = weight(1.0, "β: ridge penalty of the linear maps", positive=True)
    lam: float = weight(1.0, "λ: weight of the graphs", maximum=1e6)
    coupling: float = weight(1e4, "u: weight of the views' agreement", positive=True, maximum=1e12)


def learn(params: ImhParams, image: Array, text: Array) -> Fitted:
    (x_mean, x), (t_mean, t) = center(image), center(text, words=True)
    x_ridge, t_ridge, identity = factor_ridge(x), factor_ridge(t), jnp.eye(len(x), dtype=x.dtype)

    def cost(rows: Array, ridge: Ridge) -> tuple[Float[Array, "n n"], Array]:
        """`Q`, and a bound on its norm."""
        (_, ids), joined = present_neighbors(rows, params.n_neighbors)
        laplacian = make_laplacian(Graph(joined.astype(rows.dtype) / 2, ids))
        squares = ridge.values[None, :] ** 2
        explained = (ridge.left * squares / (squares + params.beta)) @ ridge.left.T
        bound = 1 + params.lam * laplacian.norm_bound
        return identity - explained + params.lam * laplacian.to_dense(), bound

    (x_cost, x_norm), (t_cost, t_norm) = cost(x, x_ridge), cost(t, t_ridge)
    follow = lapack.cholesky(identity + t_cost / params.coupling)
    x_codes, _ = lowest_eigenvectors(
        x_cost + lapack.cho_solve(follow, t_cost),
        jnp.ones_like(x[:, 0]),
        jnp.zeros((len(x), params.n_bits), x.dtype),
        norm=x_norm + jnp.minimum(t_norm, params.coupling),
    )
    t_codes = lapack.cho_solve(follow, x_codes)
    encoders: dict[str, Encoder] = {
        "image": median_threshold(x_ridge.solve(x_codes, params.beta), x_mean, x),
        "text": median_threshold(t_ridge.solve(t_codes, params.beta), t_mean, t),
    }
    return Fitted(encoders, errors=uninformative(x, t))


IMH = Method(
    name="imh",
    summary="inter-media hashing (Song et al., 2013)",
    params=ImhParams,
    learn=learn,
    check=partial(check_graph, limit=MAX_ROWS),
    text="required",
    encodes_text=True,
    search_space=(("beta", (0.01, 0.1, 1.0, 10.0, 100.0)),),
)
