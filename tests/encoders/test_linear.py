import jax
import numpy as np
import pytest

from savh_jax.encoders.linear import factor_ridge, mean_threshold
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
