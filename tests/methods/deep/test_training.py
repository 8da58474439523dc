"""What the trainer gives a user of `fit`: resuming, stopping, validation and light models."""

import functools
import subprocess
import sys

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import savh_jax as savh
from savh_jax.methods.fitting import fit_split
from savh_jax.methods.scoring import encode_split
from savh_jax.storage.journal import Journal
from savh_jax.training.pairs import hold_out, pairing_score

GENERATOR = np.random.default_rng(0)
IMAGE = GENERATOR.normal(size=(80, 12)).astype("f")
TEXT = IMAGE @ GENERATOR.normal(size=(12, 9)).astype("f")
# UCCH has the most state: a memory, a schedule and Adam's moments.
SETTINGS = {"method": "ucch", "n_bits": 8, "n_hidden": 16, "batch_size": 16, "n_negatives": 16}
SETTINGS |= {"n_epochs": 10, "n_validation": 20, "learning_rate": 0.03, "preprocess": "none"}


def fit(**changes):
    return savh.fit(IMAGE, TEXT, **SETTINGS | changes)


unbroken = functools.cache(fit)


def test_an_interrupted_fit_resumes_to_the_same_model(tmp_path, monkeypatch):
    put, saved_at = Journal.put, []

    def put_then_stop_once(self, name, state):
        put(self, name, state)
        saved_at.append(state["done"])
        if len(saved_at) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Journal, "put", put_then_stop_once)
    with pytest.raises(KeyboardInterrupt):
        fit(checkpoint_dir=tmp_path / "run")
    resumed = fit(checkpoint_dir=tmp_path / "run")
    assert saved_at == [5, 10]
    for part in ("encoders", "info"):
        jax.tree.map(assert_array_equal, getattr(resumed, part), getattr(unbroken(), part))


def test_the_epoch_is_chosen_on_rows_that_training_never_sees():
    model = unbroken()
    scores = model.info["history"]["pairing_score"]
    assert model.info["epoch"] == scores.argmax() + 1
    _, held_out = hold_out(IMAGE, TEXT, 20)
    assert jax.jit(pairing_score)(model.encoders, held_out) == pytest.approx(scores.max())

    altered = np.where(np.isin(TEXT, held_out.text), -TEXT, TEXT)
    history = savh.fit(IMAGE, altered, **SETTINGS).info["history"]
    assert_array_equal(history["loss"], model.info["history"]["loss"])
    assert history["pairing_score"].max() < scores.max()


def test_a_loss_that_is_not_finite_stops_the_fit():
    with pytest.raises(ValueError, match=r"loss became NaN or infinite; lower the learning rate"):
        fit(learning_rate=1e30)


def test_loading_and_encoding_never_import_flax(tmp_path):
    savh.save(unbroken(), tmp_path / "model")
    script = (
        "import sys, savh_jax as savh; from savh_jax.methods.table import METHODS;"
        "list(map(savh.get_method, METHODS)); savh.encode(savh.load(sys.argv[1]), [[1.0] * 12]);"
        "sys.exit('flax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "model"]).returncode == 0


@pytest.mark.parametrize(
    ("method", "n_rows", "settings", "message"),
    [
        ("sgeh", 21, {}, "n_neighbors is 20, which needs at least 22 training rows"),
        ("sgeh", 30, {"n_validation": 9}, "at least 22 training rows, but there are 21"),
        ("sgeh", 30, {"n_clusters": 16}, "a component has at least 2 rows"),
        ("sgeh", 30_001, {"coherence": True}, "at most 30,000"),
        ("sgeh", 100_001, {}, "at most 100,000"),
        ("dgcpn", 30_001, {}, "at most 30,000"),
        ("udcmh", 10, {}, "needs at least 11 training rows"),
        ("djsrh", 30, {"n_validation": 29}, "each need at least 2 of the 30 rows"),
        ("djsrh", 30, {"beta": 1.5}, "beta must be at most 1"),
        ("dbrc", 30, {"text_learning_rate": 0.1}, "has one network"),
    ],
)
def test_settings_that_the_data_cannot_support_are_refused(method, n_rows, settings, message):
    with pytest.raises(ValueError, match=message):
        savh.fit(np.ones((n_rows, 3)), np.ones((n_rows, 3)), method=method, **settings)


def cross_modal_scores(path, method, seeds):
    data = savh.load_dataset(path)
    split = savh.make_split(data, 500, protocol="cross-modal")
    models = [fit_split(data, split, method=method, n_bits=32, seed=seed) for seed in seeds]
    return [
        np.mean([savh.evaluate(*encode_split(m, data, split, task), k=50)["map"] for m in models])
        for task in ("image-to-text", "text-to-image")
    ]


@pytest.mark.slow
def test_sgeh_on_wiki(data_dir):
    to_text, to_image = cross_modal_scores(data_dir / "wiki.npz", "sgeh", range(3))
    assert to_text >= 0.24
    assert to_image >= 0.46


# Picture to text, and text to picture: 0.025 under the lower of this seed's score and the mean of
# three in docs/cross-modal.md. Another device can change a score as much as another seed does.
COREL_FLOORS = {
    "sgeh": (0.512, 0.548),
    "djsrh": (0.508, 0.562),
    "jdsh": (0.506, 0.543),
    "dsah": (0.510, 0.553),
    "dgcpn": (0.500, 0.544),
    "ucch": (0.536, 0.574),
    "udcmh": (0.523, 0.563),
    "dbrc": (0.400, 0.412),
}


@pytest.mark.slow
@pytest.mark.parametrize("method", COREL_FLOORS)
def test_every_deep_method_on_corel(data_dir, method):
    scores = cross_modal_scores(data_dir / "corel5k_dino.npz", method, [0])
    np.testing.assert_array_less(COREL_FLOORS[method], scores)
