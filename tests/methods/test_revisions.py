"""What one revision of a method saved opens under another, and is never mixed with its work."""

import dataclasses
import functools
import json
import pickle
import shutil

import jax
import numpy as np
import pytest

import savh_jax as savh
from savh_jax.methods import family
from savh_jax.methods.shallow import itq
from savh_jax.sweeps.results import check_result_path
from tests.methods.small import quick_compilation as quick_compilation
from tests.storage.frozen import DATA, FORMAT_2, SPLIT

FOLDER = FORMAT_2.folder
REFUSAL = "comes from revision 1 of '.*', and this is revision 7, which gives other results; "


@savh.record
class LaterParams(savh.Params):
    """It has one of the old parameters with another default, one of its own, and no others."""

    xi: float = savh.weight(9.0, "an old name")
    offset: float = savh.weight(0.0, "a new name")


def learn(params, image, text):
    weights = jax.random.normal(params.key(), (image.shape[1], params.n_bits))
    threshold = image.mean(0) @ weights + params.offset * params.xi
    return savh.Fitted({"image": savh.LinearEncoder(weights, threshold)})


FIRST = savh.Method(name="mine", params=LaterParams, learn=learn)
LATER = dataclasses.replace(FIRST, revision=7)


@pytest.fixture
def revised(monkeypatch):
    """A release in which savh-plus is another algorithm."""
    monkeypatch.setattr(family, "SAVH_PLUS", dataclasses.replace(LATER, name="savh-plus"))


def files_in(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.suffix != ".lock"}


def sweep(**options):
    return savh.sweep(DATA, SPLIT, {"xi": [0.1, 1.0]}, n_bits=8, k=20, **options)


@pytest.mark.parametrize("revision", [0, 1.5, "2", True])
def test_a_revision_is_a_whole_number_from_1(revision):
    with pytest.raises(ValueError, match="revision must be"):
        dataclasses.replace(FIRST, revision=revision)


def test_an_old_model_keeps_its_own_parameters_and_codes(revised, tmp_path):
    savh.save(FORMAT_2.check_projections("kernel"), tmp_path / "again")
    for model in (
        savh.load(tmp_path / "again"),
        savh.load(FOLDER / "kernel", method="savh-plus"),
        pickle.loads(pickle.dumps(savh.load(FOLDER / "kernel"))),
    ):
        stored = FORMAT_2.expected["params"]["kernel"] | {"matmul_precision": "float32"}
        assert (model.revision, vars(model.params)) == (1, stored)
        codes = np.asarray(savh.encode(model, DATA.image))
        assert codes.tobytes().hex() == FORMAT_2.expected["codes"]["kernel"]["image"]


def test_a_parameter_gained_within_a_revision_is_no_obstacle_and_is_not_claimed(
    monkeypatch, tmp_path
):
    fit = functools.partial(savh.fit, DATA.image, n_bits=8, checkpoint_dir=tmp_path / "checkpoint")
    narrow = savh.Method(name="itq", learn=lambda _, *inputs: learn(LaterParams(8), *inputs))
    monkeypatch.setattr(itq, "ITQ", narrow)
    savh.save(fit(method="itq"), tmp_path / "model")
    monkeypatch.setattr(itq, "ITQ", dataclasses.replace(FIRST, name="itq"))
    assert not hasattr(savh.load(tmp_path / "model").params, "offset")
    with pytest.raises(ValueError, match=r"offset was 0\.0 and is now 0\.01"):
        fit(method="itq", offset=0.01)
    assert fit(method="itq").params.offset == 0


def test_an_encoder_of_ones_own_needs_the_code_of_its_revision(tmp_path):
    def own(params, image, text):
        return savh.Fitted({"image": jax.tree_util.Partial(jax.numpy.dot, b=image[:8].T)})

    first = savh.Method(name="own", learn=own)
    model = savh.fit(DATA.image, n_bits=8, method=first)
    savh.save(dataclasses.replace(model, method="sdc"), tmp_path / "model")  # its name before
    assert savh.load(tmp_path / "model", method=first).revision == 1
    with pytest.raises(ValueError, match=f"the model {REFUSAL}"):
        savh.load(tmp_path / "model", method=dataclasses.replace(first, revision=7))


def test_old_checkpoints_are_refused_and_kept(revised, tmp_path):
    fit = functools.partial(savh.fit, DATA.image, DATA.text, 8)
    for name, resume in (("fit-checkpoint", fit), ("sweep-checkpoint", sweep)):
        folder = FORMAT_2.copy(name, tmp_path / name)
        before = files_in(folder)
        with pytest.raises(ValueError, match=f"{REFUSAL}use another checkpoint folder$"):
            resume(checkpoint_dir=folder)
        assert files_in(folder) == before


def test_an_old_result_is_not_run_again(revised):
    result = savh.load_result(FOLDER / "result.json")
    assert result.record["revision"] == 1
    with pytest.raises(ValueError, match=f"the result {REFUSAL}start a new sweep"):
        savh.rerun(result, DATA)


def test_a_later_revision_resumes_and_renews_only_its_own_work(tmp_path):
    checkpoint, path = tmp_path / "checkpoint", tmp_path / "result.json"
    sweep(method=LATER, checkpoint_dir=checkpoint).to_json(path)
    result = savh.rerun(savh.load_result(path), DATA, method=LATER, checkpoint_dir=checkpoint)
    assert (result.record["revision"], result.record["n_computed"]) == (7, 0)
    check_result_path(path, False, checkpoint, [])
    with pytest.raises(ValueError, match="revision 7 of 'mine', and this is revision 1"):
        sweep(method=FIRST, checkpoint_dir=checkpoint)

    content = json.loads(path.read_text())
    del content["record"]["revision"]
    path.write_text(json.dumps(content))
    with pytest.raises(FileExistsError):
        check_result_path(path, False, checkpoint, [])


@pytest.fixture
def run(tmp_path):
    savh.save_dataset(DATA, tmp_path / "clustered.npz")
    folder = FORMAT_2.copy("run", tmp_path)
    config = FOLDER / "comparison.toml"
    return folder, functools.partial(savh.run_experiment, config, folder, data_dir=tmp_path)


@pytest.mark.parametrize(
    "gone", [["checkpoint", "sweeps"], ["checkpoint/*", "findings.json"], ["sweeps", "*.*"]]
)
def test_any_part_of_an_old_run_is_refused_and_kept(revised, run, gone):
    folder, resume = run
    for path in [path for pattern in gone for path in folder.glob(pattern)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    before = files_in(folder)
    for fresh in (False, True):
        with pytest.raises(ValueError, match=f"{REFUSAL}choose another folder, or pass --overw"):
            resume(fresh=fresh)
    assert files_in(folder) == before


def test_a_report_names_the_revision_and_overwriting_leaves_none_of_the_old_one(revised, run):
    folder, resume = run
    page = savh.write_report(folder).read_text(encoding="utf-8")
    assert "savh-plus are those of its revision 1, which this release no longer runs." in page
    assert "itq are those" not in page

    findings = resume(overwrite=True, methods=["savh-plus"], seed=1)
    assert findings.record["revisions"] == {"savh-plus": 7}
    results = [savh.load_result(path).record for path in folder.glob("sweeps/*.json")]
    assert sorted((r["method"], r["revision"]) for r in results) == [("itq", 1), ("savh-plus", 7)]
    assert resume(methods=["savh-plus"], seed=1).record["n_reused"] == 1
    page = savh.write_report(folder).read_text(encoding="utf-8")
    assert "savh-plus are those of its revision 7." in page


def test_one_run_cannot_hold_two_revisions_under_one_name(run):
    with pytest.raises(ValueError, match="to compare two revisions of 'mine', rename one"):
        run[1](methods=[FIRST, {"method": LATER, "label": "later"}])


def test_a_refit_moves_an_index_to_the_new_revision_without_retired_settings(revised, tmp_path):
    folder = FORMAT_2.copy("pictures", tmp_path) / "sift"
    with pytest.warns(UserWarning, match="left out 1 setting that revision 7 .*: sharpness=2.0"):
        savh.open_index(folder).refit()
    model = savh.open_index(folder).model
    assert (model.revision, model.params) == (7, LaterParams(n_bits=16))
