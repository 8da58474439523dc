"""Semantic-assisted visual hashing as published: Zhu et al., IEEE TKDE 29(2), 2017."""

from collections.abc import Mapping
from types import MappingProxyType

from jaxtyping import Array, Float

from savh_jax.encoders.linear import factor_ridge, mean_threshold
from savh_jax.encoders.rotation import itq_rotation, random_rotation
from savh_jax.graphs.hypergraph import HypergraphLaplacian, topic_hypergraph
from savh_jax.graphs.kmeans import kmeans
from savh_jax.graphs.laplacian import Laplacian, make_laplacian
from savh_jax.graphs.neighbors import heat_kernel_graph
from savh_jax.linalg.basics import dot
from savh_jax.methods.model import Fitted
from savh_jax.methods.savh.params import SavhParams
from savh_jax.methods.savh.problem import Problem, join_features
from savh_jax.methods.savh.solving import solve_savh

__all__ = ["learn", "rotate", "topic_laplacian", "visual_laplacian"]

_TOPIC_STREAM, _ROTATION_STREAM = 0, 1
_ITQ_ITERATIONS = 20


def learn(
    params: SavhParams,
    image: Float[Array, "n d"],
    text: Float[Array, "n e"] | None,
    side: Mapping[str, Array] = MappingProxyType({}),
) -> Fitted:
    """Algorithm 2, with samples as rows. Line 1, the features, comes before it."""
    # Line 2: the Laplacian L_G of the pictures' nearest neighbours (Eqs. 1 and 2).
    visual = visual_laplacian(params, image, text)

    # Line 3: the Laplacian L_THG of the hypergraph whose edges are topics (Eqs. 3 to 7).
    topics = None if text is None else topic_laplacian(params, text)

    # Line 4: relaxed codes Y that explain Z = [X, √η T] (Eq. 8) and are smooth on both graphs
    # (Eq. 10), by the augmented Lagrangian method of Algorithm 1.
    features = join_features(image, text, params.eta)
    for other in side.values():
        features = join_features(features, other, params.eta)
    problem = Problem(features, visual, topics, params.lam, params.alpha)
    codes, info, warnings = solve_savh(params, problem)
    codes = rotate(params, codes)  # Eq. 10 leaves the rotation free

    # Line 5: a ridge regression from X to Y (Eqs. 28 and 29), cut at its mean (Eq. 30).
    weights = factor_ridge(image).solve(codes, params.xi)
    hash_function = mean_threshold(weights, image.mean(axis=0))
    return Fitted({"image": hash_function}, info, warnings=warnings)


def visual_laplacian(params: SavhParams, image: Array, text: Array | None) -> Laplacian:
    """`L_G`, or with `graph="fused"` that of SGEH's graph of pictures and text together."""
    if params.graph == "visual":
        return make_laplacian(heat_kernel_graph(image, params.n_neighbors), params.laplacian)
    from savh_jax.graphs.adaptive import paired_candidates  # these import Optax, which is slow
    from savh_jax.graphs.fusion import fuse_graphs

    fusion = fuse_graphs(paired_candidates(image, text, params.n_neighbors), params.n_clusters)
    return make_laplacian(fusion.graph, params.laplacian)


def topic_laplacian(params: SavhParams, text: Array) -> HypergraphLaplacian:
    """`L_THG`, with a topic for each bit, found by k-means."""
    return topic_hypergraph(text, kmeans(text, params.n_bits, params.key(_TOPIC_STREAM)))


def rotate(params: SavhParams, codes: Float[Array, "n n_bits"]) -> Float[Array, "n n_bits"]:
    """Rotate relaxed codes as `params.rotation` says. The ALM commutes with this."""
    if params.rotation == "none":
        return codes
    rotation = random_rotation(codes, params.key(_ROTATION_STREAM))
    if params.rotation == "itq":
        centred = codes - codes.mean(axis=0, keepdims=True)
        rotation, _ = itq_rotation(centred, rotation, _ITQ_ITERATIONS)
    return dot(codes, rotation)
