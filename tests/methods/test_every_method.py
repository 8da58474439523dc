"""What every entry in the table of methods must do."""

import numpy as np
import pytest

import savh_jax as savh
from savh_jax.methods.fitting import fit_split
from savh_jax.methods.params import check_value, is_static
from savh_jax.methods.scoring import encode_split
from savh_jax.methods.table import METHODS
from tests.methods.small import N_BITS, emoji, emoji_model, fit_emoji, settings
from tests.methods.small import quick_compilation as quick_compilation

pytestmark = pytest.mark.filterwarnings("ignore:.*components:RuntimeWarning")

K = 20


@pytest.fixture(scope="module", params=METHODS)  # a method at a time, while its programs are kept
def name(request):
    return request.param


def features(model):
    data, _ = emoji()
    return {modality: getattr(data, modality) for modality in model.encoders}


def score(model, task="image-to-image"):
    return savh.evaluate(*encode_split(model, *emoji(), task), k=K, n_bits=N_BITS)


def test_the_same_seed_gives_the_same_codes(name):
    first, second = emoji_model(name), fit_emoji(name)
    for modality, rows in features(first).items():
        codes = savh.encode(first, rows, modality=modality)
        assert (codes.shape, codes.dtype) == ((len(rows), N_BITS // 8), np.uint8)
        np.testing.assert_array_equal(savh.encode(second, rows, modality=modality), codes)


def test_a_row_has_the_same_code_in_any_batch(name):
    model = emoji_model(name)
    for modality, rows in features(model).items():
        codes = savh.encode(model, rows, modality=modality)
        for batch in ([7], [7, 7, 300], np.arange(len(rows))[::-1]):
            alone = savh.encode(model, rows[batch], modality=modality)
            np.testing.assert_array_equal(alone, codes[batch])


def test_a_saved_model_loads_with_the_same_projections(name, tmp_path):
    model = emoji_model(name)
    savh.save(model, tmp_path / "model")
    loaded = savh.load(tmp_path / "model")
    assert (loaded.method, loaded.params) == (name, model.params)
    for modality, rows in features(model).items():
        np.testing.assert_array_equal(
            savh.project(loaded, rows, modality=modality),
            savh.project(model, rows, modality=modality),
        )


def test_search_by_picture_is_well_above_chance(name):
    scores = score(emoji_model(name))
    assert scores["map"] > 1.5 * scores["chance"]


def test_text_is_encoded_exactly_where_it_is_declared(name):
    model = emoji_model(name)
    if not savh.get_method(name).encodes_text:
        with pytest.raises(ValueError, match="no hash function for text"):
            savh.encode(model, emoji()[0].text, modality="text")
        return
    for task in ("text-to-image", "image-to-text"):
        scores = score(model, task)
        assert scores["map"] > 1.3 * scores["chance"], task


def test_a_sweep_scores_each_point_as_a_fit_does(name):
    method = savh.get_method(name)
    traced = [(key, v[1:3]) for key, v in method.search_space if not is_static(method.params, key)]
    key, values = traced[0] if traced else ("seed", (0, 1))
    fixed = {other: value for other, value in settings(name).items() if other != key}
    data, split = emoji()
    if name == "sgeh":
        # Tags tie, so rounding would choose among neighbours, and other edges give other batches.
        noise = np.random.default_rng(0).normal(0, 0.05, data.text.shape)
        data = savh.Dataset(data.image, data.text + noise, data.labels)
    result = savh.sweep(data, split, {key: list(values)}, k=K, chunk_size=2, **fixed)
    for value, swept in zip(values, result.scores["map"], strict=True):
        model = fit_split(data, split, **settings(name, **{key: value}))
        alone = savh.evaluate(*encode_split(model, data, split), k=K, n_bits=N_BITS)
        assert swept == pytest.approx(alone["map"], abs=0.005)


def test_labels_and_text_are_demanded_or_refused_as_declared(name):
    method, (data, _) = savh.get_method(name), emoji()
    right, wrong = (data.labels, None) if method.supervised else (None, data.labels)
    with pytest.raises(ValueError, match="needs labels" if method.supervised else "unsupervised"):
        savh.fit(data.image, data.text, labels=wrong, **settings(name))
    if method.text == "required":
        with pytest.raises(ValueError, match="learns from paired text"):
            savh.fit(data.image, labels=right, **settings(name))


def test_selection_gets_at_most_five_valid_values_of_one_parameter(name):
    method = savh.get_method(name)
    assert method.name == name
    assert len(method.search_space) <= 1
    for key, values in method.search_space:
        assert len({check_value(method.params, key, value) for value in values}) == 5
