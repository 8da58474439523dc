import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.experimental import sparse
from scipy.spatial.distance import cdist

from savh_jax.graphs.hypergraph import topic_hypergraph
from savh_jax.graphs.kmeans import kmeans
from savh_jax.graphs.laplacian import make_laplacian
from savh_jax.graphs.neighbors import heat_kernel_graph, nearest_neighbors
from tests.oracles import savh as oracle

seeds = st.integers(0, 2**16)
neighbors = jax.jit(nearest_neighbors, static_argnums=1)
hypergraph = jax.jit(lambda text: topic_hypergraph(text, kmeans(text, 6, jax.random.key(0))))
laplacian_of = jax.jit(
    lambda x, how: make_laplacian(heat_kernel_graph(x, 4), how), static_argnums=1
)


def points(seed, n=50):
    return np.random.default_rng(seed).standard_normal((n, 6)).astype(np.float32)


@given(seeds, st.sampled_from([600, 1100]), st.sampled_from([0.0, 1e3]))
def test_neighbors_equal_brute_force_over_several_blocks_and_far_from_the_origin(seed, n, offset):
    x = points(seed, n) + np.float32(offset)
    exact = cdist(x, x, "sqeuclidean") + np.diag(np.full(n, np.inf))
    distances, ids = neighbors(x, 4)
    np.testing.assert_allclose(distances, np.sort(exact)[:, :4], rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(np.take_along_axis(exact, np.asarray(ids), 1), distances, rtol=1e-4)


@given(seeds)
def test_ties_go_to_the_lower_row_among_many_candidates(seed):
    half = np.random.default_rng(seed).integers(-1, 2, (550, 6)).astype(np.float32)
    x = np.concatenate([half, -half])  # centred, so that every product is exact
    exact = cdist(x, x, "sqeuclidean") + np.diag(np.full(1100, np.inf))
    np.testing.assert_array_equal(neighbors(x, 4).ids, exact.argsort(kind="stable")[:, :4])


def test_a_duplicate_is_a_neighbor_and_the_row_itself_is_not():
    distances, ids = neighbors(np.array([[0.0], [0], [0], [5]], np.float32), 2)
    np.testing.assert_array_equal(ids, [[1, 2], [0, 2], [0, 1], [0, 1]])
    np.testing.assert_array_equal(distances, [[0, 0], [0, 0], [0, 0], [25, 25]])


@pytest.mark.parametrize("storage", ["dense", "sparse"])
@given(seed=seeds)
def test_the_laplacian_is_the_papers_and_its_bound_holds(storage, seed):
    x = points(seed)
    expected = oracle.visual_laplacian(x.T.astype(float), 4)
    laplacian = laplacian_of(x, storage)
    np.testing.assert_allclose(laplacian.to_dense(), expected, atol=1e-5)
    np.testing.assert_allclose(laplacian @ x, expected @ x, atol=1e-4)
    np.testing.assert_allclose(laplacian.degrees, np.diag(expected), atol=1e-5)
    assert 1 <= laplacian.norm_bound / np.linalg.norm(expected, 2) < 1.6


def test_storage_is_chosen_by_size():
    small, large = (
        jax.eval_shape(lambda x: laplacian_of(x, "auto"), points(0, n)) for n in (50, 600)
    )
    assert small.matrix.shape == (50, 50)
    assert isinstance(large.matrix, sparse.BCOO)


def test_a_sparse_product_is_right_under_vmap_of_the_columns_or_the_graph():
    batch = np.stack([points(seed) for seed in range(3)])
    expected = [oracle.visual_laplacian(x.T.astype(float), 4) for x in batch]
    first = laplacian_of(batch[0], "sparse")
    np.testing.assert_allclose(jax.vmap(first.__matmul__)(batch), expected[0] @ batch, atol=1e-4)
    each = jax.jit(jax.vmap(lambda x: laplacian_of(x, "sparse") @ batch[0]))(batch)
    np.testing.assert_allclose(each, expected @ batch[0], atol=1e-4)


def test_kmeans_finds_planted_centres():
    centres = 50 * points(0, 5)
    x = np.repeat(centres, 10, axis=0) + points(1)
    found = jax.jit(kmeans, static_argnums=1)(x, 5, jax.random.key(0))
    assert cdist(x.reshape(5, 10, 6).mean(axis=1), found).min(axis=1).max() < 1e-3


def test_rounding_does_not_decide_between_equally_near_centres():
    tags = np.eye(12, dtype=np.float32)[np.random.default_rng(0).integers(12, size=50)]
    cluster = jax.jit(lambda x: kmeans(x, 5, jax.random.key(0)))
    noise = 1e-7 * np.random.default_rng(1).standard_normal(tags.shape, np.float32)
    np.testing.assert_allclose(cluster(tags + noise), cluster(tags), atol=1e-5)


def test_the_hypergraph_is_the_papers():
    text = points(0)
    expected = oracle.topic_laplacian(text.T.astype(float), text[:7].T.astype(float))
    np.testing.assert_allclose(
        jax.jit(topic_hypergraph)(text, text[:7]).to_dense(), expected, atol=1e-5
    )


@pytest.mark.parametrize("n_distinct", [0, 1, 3])
def test_the_hypergraph_is_a_laplacian_when_texts_repeat_or_are_empty(n_distinct):
    text = np.zeros((50, 6), np.float32)
    text[:n_distinct] = 1e4 * points(0, n_distinct)
    values = np.linalg.eigvalsh(hypergraph(text).to_dense())
    np.testing.assert_allclose(values[[0, -1]], [0, 1], atol=1e-5)
