import jax
import numpy as np
import pytest

from savh_jax.encoders.linear import factor_ridge, mean_threshold, wide_ridge
from savh_jax.encoders.rotation import random_rotation
from tests.oracles import savh as oracle


@pytest.mark.parametrize("xi", [1e-4, 1.0, 1e4])
@pytest.mark.parametrize("shape", [(80, 20), (30, 60)])
def test_the_hash_function_is_the_papers_on_raw_counts_of_any_rank(shape, xi):
    rng = np.random.default_rng(0)
    x, unseen = rng.poisson(100, (2, *shape)).astype(np.float32)
    x[:, 3], x[1] = x[:, 2], x[0]
    y = rng.standard_normal((len(x), 4)).astype(np.float32)
    weights, threshold = oracle.hash_function(x.T.astype(float), y.T.astype(float), xi)
    encoder = mean_threshold(factor_ridge(x).solve(y, xi), x.mean(axis=0))
    np.testing.assert_allclose(encoder(unseen), unseen @ weights - threshold, atol=2e-3)


def test_rotated_codes_do_not_depend_on_the_basis_that_they_came_in():
    rng = np.random.default_rng(0)
    codes, turn = (np.linalg.qr(rng.standard_normal((n, 6)))[0].astype(np.float32) for n in (40, 6))
    first, second = (y @ random_rotation(y, jax.random.key(1)) for y in (codes, codes @ turn))
    np.testing.assert_allclose(first, second, atol=1e-4)
    assert np.abs(first - codes @ random_rotation(codes, jax.random.key(2))).max() > 0.1


def test_a_wide_ridge_on_words_is_the_exact_one():
    rng = np.random.default_rng(0)
    words = (rng.random((5000, 30)) < np.geomspace(0.3, 0.001, 30)).astype(np.float32)
    targets = rng.standard_normal((5000, 4)).astype(np.float32)
    ridge = 2 * np.sum(words**2) / len(words) * np.eye(30)
    expected = np.linalg.solve(words.T @ words + ridge, words.T @ targets)
    np.testing.assert_allclose(jax.jit(wide_ridge)(words, targets, 2.0), expected, atol=1e-4)
