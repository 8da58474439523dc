import jax
import jax.numpy as jnp
import numpy as np
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

from savh_jax.methods.savh_plus import contrastive

N, K = 60, 6
RNG = np.random.default_rng(0)
GROUPS = np.arange(N) % 6
POINTS = normalize(np.eye(6)[GROUPS] + 0.15 * RNG.standard_normal((N, 6)))
START = normalize(RNG.standard_normal((N, 16)))
neighborhoods = jax.jit(contrastive.neighborhoods, static_argnums=1)
refine = jax.jit(contrastive.refine)


def dense_weights():
    cosines = POINTS @ POINTS.T - 9 * np.eye(N)
    listed = cosines >= np.sort(cosines, axis=1)[:, -K, None]
    closeness = listed * np.exp(8 * cosines)
    weights = closeness / np.sqrt(closeness.sum(axis=1))[None, :] * np.where(listed.T, 1, 0.05)
    return weights / weights.sum(axis=1, keepdims=True)


def test_neighbour_weights_match_the_dense_formula():
    found = neighborhoods(POINTS, K).average(jnp.eye(N))
    np.testing.assert_allclose(found, dense_weights(), atol=1e-5)


def test_the_objective_is_the_documented_one():
    codes = np.sign(RNG.standard_normal((N, 16))) / 4
    products = codes @ codes.T
    crowding = np.log((np.exp(5 * products) * (1 - np.eye(N))).mean(axis=1)) / 5
    costs = 3 * (crowding - (dense_weights() * products).sum(axis=1)) - (codes * START).sum(axis=1)
    graph = neighborhoods(POINTS, K)
    found = jax.jit(contrastive.objective)(4 * codes, START, graph, 3.0, jnp.arange(N))
    np.testing.assert_allclose(found, costs.mean(), atol=1e-5)


def test_the_graph_alone_gathers_and_separates_groups_and_weight_0_keeps_the_start():
    graph, negatives = (
        neighborhoods(POINTS, K),
        contrastive.draw_negatives(jax.random.key(0), N, 80),
    )
    np.testing.assert_array_equal(refine(START, graph, 0.0, negatives), np.sign(START))
    codes = refine(START, graph, 100.0, negatives)
    apart, same = cdist(codes, codes, "hamming"), GROUPS[:, None] == GROUPS[None, :]
    assert apart[same].mean() < 0.25  # half the distance of the random start
    assert apart[~same].mean() > 0.5
