"""The ways in which a run could mislead: repeats, reuse, and errors or warnings gone missing."""

import dataclasses
import json

import numpy as np
import pytest

import savh_jax as savh
from savh_jax import cli
from savh_jax.report.views import views_of
from tests.samples import clustered, small_split

DATA = clustered()
SKETCH = "tests.studies.sketch:SKETCH"
COMPARISON = 'kind = "comparison"\nbits = [8]\n'
MINE = """
import jax
import jax.numpy as jnp
import savh_jax as savh

def learn(params, image, text):
    weights = {weights}
    return savh.Fitted({{"image": savh.LinearEncoder(weights, {cut} + jnp.zeros(params.n_bits))}})

MINE = savh.Method(name="mine", params=savh.Params, learn=learn)
"""


@pytest.fixture
def mine(tmp_path):
    """Write a method beside the config. By default it has no randomness."""

    def write(weights="image[: params.n_bits].T", cut=0):
        (tmp_path / "mine.py").write_text(MINE.format(weights=weights, cut=cut))
        return "mine.py:MINE"

    return write


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(savh, "enable_compilation_cache", lambda: None)
    return lambda line: (cli.main(line.split()), *capsys.readouterr())


@pytest.fixture
def stored(tmp_path):
    savh.save_dataset(dataclasses.replace(DATA, split=small_split(DATA)), tmp_path / "stored.npz")


def maps(findings, method="mine"):
    return findings.scores.query("metric == 'map' and method == @method")


def test_a_fixed_split_varies_the_seeds_and_says_so(run, mine, stored):
    methods = [mine(), SKETCH]
    findings = run(COMPARISON, datasets=["stored.npz"], protocol="stored", methods=methods)
    assert maps(findings, "sketch")[["split", "seed"]].to_numpy().tolist() == [[0, 0], [0, 1]]
    (table,) = views_of(findings)
    assert ["±" in cell for cell in table.cells["8 bits"]] == [False, True, True, False]
    assert "2 seeds on one fixed split" in table.notes[0]


def test_the_sweep_command_varies_the_seeds_of_a_stored_split(command, mine, stored):
    _, random, _ = command(f"sweep stored.npz -m {SKETCH} -b 8 -k 20 --splits 3")
    _, fixed, _ = command(f"sweep stored.npz -m {mine()} -b 8 -k 20 --splits 3")
    assert ("±" in random, "±" in fixed) == (True, False)
    assert "3 seeds on one fixed split" in random
    assert command(f"sweep stored.npz -m {SKETCH} -g seed=1,2 --splits 3")[0] == 2


def test_a_file_sorted_by_class_is_shuffled_or_refused(run, command, mine, tmp_path):
    order = np.argsort(DATA.labels)
    np.savez(tmp_path / "toy.npz", image=DATA.image[order], labels=DATA.labels[order])
    rows = maps(run(COMPARISON, methods=[mine()], protocol="cross-modal"))
    assert rows["split"].tolist() == [0, 1]
    assert rows["value"].min() > 0.4
    with pytest.raises(ValueError, match="sorted by class"):
        run(COMPARISON, methods=[mine()], protocol="cross-modal", shuffle=False)
    line = f"sweep toy.npz -m {mine()} -b 8 -k 20 --protocol collection --queries 40 --json"
    assert json.loads(command(line)[1])["scores"]["map"] == pytest.approx(rows["value"].iloc[0])
    assert "sorted by class" in command(f"{line} --no-shuffle")[2]


@pytest.mark.filterwarnings("ignore")
def test_a_fit_is_reused_only_for_the_same_code_parameters_and_data(run, mine, tmp_path):
    def again(method, **changes):
        findings = run(COMPARISON, methods=[method], **changes)
        return findings.record["n_reused"], maps(findings)["value"].tolist()

    _, first = again(mine())
    assert again(mine()) == (2, first)
    assert again(savh.get_method(f"{tmp_path}/{mine()}"), n_splits=3)[0] == 2
    assert again(mine(), fresh=True) == (0, first)
    n_reused, changed = again(mine(cut=0.1))
    assert n_reused == 0
    assert changed != first
    assert again({"method": mine(cut=0.1), "params": {"preprocess": "none"}})[0] == 0
    np.savez(tmp_path / "toy.npz", image=DATA.image[::-1], labels=DATA.labels[::-1])
    assert again(mine(cut=0.1))[0] == 0


def test_collapse_is_reported_when_a_fit_is_reused_too(run, mine):
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="mine: 2 of its fits at 8 bits .* collapsed"):
            findings = run(COMPARISON, methods=[mine("jnp.ones((24, params.n_bits))")])
        assert "collapsed" in views_of(findings)[0].notes[-1]


def test_a_programming_error_is_raised_and_not_remembered(run, mine):
    with pytest.raises(ValueError, match="unpack"):
        run(COMPARISON, methods=[mine("[first for first, second in [image.shape * 2]]"), SKETCH])
    assert maps(run(COMPARISON, methods=[mine()]))["value"].min() > 0.4


def test_a_fit_that_diverges_is_shown_as_failed(run, mine):
    with pytest.warns(RuntimeWarning, match="failed: the fit diverged"):
        findings = run(COMPARISON, methods=[mine(cut="jnp.nan")], show=["map", "scopes", "radius"])
    assert views_of(findings)[0].cells["8 bits"][0] == "failed"


def test_another_experiments_findings_are_kept(run, mine, tmp_path):
    run(COMPARISON, methods=[mine()])
    with pytest.raises(FileExistsError, match="k was 20"):
        run(COMPARISON, methods=[mine()], k="all")
    assert maps(run(COMPARISON, methods=[mine()], k="all", overwrite=True))["k"].isna().all()
    with pytest.raises(FileExistsError, match="not a run's folder"):
        run(COMPARISON, out="datasets", fresh=True, overwrite=True)


def test_the_command_counts_fits_beforehand_and_says_what_it_reused(run, command, tmp_path):
    (tmp_path / "c.toml").write_text(
        f'{COMPARISON}title = "T"\ndatasets = ["toy"]\nn_splits = 2\nn_folds = 2\n'
        f'n_candidates = 3\nmethods = [{{ method = "{SKETCH}", grid.xi.log = [0.5, 4] }}]'
    )
    plan = json.loads(command("run c.toml --data-dir . --dry-run --json")[1])
    assert plan["fits"] == 2 * (3 * 2 + 1)
    assert plan["seconds"] > 0
    assert not (tmp_path / "runs").exists()
    assert "Made all 14 fits" in command("run c.toml --data-dir .")[1]
    assert "Reused 14 of 14 fits" in command("run c.toml --data-dir .")[1]
    assert (
        json.loads(command("run c.toml --data-dir . --fresh --json")[1])["record"]["n_reused"] == 0
    )
