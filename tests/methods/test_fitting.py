import gc
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pandas
import psutil
import pytest
import scipy.sparse

import savh_jax as savh
from savh_jax.storage.journal import Journal
from tests.methods.small import quick_compilation as quick_compilation
from tests.samples import SMALL_SAVH, clustered, small_split
from tests.sweeps.probe import PROBE

DATA = clustered()
IMAGE, TEXT = DATA.image[:100], DATA.text[:100]


def changed(matrix, value):
    matrix = matrix.astype(float)
    matrix[17, 3] = value
    return matrix


@pytest.fixture(scope="module")
def model():
    return savh.fit(IMAGE, TEXT, **SMALL_SAVH)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"image": changed(IMAGE, np.nan)}, "image has NaN in row 17, column 3"),
        ({"image": changed(IMAGE, 1e300)}, r"1e\+300 \(too large\) in row 17"),
        ({"text": scipy.sparse.coo_array(changed(TEXT, np.inf))}, "infinity in row 17, column 3"),
        ({"text": TEXT[:99]}, "image has 100, text has 99"),
        ({"text": ["a cat"] * 100}, "text must be a matrix"),
        ({"image": IMAGE.astype(complex)}, "real numbers"),
        ({"image": IMAGE[:1], "text": None}, "at least 2 training rows"),
        ({"n_bits": 101}, "n_bits is 101.* there are 100"),
        ({"n_bits": 1025}, "n_bits must be from 1 to 1,024"),
        ({"n_bits": 8.5}, "whole number"),
        ({"n_neighbors": 100}, "only 99 others"),
        ({"lambda_": 1}, "unknown parameter 'lambda_'; did you mean 'lam'"),
        ({"lam": -1}, "lam must be at least 0"),
        ({"lam": float("nan")}, "lam must be a number"),
        ({"mu": 0}, "mu must be above 0"),
        ({"use_text": "no"}, "use_text must be True or False"),
        ({"solver": "spectrall"}, "did you mean 'spectral'"),
        ({"method": "SAVH"}, "did you mean 'savh'"),
        ({"labels": DATA.labels[:100]}, "unsupervised"),
        ({"side": TEXT}, "side must map names to matrices"),
    ],
)
def test_bad_input_is_refused_before_any_work(monkeypatch, arguments, message):
    monkeypatch.delattr("savh_jax.methods.fitting.trace_method")
    with pytest.raises(ValueError, match=message):
        savh.fit(**{"image": IMAGE, "text": TEXT} | SMALL_SAVH | arguments)


def test_a_fit_that_diverges_raises():
    with pytest.raises(ValueError, match="diverged"):
        savh.fit(IMAGE, TEXT, **SMALL_SAVH, lam=1e30, mu=1e-30)


def test_encoding_refuses_the_wrong_features(model):
    with pytest.raises(ValueError, match="takes 24 image features a row, but these rows have 12"):
        savh.encode(model, TEXT)
    with pytest.raises(ValueError, match="NaN in row 17"):
        savh.encode(model, changed(IMAGE, np.nan))
    with pytest.raises(ValueError, match="no hash function for text"):
        savh.encode(model, TEXT, modality="text")
    assert savh.encode(model, IMAGE[:0]).shape == (0, 1)


@pytest.mark.parametrize(
    "form",
    [np.ndarray.tolist, jnp.asarray, pandas.DataFrame, scipy.sparse.csc_matrix, np.asfortranarray],
)
def test_inputs_may_come_in_any_array_form(model, form):
    other = savh.fit(form(IMAGE), form(TEXT), **SMALL_SAVH)
    np.testing.assert_array_equal(savh.encode(other, form(IMAGE)), savh.encode(model, IMAGE))


@pytest.mark.parametrize("preprocess", ["auto", "none"])
def test_duplicates_empty_text_constant_columns_and_integers_are_ordinary(preprocess):
    image, text = np.rint(10 * DATA.image).astype(np.int16), TEXT.astype(bool)
    image[50:55], image[:, 0], image[:, 1], text[::2] = image[0], 7, 0, False
    model = savh.fit(image[:100], text, **SMALL_SAVH, preprocess=preprocess)
    codes = savh.encode(model, image)
    assert (codes[50:55] == codes[0]).all()
    scores = savh.evaluate(codes[100:], codes[:100], DATA.labels[100:], DATA.labels[:100], k=10)
    assert scores["map"] > scores["chance"] + 0.1


@pytest.mark.parametrize("n_bits", [1, pytest.param(12, marks=pytest.mark.slow), 1024])
def test_codes_of_any_length_are_the_packed_signs(n_bits):
    data = clustered(n=1100) if n_bits > 100 else savh.Dataset(IMAGE, TEXT)
    model = savh.fit(data.image, None, n_bits, method="savh", n_iterations=1)
    real = savh.project(model, data.image)
    assert real.shape == (len(data), n_bits)
    assert ((real > 0).mean(axis=0) > 0.2).all()
    expected = np.packbits(real > 0, axis=1, bitorder="little")
    np.testing.assert_array_equal(savh.encode(model, data.image), expected)


def test_float64_works_and_agrees_with_float32(model):
    with jax.enable_x64():
        precise = savh.project(savh.fit(IMAGE, TEXT, **SMALL_SAVH), IMAGE)
    assert precise.dtype == np.float64
    np.testing.assert_allclose(savh.project(model, IMAGE), precise, atol=2e-3)


def test_new_weights_seeds_and_row_counts_compile_nothing(model, compilations):
    savh.encode(model, IMAGE)
    compilations.clear()
    other = savh.fit(IMAGE, TEXT, **SMALL_SAVH, seed=5, lam=3, eta=0.2, alpha=9, xi=4, rho=1.1)
    savh.encode(other, np.tile(IMAGE, (7, 1)))
    assert compilations == []


def test_an_interrupted_long_fit_resumes_where_it_stopped(tmp_path, monkeypatch):
    settings = SMALL_SAVH | {"n_iterations": 600, "history": True, "checkpoint_dir": tmp_path / "c"}
    unbroken = savh.fit(IMAGE, TEXT, **settings | {"checkpoint_dir": tmp_path / "other"})
    put, steps = Journal.put, []

    def put_then_stop(journal, name, state):
        put(journal, name, state)
        steps.append(state["done"])
        if steps == [200, 400]:
            raise KeyboardInterrupt

    monkeypatch.setattr(Journal, "put", put_then_stop)
    with pytest.raises(KeyboardInterrupt):
        savh.fit(IMAGE, TEXT, **settings)
    resumed = savh.fit(IMAGE, TEXT, **settings)
    assert steps == [200, 400, 600]
    jax.tree.map(np.testing.assert_array_equal, resumed, unbroken)
    with pytest.raises(ValueError, match=r"lam was 0\.01 and is now 2\.0"):
        savh.fit(IMAGE, TEXT, **settings, lam=2)


def test_differentiating_the_host_functions_raises():
    calls = [
        lambda x: savh.fit(IMAGE, TEXT, **SMALL_SAVH, lam=x),
        lambda x: savh.fit(x * IMAGE, TEXT, **SMALL_SAVH),
        lambda x: savh.cross_validate(DATA, {"lam": [x]}, **SMALL_SAVH),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=r"is being traced.* use the pure fit"):
            jax.grad(call)(1.0)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.tile(IMAGE[0], (300, 1)), "have the same picture features"),
        (np.zeros((100, 24)), "have the same picture features"),
        (1e10 + IMAGE.astype(float), "differ by less than float32 can hold"),
        (np.arange(1, 101, dtype=np.float32)[:, None] * IMAGE[:1], "differ only in length"),
        (IMAGE[:, :1], "differ only in length"),
    ],
)
def test_rows_that_no_code_could_tell_apart_are_refused_with_the_cause(form, image, cause):
    with pytest.raises(
        ValueError, match=f"no code can tell the .00 training rows apart: they {cause}"
    ):
        savh.fit(form(image))


def test_codes_that_collapse_are_refused_with_the_cause():
    image = IMAGE * np.where(np.arange(24) == 5, 1e6, 1)
    with pytest.raises(ValueError, match=r"collapsed.* feature 5 dwarfs .* preprocess='auto'"):
        savh.fit(image, method="itq", n_bits=16, preprocess="none")
    nothing = savh.Fitted({"image": savh.LinearEncoder(np.zeros((24, 64)), np.ones(64))})
    with pytest.raises(ValueError, match=r"collapsed.* share 1 of them; these settings"):
        savh.fit(IMAGE, method=savh.Method(name="constant", learn=lambda *_: nothing))


def test_a_few_different_rows_may_have_a_few_codes():
    image = IMAGE[np.arange(100) % 3]
    assert len(np.unique(savh.encode(savh.fit(image, method="itq", n_bits=16), image), axis=0)) == 3


def correlate(params, image, text):
    codes = image @ jax.random.normal(params.key(), (image.shape[1], params.n_bits))
    inputs = {"image": image, "text": text}
    return savh.Fitted(
        {name: savh.mean_threshold(x.T @ codes, x.mean(0)) for name, x in inputs.items()}
    )


def test_unused_columns_of_a_wide_matrix_cost_nothing_and_change_nothing(tmp_path):
    columns = np.arange(12) * 1_000_000 + 7
    text = scipy.sparse.coo_array(DATA.text)
    wide = scipy.sparse.csr_array((text.data, (text.row, columns[text.col])), (160, 10**8))
    settings = {"method": savh.Method(name="both", learn=correlate), "n_bits": 8}
    savh.save(savh.fit(IMAGE, wide[:100], **settings), tmp_path / "model")  # 40 GB if dense
    model, narrow = savh.load(tmp_path / "model"), savh.fit(IMAGE, TEXT, **settings)
    assert model.n_bytes < 2 * narrow.n_bytes
    np.testing.assert_array_equal(
        savh.encode(model, wide, modality="text"), savh.encode(narrow, DATA.text, modality="text")
    )
    splits, options = (
        [small_split(DATA, seed) for seed in (0, 1)],
        settings | {"task": "text-to-image"},
    )
    scores = [
        savh.sweep(savh.Dataset(DATA.image, text, DATA.labels), splits, {}, **options).scores["map"]
        for text in (wide[:, :2_100_000], DATA.text[:, :3])
    ]
    np.testing.assert_allclose(*scores, atol=1e-6)


@pytest.mark.skipif(sys.platform != "linux", reason="it counts the process's memory maps")
def test_fits_of_ever_new_sizes_free_the_programs_of_old_ones(monkeypatch):
    monkeypatch.setattr("savh_jax.tracing.cache._MOST_IN_A_GROUP", 1)
    counts = []
    for n_rows in range(40, 44):
        savh.fit(IMAGE[:n_rows], method=PROBE, n_bits=8, preprocess="none")
        gc.collect()
        counts.append(len(psutil.Process().memory_maps(grouped=False)))
    assert counts[-1] - counts[1] < 30  # each fit's programs have over 50
