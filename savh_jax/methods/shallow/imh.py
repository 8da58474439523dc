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

import jax.numpy as jnp
from jaxtyping import Array, Float

from savh_jax.graphs.laplacian import Laplacian, make_laplacian
from savh_jax.graphs.neighbors import Graph
from savh_jax.linalg import lapack
from savh_jax.methods.method import Method
from savh_jax.methods.model import Encoder, Fitted
from savh_jax.methods.params import Params, count, weight
from savh_jax.methods.shallow.limits import check_graph
from savh_jax.methods.shallow.neighbors import present_neighbors
from savh_jax.methods.shallow.spectra import lowest_eigenvectors, median_threshold
from savh_jax.methods.shallow.views import View, Views, views
from savh_jax.methods.stages import stage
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


@stage()
def graphs(params: ImhParams, views: Views) -> list[Laplacian]:
    def one(view: View) -> Laplacian:
        (_, ids), joined = present_neighbors(view.rows, params.n_neighbors)
        return make_laplacian(Graph(joined.astype(view.rows.dtype) / 2, ids))

    return [one(view) for view in views]


@stage(uses=["beta", "lam", "coupling"])
def fitted(params: ImhParams, views: Views, graphs: list[Laplacian]) -> Fitted:
    identity = jnp.eye(len(views.image.rows), dtype=views.image.rows.dtype)

    def cost(view: View, laplacian: Laplacian) -> Float[Array, "n n"]:
        left, squares = view.ridge.left, view.ridge.values[None, :] ** 2
        explained = (left * squares / (squares + params.beta)) @ left.T
        return identity - explained + params.lam * laplacian.to_dense()

    def encoder(view: View, codes: Array) -> Encoder:
        return median_threshold(view.ridge.solve(codes, params.beta), view.mean, view.rows)

    image_cost, text_cost = map(cost, views, graphs)
    follow = lapack.cholesky(identity + text_cost / params.coupling)
    image_norm, text_norm = (1 + params.lam * graph.norm_bound for graph in graphs)
    codes, _ = lowest_eigenvectors(
        image_cost + lapack.cho_solve(follow, text_cost),
        jnp.diag(identity),
        identity[:, : params.n_bits],
        norm=image_norm + jnp.minimum(text_norm, params.coupling),
    )
    text_codes = lapack.cho_solve(follow, codes)
    encoders = {"image": encoder(views.image, codes), "text": encoder(views.text, text_codes)}
    return Fitted(encoders, errors=views.errors)


IMH = Method(
    name="imh",
    summary="inter-media hashing (Song et al., 2013)",
    params=ImhParams,
    stages=lambda params: [views, graphs, fitted],
    check=lambda params, sizes: check_graph(params.n_bits, params.n_neighbors, sizes, MAX_ROWS),
    text="required",
    encodes_text=True,
    search_space=(("beta", (0.01, 0.1, 1.0, 10.0, 100.0)),),
)
