import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.linear_model import Ridge

from savh_jax.linalg.leave_one_out import leave_one_out
from savh_jax.methods.savh_plus.hashing import noise_to_signal
from savh_jax.methods.savh_plus.weighing import (
    Weighed,
    fuse,
    reduce_pictures,
    views_of,
    weigh,
)

N = 600
RNG = np.random.default_rng(0)
LABELS = RNG.integers(20, size=N)
IMAGE = RNG.standard_normal((20, 40))[LABELS] + RNG.standard_normal((N, 40))
TEXT = np.eye(20)[LABELS] + 0.05 * RNG.standard_normal((N, 20))
NOISE = TEXT[RNG.permutation(N)]
FIRST_HALF = np.arange(N)[:, None] < N // 2


@jax.jit
def weighed(image, text):
    return weigh(reduce_pictures(image), text)


def share_with_own_class(features):
    """The share of the first half's rows that lie nearest to their class in the second half."""
    first, second = np.split(np.asarray(features), 2)
    centres = np.eye(20)[LABELS[N // 2 :]].T @ second
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    return np.mean((first @ centres.T).argmax(axis=1) == LABELS[: N // 2])


@pytest.mark.parametrize("width", [3, 30], ids=["tall", "wide"])
def test_leave_one_out_equals_refitting_without_the_row(width):
    x, present = IMAGE[:12, :width], np.arange(12) % 4 > 0
    y = np.where(present[:, None], TEXT[:12] - TEXT[:12][present].mean(axis=0), 0)
    others = [present & (np.arange(12) != row) for row in range(12)]
    expected = [Ridge(2.0).fit(x[rows], y[rows]).predict(x)[i] for i, rows in enumerate(others)]
    found = jax.jit(lambda x, y, has: leave_one_out(x, y + 5, has, 2.0)(x, y, has))
    np.testing.assert_allclose(found(x, y, present[:, None]), expected, atol=1e-3)


def test_text_that_fits_has_full_worth():
    assert weighed(IMAGE, TEXT).worth == 1


@pytest.mark.parametrize(
    "text",
    [NOISE, 0 * TEXT, 0 * TEXT + 0.3, TEXT * (np.arange(N)[:, None] < 1)],
    ids=["shuffled", "empty", "constant", "one row"],
)
def test_useless_text_has_no_worth(text):
    features, visible, worth = weighed(IMAGE, text)
    assert worth == 0
    assert np.isfinite(features).all()
    assert np.isfinite(visible).all()


@pytest.mark.parametrize("spoiled", [0 * TEXT, NOISE], ids=["missing", "mismatched"])
def test_a_spoiled_row_gets_the_text_that_its_picture_predicts(spoiled):
    features, _, worth = weighed(IMAGE, np.where(FIRST_HALF, spoiled, TEXT))
    assert worth > 0.8
    assert share_with_own_class(features) > 0.7  # chance is 0.05


def test_modalities_share_eta_by_their_worth():
    one = jnp.ones((1, 1))
    others = [Weighed(one, one, jnp.array(worth)) for worth in (1.0, 0.5, 0.0)]
    np.testing.assert_allclose(np.hstack(fuse(one, others, 3.0)) ** 2, [[1, 2, 1, 0]], rtol=1e-6)
    np.testing.assert_allclose(np.hstack(fuse(one, others[1:2], 3.0)) ** 2, [[1, 1.5]], rtol=1e-6)


@pytest.mark.parametrize(
    ("kinds", "worth", "weight"), [(1, 1, 2), (4, 1, 8), (4, 0.5, 2.5), (4, 0, 0)]
)
def test_text_names_the_subjects_by_its_worth_and_its_independent_directions(kinds, worth, weight):
    text = np.pad(np.vstack([np.eye(kinds), -np.eye(kinds)]), ((0, 0), (0, 3)))
    pictures, view = views_of(text, [Weighed(text, text, worth)], 2.0)
    assert (pictures.weight, view.weight) == pytest.approx((1, weight))


@pytest.mark.parametrize("ratio", [0.25, 4.0])
def test_the_ratio_of_noise_to_signal_is_the_one_that_was_planted(ratio):
    rng = np.random.default_rng(1)
    pictures = rng.standard_normal((3000, 4))
    targets = pictures + ratio**0.5 * rng.standard_normal((3000, 4))
    assert jax.jit(noise_to_signal)(pictures / 2, targets) == pytest.approx(ratio, rel=0.1)
