"""Semantic graph evolutionary hashing (Zhao, Yu, Liao, Zhang and Zhang, 2022), reconstructed.

The modalities' graphs are fused into a sparse one, `Z` (see `graphs.fusion`). A batch is the ends
of some of its edges, and the cosines of their codes are fitted to the dense hybrid graph

    S = μ (γ A + (1 − γ) C),        C = β (2 cos_image − 1) + (1 − β) (2 cos_text − 1)

where `A` comes from `Z`. The main paper was not available: this follows its supplement and the
authors' code of 2021.
"""

from dataclasses import replace
from functools import partial

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from savh_jax.graphs.adaptive import paired_candidates
from savh_jax.graphs.coherence import neighbor_shares
from savh_jax.graphs.fusion import Fusion, fuse_graphs
from savh_jax.methods.deep.params import MAX_DENSE_ROWS, SimilarityParams, deep_method, share
from savh_jax.methods.deep.towers import Towers, make_towers, relaxed_codes, train_on_pairs
from savh_jax.methods.limits import MAX_GRAPH_ROWS, check_all_pairs, check_enough_rows
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import choice, count, flag, weight
from savh_jax.records import record
from savh_jax.training.batches import Edges, list_edges, random_edges
from savh_jax.training.losses import (
    code_cosines,
    joint_directions,
    joint_similarities,
    reconstruction_loss,
    with_coherence,
)
from savh_jax.training.pairs import hold_out
from savh_jax.training.trainer import Context

__all__ = ["SGEH", "SgehParams", "ends", "sampled_adjacency"]

WRONG_COMPONENTS = (
    "the fused graph did not reach n_clusters components (see info['n_components']), so training "
    "used its last state; change n_clusters or n_neighbors"
)


@record
class SgehParams(SimilarityParams):
    n_neighbors: int = count(20, "k: neighbours in each modality's graph", maximum=1000)
    n_clusters: int = count(10, "c: components of the fused graph", maximum=1000)
    exact_fusion: bool = flag(False, "make each update of the graphs an exact minimiser")
    edges_per_row: int = count(1, "edges in an epoch, for each training row", maximum=2000)
    beta: float = share(0.3, "β: the pictures' share of the feature similarities")
    gamma: float = share(0.4, "γ: the sparse graph's share of the target")
    mu: float = weight(1.5, "μ: scale of the target")
    kappa: float = weight(0.3, "κ: weight of the losses within each modality")
    networks: str = choice("dropout", ("shallow", "dropout"), "the authors' of 2021, or of 2022")
    adjacency: str = choice("sampled", ("sampled", "repaired"), "the batch's edges, or all of them")
    coherence: bool = flag(False, "mix neighbour coherence into the feature similarities")
    eta: float = share(0.3, "η: share of the neighbour coherence")
    neighborhood: float = weight(
        0.5, "p of the coherence, as a share of the training rows", positive=True, maximum=1.0
    )


def learn(params: SgehParams, image: Array, text: Array) -> Fitted:
    pairs, held_out = hold_out(image, text, params.n_validation)
    candidates = paired_candidates(*pairs, params.n_neighbors)
    fusion = fuse_graphs(candidates, params.n_clusters, exact=params.exact_fusion)
    all_edges = list_edges(fusion.weights, fusion.ids)
    if params.coherence:
        p = jnp.maximum(jnp.round(params.neighborhood * pairs.n_rows), 1)
        shares = neighbor_shares(joint_directions(pairs, params.beta), p)

    def batches(key: PRNGKeyArray) -> Edges:
        n_edges = params.edges_per_row * pairs.n_rows
        return random_edges(key, all_edges, n_edges, params.batch_size // 2)

    def loss(towers: Towers, edges: Edges, context: Context) -> Array:
        rows, mask = ends(edges)
        dense = joint_similarities(pairs.take(rows), params.beta)
        if params.coherence:
            dense = with_coherence(dense, shares[rows], params.eta, 2 * p)
        sampled = params.adjacency == "sampled"
        sparse = sampled_adjacency(edges, rows) if sampled else _repaired_adjacency(fusion, rows)
        hybrid = params.mu * (params.gamma * sparse + (1 - params.gamma) * dense)
        target = params.centered(hybrid, mask)
        dropout = context.key if params.networks == "dropout" else None
        codes = relaxed_codes(params, towers, pairs.take(rows), context.epoch, dropout)
        return reconstruction_loss(code_cosines(codes), target, params.kappa, mask)

    network = partial(make_towers, text_deviation=0.3)
    if params.networks == "shallow":
        network = partial(make_towers, n_image_layers=0, start="glorot")
    fitted = train_on_pairs(params, pairs, held_out, loss, network=network, batches=batches)
    info = {
        "n_components": fusion.n_components,
        "n_edges": jnp.sum(fusion.weights > 0),
        "graph_iterations": fusion.n_iterations,
        "graph_lam": fusion.lam,
        "modality_weights": fusion.modality_weights,
    }
    warnings = {WRONG_COMPONENTS: fusion.n_components != params.n_clusters}
    return replace(fitted, info=info | fitted.info, warnings=warnings)


def ends(edges: Edges) -> tuple[Int[Array, " n"], Bool[Array, "n n"]]:
    """The edges' ends in order, and a mask that leaves out each repeat of one."""
    rows = jnp.sort(jnp.concatenate([edges.sources, edges.targets]))
    first = jnp.diff(rows, prepend=-1) > 0
    return rows, first[:, None] & first[None, :]


def sampled_adjacency(edges: Edges, rows: Int[Array, " n"]) -> Float[Array, "n n"]:
    """The authors' `A`: 1 on the diagonal, `1 − 2z` along each of these edges, and −1 elsewhere."""
    at = tuple(jnp.searchsorted(rows, end, method="compare_all") for end in edges[:2])
    return (2 * jnp.eye(len(rows), dtype=edges.weights.dtype) - 1).at[at].set(1 - 2 * edges.weights)


def _repaired_adjacency(fusion: Fusion, rows: Int[Array, " n"]) -> Float[Array, "n n"]:
    """1 on the diagonal and wherever `Z` has an edge either way, and −1 elsewhere."""
    neighbors = jnp.where(fusion.weights[rows] > 0, fusion.ids[rows], rows[:, None])
    joined = jnp.any(neighbors[:, :, None] == rows[None, None, :], axis=1)
    joined |= joined.T | jnp.eye(len(rows), dtype=bool)
    return 2 * joined.astype(fusion.weights.dtype) - 1


def _check(params: SgehParams, n_rows: int) -> None:
    check_enough_rows("n_neighbors", params.n_neighbors, params.n_neighbors + 2, n_rows)
    check_all_pairs(n_rows, MAX_DENSE_ROWS if params.coherence else MAX_GRAPH_ROWS)
    if 2 * params.n_clusters > n_rows:
        raise ValueError(
            f"n_clusters is {params.n_clusters:,}, but a component has at least 2 rows, and there "
            f"are {n_rows:,} to train on"
        )


SGEH = deep_method(
    name="sgeh",
    summary="semantic graph evolutionary hashing (Zhao et al., 2022)",
    params=SgehParams,
    learn=learn,
    check=_check,
    reconstructed=True,
)
