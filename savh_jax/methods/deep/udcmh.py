"""Unsupervised deep cross-modal hashing (Wu et al., 2018), reconstructed from its abstract.

Binary codes `B` and the networks take turns. With `Y` a network's hidden layer, `H` its output and
`W` a graph that is positive between near rows and negative between far ones, `B` minimises

    Σ over modalities  ‖Y − B U‖² + ρ ‖U‖² − β tr(Bᵀ W B) + μ ‖H − B‖²

one bit at a time, and then each network is trained to give `B`.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from savh_jax.encoders.bits import signs
from savh_jax.encoders.linear import factor_ridge
from savh_jax.graphs.laplacian import make_laplacian
from savh_jax.graphs.neighbors import Graph, nearest_neighbors
from savh_jax.linalg.basics import gaussian, unit_rows, with_fallback
from savh_jax.methods.deep.params import DeepParams, deep_method
from savh_jax.methods.deep.towers import Towers, amplified, relaxed_codes, train_on_pairs
from savh_jax.methods.limits import check_all_pairs, check_enough_rows
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import count, weight
from savh_jax.records import record
from savh_jax.training.losses import mse
from savh_jax.training.pairs import Pairs, hold_out
from savh_jax.training.trainer import Context

__all__ = ["UDCMH", "UdcmhParams"]

_SWEEPS = 3


@record
class UdcmhParams(DeepParams):
    n_neighbors: int = count(10, "k: nearest, and farthest, rows in the graph", maximum=1000)
    beta: float = weight(0.1, "β: weight of the graph")
    mu: float = weight(0.1, "μ: pull of the networks' outputs on the codes")
    rho: float = weight(1.0, "ρ: ridge penalty of the factorisation", positive=True)
    round_epochs: int = count(5, "epochs between updates of the codes")


def learn(params: UdcmhParams, image: Array, text: Array) -> Fitted:
    pairs, held_out = hold_out(image, text, params.n_validation)
    graph = make_laplacian(_signed_graph(pairs, params.n_neighbors))

    def new_codes(towers: Towers, context: Context) -> Array:
        layers = [towers[name].hidden(x) for name, x in amplified(params, pairs)._asdict().items()]
        hidden = jnp.hstack([unit_rows(y - y.mean(0, keepdims=True)) for y in layers])
        hidden *= params.n_bits**0.5
        mixing = gaussian(context.key, (hidden.shape[1], params.n_bits), hidden.dtype)
        codes = jnp.where(context.epoch == 0, signs(hidden @ mixing), context.memory)

        basis = factor_ridge(codes).solve(hidden, params.rho)
        overlap = basis @ basis.T * (1 - jnp.eye(params.n_bits, dtype=basis.dtype))
        outputs = relaxed_codes(params, towers, pairs)
        fixed = basis @ hidden.T + params.mu * (outputs.image + outputs.text).T

        def sweep(_: Array, bits: Float[Array, "n_bits n"]) -> Array:
            pull = fixed + params.beta * (graph.degrees[:, None] * bits.T - graph @ bits.T).T
            return lax.fori_loop(
                0, len(bits), lambda j, b: b.at[j].set(signs(pull[j] - overlap[j] @ b)), bits
            )

        return lax.fori_loop(0, _SWEEPS, sweep, codes.T).T

    def refresh(towers: Towers, context: Context) -> Array:
        within_round = context.epoch % params.round_epochs != 0
        return with_fallback(within_round, context.memory, lambda: new_codes(towers, context))

    def loss(towers: Towers, rows: Array, context: Context) -> Array:
        image, text = relaxed_codes(params, towers, pairs.take(rows))
        return mse(image, context.memory[rows]) + mse(text, context.memory[rows])

    empty = jnp.zeros((pairs.n_rows, params.n_bits), image.dtype)
    return train_on_pairs(params, pairs, held_out, loss, memory=lambda key: empty, refresh=refresh)


def _signed_graph(pairs: Pairs, k: int) -> Graph:
    """`W` of both modalities: 1/k to a row's k nearest and −1/k to its k farthest, symmetrised."""
    directions = list(map(unit_rows, pairs))
    near = jnp.hstack([nearest_neighbors(x, k).ids for x in directions])
    far = jnp.hstack([nearest_neighbors(-x, k, among=x).ids for x in directions])
    weights = jnp.full(near.shape, 1 / (2 * k), pairs.image.dtype)
    return Graph(jnp.hstack([weights, -weights]), jnp.hstack([near, far]))


def _check(params: UdcmhParams, n_rows: int) -> None:
    check_enough_rows("n_neighbors", params.n_neighbors, params.n_neighbors + 1, n_rows)
    check_all_pairs(n_rows)


UDCMH = deep_method(
    name="udcmh",
    summary="unsupervised deep cross-modal hashing with binary latent factors (Wu et al., 2018)",
    params=UdcmhParams,
    learn=learn,
    check=_check,
    reconstructed=True,
)
