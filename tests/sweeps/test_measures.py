"""Scores that the host takes from each point's codes, callbacks, and weights with no effect."""

import functools
import warnings

import jax
import numpy as np
import pytest

import savh_jax as savh
from savh_jax.methods.scoring import encode_split
from savh_jax.methods.traces import IdleWeightWarning
from tests.methods.small import quick_compilation as quick_compilation
from tests.samples import clustered, small_split
from tests.sweeps.probe import PROBE

DATA = clustered()
SPLIT = small_split(DATA)
SETTINGS = {"method": PROBE, "n_bits": 8, "preprocess": "none"}
sweep = functools.partial(savh.sweep, DATA, SPLIT, **SETTINGS)


def first_bit_share(query_codes, database_codes, query_labels, database_labels):
    return (query_codes[:, 0] & 1).mean()


def test_whole_rankings_ties_and_measures_equal_those_of_single_fits(tmp_path):
    measures = {"top": functools.partial(savh.evaluate, k=5), "pr": savh.precision_recall_by_radius}
    options = {"k": None, "tie_aware": True, "measures": measures, "method": PROBE}
    result = savh.sweep(DATA, SPLIT, {"n_bits": [4, 8], "late": [0, 1]}, **options)
    result.to_json(tmp_path / "result.json")
    result = savh.load_result(tmp_path / "result.json")
    for place, row in zip(np.ndindex(2, 2), result.to_rows(), strict=True):
        n_bits = row["n_bits"]
        model = savh.fit_split(DATA, SPLIT, method=PROBE, n_bits=n_bits, late=row["late"])
        whole = savh.score(model, DATA, SPLIT, k=None, tie_aware=True)
        for name in ("map", "map_tie_aware", "precision", "chance"):
            assert row[name] == pytest.approx(whole[name])
        assert row["top.recall"] == pytest.approx(savh.score(model, DATA, SPLIT, k=5)["recall"])
        curve = savh.precision_recall_by_radius(*encode_split(model, DATA, SPLIT), n_bits)["recall"]
        expected = [*curve, *[np.nan] * (8 - n_bits)]
        np.testing.assert_allclose(result.curves["pr.recall"][place], expected)
        history = model.info["history"]["sum"]
        np.testing.assert_allclose(result.curves["history.sum"][place], history, rtol=1e-4)


def test_one_fit_is_scored_for_several_tasks():
    options = {"method": "cvh", "n_bits": 8}
    back = functools.partial(savh.evaluate, k=20), "text-to-image"
    result = savh.sweep(
        DATA, SPLIT, {}, k=20, task="image-to-text", measures={"back": back}, **options
    )
    model = savh.fit_split(DATA, SPLIT, **options)
    for name, task in {"map": "image-to-text", "back.map": "text-to-image"}.items():
        assert result.scores[name] == pytest.approx(savh.score(model, DATA, SPLIT, 20, task)["map"])


def test_a_users_metric_chooses_and_a_changed_one_is_computed_again(tmp_path):
    grid = {"late": [0, 1]}
    result = sweep(grid, metric=first_bit_share, validate=first_bit_share)
    models = [savh.fit_split(DATA, SPLIT, **SETTINGS, late=late) for late in grid["late"]]
    shares = [first_bit_share(*encode_split(model, DATA, SPLIT)) for model in models]
    assert result.scores["first_bit_share"].tolist() == shares
    assert result.oracle() == {"late": np.argmax(shares)}
    assert result.best() == {"late": np.argmax(result.scores["validation"])}

    def scaled(factor):
        options = {"metric": lambda *parts: factor * first_bit_share(*parts)}
        return sweep(grid, checkpoint_dir=tmp_path, **options)

    assert [scaled(2).record["n_computed"] for _ in range(2)] == [2, 0]
    with pytest.warns(UserWarning, match="the code has changed"):
        np.testing.assert_allclose(scaled(3).scores["metric"], 3 * np.array(shares))
    with pytest.raises(ValueError, match="must return one number"):
        sweep(grid, metric=savh.precision_at_scopes)


def test_a_callback_hears_of_each_step_and_point_and_can_stop_a_fit():
    events, steps = [], []
    result = sweep({"rate": [0.25, 0.5, 1], "late": [0, 1]}, callback=events.append, chunk_size=2)
    points = [event for event in events if event["event"] == "point"]
    assert [(p["rate"], p["late"], p["map"]) for p in points] == [
        (row["rate"], row["late"], row["map"]) for row in result.to_rows()
    ]
    heard = sorted((e["rate"], e["step"], e["sum"]) for e in events if e["event"] == "step")
    assert [row[:2] for row in heard] == [(r, step) for r in (0.25, 0.5, 1) for step in (1, 2)]
    assert [row[2] for row in heard] == result.curves["history.sum"][:, 0].ravel().tolist()

    def prune(event):
        steps.append(event["step"])
        if event["step"] == 3:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        savh.fit_split(DATA, SPLIT, **SETTINGS, n_steps=6, callback=prune)
    assert steps == [1, 2, 3]


def test_an_error_in_a_callback_loses_no_finished_point(tmp_path, monkeypatch):
    def fail(event):
        if event["event"] == "point" and event["rate"] == 2:
            raise ZeroDivisionError

    monkeypatch.setattr("savh_jax.storage.journal._WORK_PER_SAVE", 1e9)
    with pytest.raises(ZeroDivisionError):
        sweep({"rate": [1, 2, 3]}, callback=fail, checkpoint_dir=tmp_path)
    assert sweep({"rate": [1, 2, 3]}, checkpoint_dir=tmp_path).record["n_computed"] == 1


def test_a_weight_with_no_effect_is_refused_if_swept_and_warned_of_if_set():
    with pytest.raises(ValueError, match=r"^unused would have no effect on the method 'probe'"):
        sweep({"unused": [1, 2], "late": [0, 1]})
    for call in (functools.partial(sweep, {}), functools.partial(savh.fit, DATA.image, **SETTINGS)):
        with pytest.warns(IdleWeightWarning, match="unused=2 has no effect"):
            call(unused=2)
    with warnings.catch_warnings(action="error", category=IdleWeightWarning):
        stored = sweep({"unused": [1, 2]}, check_weights=False)
        assert savh.rerun(stored, DATA, method=PROBE).to_rows() == stored.to_rows()
        savh.sweep(DATA, SPLIT, {"seed": [0, 1], "use_text": [True, False]}, method="sph", n_bits=8)


def test_a_weight_may_be_swept_if_any_point_reads_it():
    result = sweep({"n_steps": [0, 2], "rate": [0.1, 9]})
    assert [first == second for first, second in result.scores["map"]] == [True, False]


def test_a_rerun_of_a_cross_validation_makes_the_same_choice():
    result = savh.cross_validate(DATA, {"bandwidth": [0.1, 3]}, method="sklsh", n_bits=8)
    assert savh.rerun(result, DATA).best() == result.best()


def test_the_pure_program_drops_no_axis_and_has_no_silent_gradient():
    arrays = savh.sweep_data(DATA, SPLIT, method=PROBE)
    params, grid = PROBE.params(n_bits=8, preprocess="none"), {"late": [0, 1, 2], "early": [0, 1]}

    def scores(grid, **options):
        return savh.sweep_grid(arrays, grid, params, method=PROBE, **options)["scores"]["map"]

    np.testing.assert_allclose(scores(grid, axes=["late"]), sweep(grid).scores["map"], atol=1e-6)
    with pytest.raises(ValueError, match="unknown axis 'rate'"):
        scores(grid, axes=["rate"])
    with pytest.raises(ValueError, match="a sweep's score has no gradient"):
        jax.grad(lambda late: scores({"late": late}).sum())(np.ones(2, np.float32))
