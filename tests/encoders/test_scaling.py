import functools

import jax
import numpy as np
import pytest
from sklearn.preprocessing import normalize

from savh_jax.encoders.outsized import is_ordinary, outsized_columns
from savh_jax.encoders.scaling import fit_scaler


@functools.partial(jax.jit, static_argnames="words")
def scaled(x, *, words):
    return fit_scaler(x, "auto", words=words)(x)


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


def ordinary(kind, n=300, d=40):
    rng = np.random.default_rng(0)
    rates = rng.gamma(0.5, size=(6, d))[rng.integers(6, size=n)]
    x = {
        "signed": np.log(rates + 0.1) + rng.standard_normal((n, d)),
        "counts": rng.poisson(5 * rates),
        "tags": rng.random((n, d)) < rates / 3,
    }[kind]
    return x.astype(np.float32)


def beside(x, *columns):
    return np.column_stack([*columns, x])


NOISE = np.random.default_rng(1).standard_normal((3, 300))
SPOILED = {
    "a column times 1e6": lambda x: beside(x[:, 1:], 1e6 * x[:, 0]),
    "a column times 300": lambda x: beside(x[:, 1:], 300 * x[:, 0]),
    "three sizes of noise": lambda x: beside(x, *(NOISE * [[1e3], [1e9], [1e30]])),
    "huge in a few rows": lambda x: beside(x, 1e6 * (NOISE[0] > 1)),
    "a rising id": lambda x: beside(x, 10 * np.arange(300)),
    "a timestamp and an id": lambda x: beside(x, 1.7e9 + 1e5 * NOISE[0], 1e5 + 1e4 * NOISE[1]),
    "a constant": lambda x: beside(x, np.full(300, 1e12)),
    "all shifted": lambda x: x + 1e6,
    "all tiny, but for one": lambda x: beside(1e-30 * x, NOISE[0]),
    "all huge": lambda x: 1e35 * x,
}


@pytest.mark.parametrize("kind", ["signed", "counts", "tags"])
@pytest.mark.parametrize("spoil", SPOILED.values(), ids=SPOILED)
def test_outsized_columns_leave_the_rows_as_alike_as_they_were(spoil, kind):
    x = ordinary(kind)
    clean, found = (
        scaled(y.astype(np.float32), words=kind == "tags") for y in (x, spoil(x.astype(float)))
    )
    assert np.corrcoef((clean @ clean.T).ravel(), (found @ found.T).ravel())[0, 1] > 0.95


def test_a_missing_row_stays_missing_beside_an_offset():
    x = ordinary("signed") + 1e5
    x[::3] = 0
    found = scaled(x, words=True)
    assert not found[::3].any()
    assert np.abs(found.mean(axis=0)).max() < 0.02


def is_left_alone(x):
    offset, gains = jax.jit(outsized_columns)(x.astype(np.float32), histograms=False)
    return not offset.any() and (gains == 1).all()


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x * 0.7 ** np.arange(40),
        lambda x: x * np.where(np.arange(300) == 5, 1e6, 1)[:, None],
        lambda x: x * np.where(np.arange(40) < 5, 10, 1),
        lambda x: x * (np.arange(40) < 1),
        lambda x: beside(x[:, 1:], np.ones(300)),
        lambda x: x[[0] * 300],
        lambda x: 0 * x,
    ],
    ids=["falling", "a huge row", "some large", "one in use", "a bias", "equal rows", "zeros"],
)
def test_uneven_but_ordinary_columns_are_left_alone(change):
    assert is_left_alone(change(ordinary("signed")))


@pytest.mark.slow
def test_real_features_are_left_alone(data_dir):
    for path in data_dir.glob("*.npz"):
        with np.load(path) as data:
            for x in (data["image"], data["text"]):
                assert is_left_alone(x[:1500]), path.name


@pytest.mark.parametrize("factor", [1, 3, 30, 1e6, 1e30])
@pytest.mark.parametrize("shift", [0, 1e4])
def test_features_that_the_host_calls_ordinary_are_scaled_alike_without_the_search(factor, shift):
    features = np.random.default_rng(0).standard_normal((50, 12), np.float32)
    features[:, 3] = factor * features[:, 3] + shift
    full, quick = (
        fit_scaler(features, "auto", words=False, ordinary=ordinary)(features)
        for ordinary in (False, True)
    )
    assert (
        is_ordinary(features, np.arange(50))
        == np.array_equal(full, quick)
        == (factor < 30 and not shift)
    )
