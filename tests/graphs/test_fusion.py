import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse.csgraph
from numpy.testing import assert_allclose, assert_array_equal

from savh_jax.compilation import jit
from savh_jax.graphs.adaptive import adaptive_weights, paired_candidates, project_rows_on_simplex
from savh_jax.graphs.components import connected_components
from savh_jax.graphs.fusion import fuse_graphs
from savh_jax.graphs.neighbors import Graph
from tests.oracles import fusion as oracle

N, K, C = 90, 8, 3
CLASSES = np.arange(N) % C

candidates = jit(paired_candidates, static_argnums=2)
fuse = jax.jit(fuse_graphs, static_argnums=1, static_argnames="exact")
weigh = jax.jit(adaptive_weights, static_argnames="sort")


def planted(noise):
    generator = np.random.default_rng(0)
    return [
        (generator.normal(size=(C, d))[CLASSES] + noise * generator.normal(size=(N, d))).astype("f")
        for d in (20, 12)
    ]


def dense(weights, ids):
    matrix = np.zeros((len(ids), len(ids)))
    np.add.at(matrix, (np.arange(len(ids))[:, None], ids), weights)
    return matrix


def test_first_weights_by_hand():
    weights = weigh(np.float32([[1, 9, 49], [0, 0, 0], [500, 500.0001, 500.0002]]))
    assert_allclose(weights, [[6 / 11, 5 / 11, 0], [0.5, 0.5, 0], [0.5, 0.5, 0]], rtol=1e-6)


def test_a_pull_on_the_last_candidate_breaks_the_sum_unless_sorted():
    distances, pull = np.float32([[1, 4, 5]]), np.float32([[0, 0, 2]])  # costs 1, 4, 3
    assert_allclose(weigh(distances, pull), [[2, 0, 0]])
    assert_allclose(weigh(distances, pull, sort=True), [[0.75, 0, 0.25]])


def test_simplex_projection_by_hand():
    values = np.float32([[0.7, 0.5, -0.2], [-1e6, 9, -1e6]])
    support = np.array([[1, 1, 1], [1, 0, 1]], bool)
    projected = jax.jit(project_rows_on_simplex)(values, support)
    assert_allclose(projected, [[0.6, 0.4, 0], [0.5, 0, 0.5]], atol=1e-6)


@pytest.mark.parametrize("share", [0.0, 0.3, 0.6, 1.0])
def test_components_agree_with_scipy(share):
    generator = np.random.default_rng(1)
    order = generator.permutation(200)
    ids = np.c_[np.roll(order, 1)[np.argsort(order)], generator.integers(0, 200, 200)]
    weights = (generator.random(ids.shape) < [share, share * (1 - share)]).astype("f")
    _, expected = scipy.sparse.csgraph.connected_components(dense(weights, ids), directed=False)
    assert_array_equal(jax.jit(connected_components)(Graph(weights, ids)), expected)


@pytest.mark.parametrize("exact", [False, True])
def test_every_step_agrees_with_the_dense_oracle(exact):
    image, text = planted(1.8)
    z, weights, lam, n_iterations = oracle.fuse(np.float64(image), np.float64(text), K, C, exact)
    fusion = jax.device_get(fuse(candidates(image, text, K), C, exact=exact))
    assert (fusion.lam, fusion.n_iterations, fusion.n_components) == (lam, n_iterations, C)
    assert n_iterations > 2
    assert_allclose(fusion.modality_weights, weights, rtol=1e-3)
    ours = dense(fusion.weights, fusion.ids)
    assert_allclose(ours, z, atol=1e-3)
    assert_allclose(ours.sum(axis=1), 1, atol=1e-5)
    assert not ours.diagonal().any()
    assert exact or (ours > 0).sum(axis=1).max() <= 2 * K


def test_planted_clusters_are_recovered_from_a_connected_start():
    found = candidates(*planted(1.1), K)
    start = sum(dense(np.ones((N, K)), np.asarray(one.ids)[:, :K]) for one in found)
    assert scipy.sparse.csgraph.connected_components(start, directed=False)[0] == 1
    assert_array_equal(fuse(found, C, exact=False).clusters, CLASSES)


def test_rows_without_text_use_their_pictures_and_attract_no_others():
    image, text = planted(1.1)
    text[:20] = 0
    by_image, by_text = jax.device_get(candidates(image, text, K))
    assert_array_equal(by_text.ids[:20], by_image.ids[:20])
    assert by_text.ids[20:].min() >= 20
    jax.tree.map(assert_array_equal, candidates(image, 0 * text, K), (by_image, by_image))


def test_identical_rows_still_give_rows_on_the_simplex():
    image, text = (np.ones_like(x) * x[:1] for x in planted(1.0))
    fusion = fuse(candidates(image, text, K), C, exact=False)
    assert_allclose(fusion.weights.sum(axis=1), 1, atol=1e-5)


def test_wiki_reaches_ten_components(data_dir):
    with np.load(data_dir / "wiki.npz") as wiki:
        image, text = (jnp.asarray(wiki[name][500:], float) for name in ("image", "text"))
    fusion = fuse(candidates(image, text, 20), 10)
    assert fusion.n_components == 10
    assert fusion.n_iterations < 12
