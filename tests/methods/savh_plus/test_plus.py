import jax
import numpy as np
import pytest

import savh_jax as savh
from savh_jax.methods.fitting import fit_split
from savh_jax.methods.savh_plus.params import SavhPlusParams
from savh_jax.methods.scoring import encode_split
from savh_jax.methods.table import get_method
from savh_jax.methods.traces import DATA as INPUTS
from savh_jax.methods.traces import trace_method
from savh_jax.retrieval.metrics import average_precision
from savh_jax.studies.references import exact_search_hits
from savh_jax.tracing.fingerprints import fingerprint
from tests.samples import clustered

DATA = clustered(n=400)
SPLIT = savh.make_split(DATA, n_queries=100, protocol="collection")
IMAGE, TEXT = DATA.image[SPLIT.train], DATA.text[SPLIT.train]


def score(model, task="image-to-image"):
    return savh.evaluate(*encode_split(model, DATA, SPLIT, task), k=50)["map"]


def exact_score(data, split, k):
    return average_precision(exact_search_hits(data, split, k)).mean()


def bits(model):
    return savh.project(model, DATA.image) > 0


@pytest.fixture(scope="module")
def model():
    return savh.fit(IMAGE, TEXT, 16)


@pytest.fixture(scope="module")
def without_text():
    return savh.fit(IMAGE, None, 16)


def test_the_default_gains_from_text_and_beats_exact_search(model, without_text):
    assert model.method == "savh-plus"
    assert model.info["text_worth"] == 1
    assert model.info["objective"] < model.info["start_objective"]
    assert score(model) > max(score(without_text), exact_score(DATA, SPLIT, 50)) + 0.05


def test_text_searches_the_same_codes(model):
    assert score(model, "text-to-image") > 0.75


@pytest.mark.parametrize("text", [TEXT[::-1], 0 * TEXT], ids=["mismatched", "empty"])
def test_useless_text_is_ignored(text, without_text):
    model = savh.fit(IMAGE, text, 16)
    assert model.info["text_worth"] == 0
    assert np.mean(bits(model) == bits(without_text)) > 0.99


def test_side_information_helps_as_text_does_and_noise_beside_it_is_ignored(model):
    beside = savh.fit(IMAGE, None, 16, side={"place": TEXT, "author": TEXT[::-1]})
    assert (beside.info["side_place_worth"], beside.info["side_author_worth"]) == (1, 0)
    assert np.mean(bits(beside) == bits(model)) > 0.99


def test_past_the_anchor_limit_every_row_teaches_and_the_model_stops_growing():
    model = savh.fit(IMAGE, TEXT, 16, n_anchors=100)
    assert score(model) > exact_score(DATA, SPLIT, 50) + 0.05

    def shapes(n_rows):
        inputs = (jax.ShapeDtypeStruct((n_rows, width), np.float32) for width in (24, 12))
        return jax.eval_shape(get_method("savh-plus").fit, model.params, *inputs).encoders

    assert shapes(300) == shapes(400_000)


def test_no_array_is_larger_than_linear_in_the_rows():
    n_rows = 1_000_003
    inputs = (jax.ShapeDtypeStruct((n_rows, width), np.float32) for width in (24, 12))
    program = str(jax.make_jaxpr(get_method("savh-plus").fit)(SavhPlusParams(), *inputs))
    for quadratic in (f"[{n_rows},{n_rows}]", f"[{n_rows},5000]", f"[5000,{n_rows}]"):
        assert quadratic not in program
    assert f"[{n_rows},64]" in program


def test_savh_with_the_same_switches_is_savh_plus(model):
    switches = {name: value for name, value in vars(model.params).items() if name != "n_bits"}
    method = get_method("savh")
    traces = [
        jax.make_jaxpr(one.fit)(one.params(16, **switches), DATA.image, DATA.text.astype(float))
        for one in (method, get_method(model.method))
    ]
    assert fingerprint(traces[0]) == fingerprint(traces[1])


@pytest.mark.parametrize(
    "switches",
    [
        {"hash_function": "network", "n_hidden": 32, "n_epochs": 5, "encode_text": False},
        {"hash_function": "linear", "weighting": "fixed", "encode_text": False},
        {"solver": "spectral", "graph": "fused", "n_neighbors": 7, "n_clusters": 4},
    ],
    ids=["network", "linear", "fused graph"],
)
def test_the_other_switches_learn(switches):
    assert score(savh.fit(IMAGE, TEXT, 16, **switches)) > 0.55  # chance is 0.3


def test_a_tiny_collection_with_duplicates_gaps_and_more_bits_than_rows():
    image, text = IMAGE[:6].copy(), np.eye(6, 9)
    image[1], image[:, 0], text[4:] = image[0], 7, 0
    model = savh.fit(image, text, 64)
    codes = savh.encode(model, image)
    assert (codes[0] == codes[1]).all()
    assert len(np.unique(codes, axis=0)) == 5
    found = savh.search(savh.build_index(codes), savh.encode(model, text[2:4], modality="text"), 1)
    assert found.ids.ravel().tolist() == [2, 3]
    assert np.isfinite(savh.project(savh.fit(image, 0 * text, 64), image)).all()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"history": True}, "solver='alm'"),
        ({"certify": True}, "solver='alm'"),
        ({"graph": "fused"}, "builds its own graph"),
        ({"graph": "fused", "solver": "alm", "n_clusters": 200}, "needs 400 training rows"),
        ({"n_anchors": 10**6}, "n_anchors must be from 2 to 20,000"),
    ],
)
def test_settings_that_cannot_work_are_refused(params, message):
    with pytest.raises(ValueError, match=message):
        savh.fit(IMAGE, TEXT, **params)


@pytest.mark.slow
def test_4_bytes_beat_exact_search_on_the_emoji():
    data = savh.load_dataset("emoji")
    split = savh.make_split(data, n_queries=500, protocol="collection")
    model = fit_split(data, split, n_bits=32, encode_text=False)
    assert savh.evaluate(*encode_split(model, data, split))["map"] > exact_score(data, split, 100)


def test_a_fit_lets_go_of_its_raw_inputs_before_it_learns():
    method = get_method("savh-plus")
    shapes = {name: jax.ShapeDtypeStruct((50, 7), np.float32) for name in ("image", "text")}
    traced = trace_method(
        lambda m, p, x: m.fit(p, **x), method, method.params(), shapes, "segments"
    )
    scaling, learning = traced.pieces
    assert [name for name in learning.inputs if name.startswith(INPUTS)] == []
    inputs = [shapes["image"]] * len(scaling.inputs)
    assert "rsqrt" in str(jax.make_jaxpr(scaling.function)(*inputs))  # it scales, and is no copy
