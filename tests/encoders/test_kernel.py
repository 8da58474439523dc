import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import rbf_kernel

from savh_jax.encoders.kernel import KernelEncoder, factor_kernel_ridge
from savh_jax.encoders.voting import VotingEncoder
from savh_jax.linalg.rows import sample_rows

N_ANCHORS = 50


@jax.jit
def predict(x, targets, queries, penalty):
    return factor_kernel_ridge(x, N_ANCHORS, 3.0, penalty).solve(x, targets)(queries)


def problem(n_rows):
    rng = np.random.default_rng(0)
    x, queries = rng.standard_normal((n_rows, 8)), rng.standard_normal((20, 8))
    return x, np.sign(x[:, :3] + x[:, 3:6] ** 2 - 1), queries


@pytest.mark.parametrize("n_rows", [N_ANCHORS, 2501], ids=["every row an anchor", "several blocks"])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-3, 1)])
def test_it_solves_the_stated_regression_at_any_scale_and_offset(n_rows, scale, offset):
    x, targets, queries = problem(n_rows)
    anchors = x[sample_rows(n_rows, N_ANCHORS)]
    gamma = 3 / pdist(anchors, "sqeuclidean").mean()
    rows, among, asked = (rbf_kernel(part, anchors, gamma) for part in (x, anchors, queries))
    expected = asked @ np.linalg.solve(rows.T @ rows + 0.1 * among, rows.T @ targets)
    found = predict(scale * x + offset, targets, scale * queries + offset, 0.1)
    np.testing.assert_allclose(found, expected, atol=3e-3)


@pytest.mark.parametrize("n_rows", [N_ANCHORS, 2501])
def test_duplicates_with_no_ridge_are_still_fitted(n_rows):
    x, targets, _ = problem(n_rows)
    repeat = np.arange(n_rows) % 5
    found = predict(x[repeat], targets[repeat], x[repeat[:20]], 0.0)
    np.testing.assert_allclose(found, targets[repeat[:20]], atol=0.01)


def test_a_vote_overrules_a_doubtful_bit_and_not_a_sure_one():
    # At the one anchor, the predictor gives its weights: two bits, then the first voter's position.
    weights = jnp.array([[-0.28, -0.96, 5.0, 0.0]])
    predictor = KernelEncoder(jnp.zeros((1, 3)), jnp.array(1.0), weights, jnp.zeros(4))
    encoder = VotingEncoder(predictor, jnp.eye(2), jnp.array([[1.0, 1.0], [-1.0, -1.0]]))
    expected = [[1 - 0.28 * 2**0.5, 1 - 0.96 * 2**0.5]]
    np.testing.assert_allclose(encoder(jnp.zeros((1, 3))), expected, atol=1e-5)
