import jax
import numpy as np
import pytest
from sklearn.preprocessing import normalize

from savh_jax.encoders.scaling import fit_scaler


def scaled(x, *, words):
    return jax.jit(lambda x: fit_scaler(x, "auto", words=words)(x))(x)


def centred(x):
    return normalize(normalize(x) - normalize(x).mean(axis=0))


@pytest.mark.parametrize("n_rows", [30, 8195], ids=["one block", "two blocks"])
def test_words_are_weighted_by_rarity_and_an_empty_row_stays_empty(n_rows):
    x = np.random.default_rng(0).poisson([0.1, 0.3, 0.5, 1.0], (n_rows, 4)).astype(np.float32)
    present = x.any(axis=1)
    expected = np.zeros_like(x)
    weights = np.log((1 + present.sum()) / (1 + (x > 0).sum(axis=0)) + 0.5)
    expected[present] = centred(x[present] * weights)
    np.testing.assert_allclose(scaled(x, words=True), expected, atol=1e-5)


def test_only_pictures_with_no_negative_entry_get_a_square_root():
    x = np.random.default_rng(0).random((30, 4), np.float32)
    np.testing.assert_allclose(scaled(x, words=False), centred(np.sqrt(x)), atol=1e-5)
    np.testing.assert_allclose(scaled(x - 0.1, words=False), centred(x - 0.1), atol=1e-5)
