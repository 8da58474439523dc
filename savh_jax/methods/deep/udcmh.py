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
from savh_jax.graphs.laplacian import Laplacian, make_laplacian
from savh_jax.graphs.neighbors import Graph, nearest_neighbors
from savh_jax.linalg import lapack
from savh_jax.linalg.basics import dot, gaussian, unit_rows, unless
from savh_jax.methods.deep.definition import deep_method
from savh_jax.methods.deep.pairs import Pairs
from savh_jax.methods.deep.params import DeepParams, check_neighbors
from savh_jax.methods.deep.similarity import mse, relax
from savh_jax.methods.deep.towers import Towers, amplified, forward, tower_recipe
from savh_jax.methods.params import count, weight
from savh_jax.methods.stages import stage
from savh_jax.records import record
from savh_jax.training.trainer import Context, Recipe

__all__ = ["UDCMH", "UdcmhParams", "recipe", "signed_graph", "update_codes"]

_SWEEPS = 3


@record
class UdcmhParams(DeepParams):
    n_neighbors: int = count(10, "k: nearest, and farthest, rows in the graph", maximum=1000)
    beta: float = weight(0.1, "β: weight of the graph")
    mu: float = weight(0.1, "μ: pull of the networks' outputs on the codes")
    rho: float = weight(1.0, "ρ: ridge penalty of the factorisation", positive=True)
    round_epochs: int = count(5, "epochs between updates of the codes")


def signed_graph(pairs: Pairs, k: int) -> Graph:
    """`W` of both modalities: 1/k to a row's k nearest and −1/k to its k farthest, symmetrised."""
    directions = list(map(unit_rows, pairs))
    near = jnp.concatenate([nearest_neighbors(x, k).ids for x in directions], axis=1)
    far = jnp.concatenate([nearest_neighbors(-x, k, among=x).ids for x in directions], axis=1)
    weights = jnp.full(near.shape, 1 / (2 * k), pairs.image.dtype)
    return Graph(jnp.concatenate([weights, -weights], axis=1), jnp.concatenate([near, far], axis=1))


@stage()
def guide(params: UdcmhParams, pairs: Pairs) -> Laplacian:
    return make_laplacian(signed_graph(pairs, params.n_neighbors))


def update_codes(
    params: UdcmhParams,
    codes: Float[Array, "m k"],
    hidden: Float[Array, "m h"],
    outputs: Pairs,
    graph: Laplacian,
) -> Float[Array, "m k"]:
    """Solve for `U`, then sweep over the bits. `hidden` joins both networks' layers."""
    identity = jnp.eye(codes.shape[1], dtype=codes.dtype)
    basis = lapack.solve(dot(codes.T, codes) + params.rho * identity, dot(codes.T, hidden))
    overlap = dot(basis, basis.T) * (1 - identity)
    fixed = dot(basis, hidden.T) + params.mu * (outputs.image + outputs.text).T

    def sweep(_: Array, bits: Float[Array, "k m"]) -> Array:
        pull = fixed + params.beta * (graph.degrees[:, None] * bits.T - graph @ bits.T).T

        def set_bit(j: Array, bits: Array) -> Array:
            return bits.at[j].set(signs(pull[j] - dot(overlap[j], bits)))

        return lax.fori_loop(0, len(bits), set_bit, bits)

    return lax.fori_loop(0, _SWEEPS, sweep, codes.T).T


def recipe(params: UdcmhParams, pairs: Pairs, guide: Laplacian) -> Recipe:
    def new_codes(towers: Towers, context: Context) -> Array:
        inputs = amplified(params, pairs)._asdict()
        layers = [towers[name].hidden(x) for name, x in inputs.items()]
        hidden = jnp.concatenate([unit_rows(y - y.mean(0, keepdims=True)) for y in layers], axis=1)
        hidden *= params.n_bits**0.5
        mixing = gaussian(context.key, (hidden.shape[1], params.n_bits), hidden.dtype)
        codes = jnp.where(context.epoch == 0, signs(dot(hidden, mixing)), context.memory)
        return update_codes(params, codes, hidden, relax(forward(params, towers, pairs)), guide)

    def refresh(towers: Towers, context: Context) -> Array:
        within_round = context.epoch % params.round_epochs != 0
        return unless(within_round, context.memory, lambda: new_codes(towers, context))

    def loss(towers: Towers, rows: Array, context: Context) -> Array:
        image, text = relax(forward(params, towers, pairs.take(rows)))
        return mse(image, context.memory[rows]) + mse(text, context.memory[rows])

    empty = jnp.zeros((pairs.n_rows, params.n_bits), pairs.image.dtype)
    return tower_recipe(params, pairs, loss, memory=lambda key: empty, refresh=refresh)


UDCMH = deep_method(
    name="udcmh",
    summary="unsupervised deep cross-modal hashing with binary latent factors (Wu et al., 2018)",
    params=UdcmhParams,
    recipe=recipe,
    guide=lambda params: [guide],
    check=check_neighbors,
    reconstructed=True,
)
