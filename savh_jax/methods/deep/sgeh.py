"""Semantic graph evolutionary hashing (Zhao, Yu, Liao, Zhang and Zhang, 2022), reconstructed.

The modalities' graphs are fused into a sparse one, `Z` (see `graphs.fusion`). A batch is the ends
of some of its edges, and the cosines of their codes are fitted to the dense hybrid graph

    S = μ (γ A + (1 − γ) C),        C = β (2 cos_image − 1) + (1 − β) (2 cos_text − 1)

where `A` comes from `Z`. The main paper was not available: this follows its supplement and the
authors' code of 2021.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from savh_jax.graphs.adaptive import paired_candidates
from savh_jax.graphs.coherence import neighbor_shares
from savh_jax.graphs.fusion import Fusion, fuse_graphs
from savh_jax.methods.deep.definition import deep_method
from savh_jax.methods.deep.pairs import Pairs
from savh_jax.methods.deep.params import (
    SimilarityParams,
    check_dense,
    check_neighbors,
    share,
)
from savh_jax.methods.deep.similarity import (
    centered,
    code_cosines,
    joint_directions,
    reconstruction_loss,
    relax,
    signed_similarities,
    with_coherence,
)
from savh_jax.methods.deep.towers import Towers, forward, make_towers, tower_recipe
from savh_jax.methods.method import Sizes
from savh_jax.methods.params import choice, count, flag, weight
from savh_jax.methods.stages import Stage, stage
from savh_jax.records import record
from savh_jax.training.batches import Edges, list_edges, random_edges
from savh_jax.training.trainer import Context, Recipe

__all__ = ["SGEH", "Guide", "SgehParams", "ends", "recipe", "sampled_adjacency", "target"]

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


class Guide(NamedTuple):
    """`Z` as neighbour lists and as edges, and `P` for the coherence variant."""

    fusion: Fusion
    edges: Edges
    shares: Float[Array, "m m"] | None


@stage()
def fusion(params: SgehParams, pairs: Pairs) -> Fusion:
    candidates = paired_candidates(*pairs, params.n_neighbors)
    return fuse_graphs(candidates, params.n_clusters, exact=params.exact_fusion)


@stage()
def guide(params: SgehParams, fusion: Fusion) -> Guide:
    return Guide(fusion, list_edges(fusion.weights, fusion.ids), None)


@stage("guide", uses=["beta", "neighborhood"])
def coherent_guide(params: SgehParams, fusion: Fusion, pairs: Pairs) -> Guide:
    shares = neighbor_shares(joint_directions(pairs, params.beta), _p(params, pairs.n_rows))
    return guide.function(params, fusion)._replace(shares=shares)


def _p(params: SgehParams, n_rows: int) -> Array:
    return jnp.maximum(jnp.round(params.neighborhood * n_rows), 1)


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


def target(params: SgehParams, pairs: Pairs, guide: Guide, edges: Edges) -> Float[Array, "n n"]:
    """`S`, between the `ends` of `edges`."""
    rows, mask = ends(edges)
    image, text = signed_similarities(pairs.take(rows))
    dense = params.beta * image + (1 - params.beta) * text
    if guide.shares is not None:
        dense = with_coherence(dense, guide.shares[rows], params.eta, 2 * _p(params, pairs.n_rows))
    if params.adjacency == "sampled":
        sparse = sampled_adjacency(edges, rows)
    else:
        sparse = _repaired_adjacency(guide.fusion, rows)
    wanted = params.mu * (params.gamma * sparse + (1 - params.gamma) * dense)
    return centered(wanted, mask) if params.center_target else wanted


def recipe(params: SgehParams, pairs: Pairs, guide: Guide) -> Recipe:
    def network(key: PRNGKeyArray) -> Towers:
        if params.networks == "shallow":
            return make_towers(params, pairs, key, n_image_layers=0, start="glorot")
        return make_towers(params, pairs, key, text_deviation=0.3)

    def batches(key: PRNGKeyArray) -> Edges:
        n_edges = params.edges_per_row * pairs.n_rows
        return random_edges(key, guide.edges, n_edges, params.batch_size // 2)

    def loss(towers: Towers, edges: Edges, context: Context) -> Array:
        rows, mask = ends(edges)
        dropout = context.key if params.networks == "dropout" else None
        codes = relax(forward(params, towers, pairs.take(rows), dropout), context.epoch)
        wanted = target(params, pairs, guide, edges)
        return reconstruction_loss(code_cosines(codes), wanted, params.kappa, mask)

    return tower_recipe(params, pairs, loss, network=network, batches=batches)


def _stages(params: SgehParams) -> list[Stage]:
    return [fusion, coherent_guide if params.coherence else guide]


def _review(params: SgehParams, guide: Guide) -> tuple[dict, dict]:
    fusion = guide.fusion
    info = {
        "n_components": fusion.n_components,
        "n_edges": jnp.sum(fusion.weights > 0),
        "graph_iterations": fusion.n_iterations,
        "graph_lam": fusion.lam,
        "modality_weights": fusion.modality_weights,
    }
    return info, {WRONG_COMPONENTS: fusion.n_components != params.n_clusters}


def _check(params: SgehParams, sizes: Sizes) -> None:
    check_neighbors(params, sizes, n_spare=1)
    n_rows = sizes.n_rows - params.n_validation
    if 2 * params.n_clusters > n_rows:
        raise ValueError(
            f"n_clusters is {params.n_clusters:,}, but a component has at least 2 rows, and there "
            f"are {n_rows:,} to train on"
        )
    if params.coherence:
        check_dense(params, sizes)


SGEH = deep_method(
    name="sgeh",
    summary="semantic graph evolutionary hashing (Zhao et al., 2022)",
    params=SgehParams,
    recipe=recipe,
    guide=_stages,
    review=_review,
    check=_check,
    reconstructed=True,
)
