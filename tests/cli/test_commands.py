import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import savh_jax as savh
from savh_jax import cli
from savh_jax.methods.fitting import fit_split
from savh_jax.methods.scoring import encode_split
from savh_jax.methods.table import METHODS
from savh_jax.storage.journal import open_journal, saved_identity
from tests.samples import SMALL_SAVH, clustered, small_split

DATA = clustered()
METHOD = "-m savh -b 8 -p n_iterations=10"
SPLIT = "--queries 40 --train 100"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds `set.npz`. Returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(savh, "enable_compilation_cache", lambda: None)
    savh.save_dataset(DATA, "set.npz")
    return lambda line: (cli.main(line.split()), *capsys.readouterr())


def test_fit_encode_and_evaluate_equal_the_python_calls(run):
    split = small_split(DATA)
    model = fit_split(DATA, split, **SMALL_SAVH)
    codes = savh.encode(model, DATA.image)

    assert json.loads(run(f"fit set.npz -o model {METHOD} {SPLIT} --json")[1])["rows"] == 100
    assert run("encode model set.npz -o codes.npy")[0] == 0
    np.testing.assert_array_equal(np.load("codes.npy"), codes)
    assert run("encode model set.npz")[1].split() == [bytes(code).hex() for code in codes]
    scores = json.loads(run("evaluate model set.npz -k 20 --json")[1])
    assert scores["map"] == savh.evaluate(*encode_split(model, DATA, split), k=20)["map"]
    assert "top all; the model's own split" in run("evaluate model set.npz -k all")[1]


def test_training_rows_are_never_scored_as_queries(run):
    run(f"fit set.npz -o model {METHOD} {SPLIT}")
    assert (
        "were the model's training rows" in run("evaluate model set.npz --queries 40 --seed 1")[2]
    )
    savh.save_dataset(savh.Dataset(DATA.image[:100], DATA.text[:100], DATA.labels[:100]), "all.npz")
    run(f"fit all.npz -o whole {METHOD}")
    assert "fitted on every row" in run("evaluate whole all.npz")[2]


def test_sweep_prints_writes_resumes_and_extends(run):
    line = f"sweep set.npz {METHOD} {SPLIT} -k 20 --checkpoint c -o r.json -o r.csv -g xi=0.1,1"
    status, out, err = run(line)
    first = savh.load_result("r.json")
    assert (status, err) == (0, "")
    assert f"{first.scores['map'][0]:.3f}" in out
    assert "Oracle" in out
    extended = json.loads(run(f"{line},10 --json")[1])
    assert extended["record"]["n_computed"] == 1
    assert extended["scores"]["map"][:2] == first.scores["map"].tolist()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit missing.npz -o m", "missing.npz"),
        ("fit set.npz", "Missing option '--out'"),
        ("fit set.npz -o set.npz", "not a saved model"),
        ("fit set.npz -o m -p lamda=1", "did you mean 'lam'"),
        ("fit set.npz -o m -p lam", "NAME=VALUE"),
        ("fit set.npz -o m -p lam=much", "lam must be a number"),
        ("fit set.npz -o m -b many", "Invalid value for '--bits'"),
        ("encode set.npz set.npz", "not saved by savh_jax"),
        ("encode m set.npz -o set.npz --overwrite", "must end in .npy"),
        ("encode m set.npz -o codes.csv", "must end in .npy"),
        ("fit missing.npz -o gs://bucket/model", "mount the bucket"),
        ("fit missing.npz -o set.npz/model", "cannot write set.npz/model: Not a directory"),
        ("fit set.npz -o m --checkpoint s3://bucket/state", "mount the bucket"),
        ("sweep missing.npz -o az://bucket/r.csv", "mount the bucket"),
        ("sweep missing.npz -o r.csv --checkpoint gs://bucket/state", "mount the bucket"),
        ("encode m set.npz -o hdfs://name/codes.npy", "mount the bucket"),
        ("index . -o gs://bucket/index", "mount the bucket"),
        ("features . -o gs://bucket/set.npz", "mount the bucket"),
        ("search index -t red --html gs://bucket/page.html", "mount the bucket"),
        ("report . -o gs://bucket/report", "mount the bucket"),
        ("sweep set.npz -g lam=log:1:10", "needs --random"),
        ("sweep set.npz -g lam=1 -o r.xlsx", ".json or .csv"),
        ("run missing.toml", "missing.toml"),
        ("report .", "not a finished run"),
        ("swep", "No such command"),
    ],
)
def test_a_mistake_gives_one_line_and_status_2(run, line, message):
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert err.startswith("savh: error: ")
    assert message in err


def test_a_saved_model_is_not_replaced_unasked(run):
    assert run(f"fit set.npz -o model {METHOD} {SPLIT}")[0] == 0
    assert run(f"fit set.npz -o model {METHOD} {SPLIT} --seed 1")[0] == 2
    assert savh.load("model").params.seed == 0
    assert run(f"fit set.npz -o model {METHOD} {SPLIT} --seed 1 --overwrite")[0] == 0
    assert savh.load("model").params.seed == 1


def test_only_the_sweep_of_a_checkpoint_renews_its_result(run):
    line = f"sweep set.npz {METHOD} {SPLIT} -k 20 -g xi=0.1,1"
    assert run(f"{line} --checkpoint c -o r.json -o r.csv")[0] == 0
    with open_journal("other", saved_identity("c") | {"n_iterations": 11}):
        pass
    for name in ("r.json", "r.csv"):
        before = Path(name).read_bytes()
        for checkpoint in ("", "--checkpoint new", "--checkpoint other"):
            assert "pass --overwrite" in run(f"{line} -o {name} {checkpoint}")[2]
        assert Path(name).read_bytes() == before
    assert not Path("new").exists()


@pytest.mark.parametrize(
    "line",
    [
        "encode m x.npy -o x.npy",
        "encode m x.npy -o link.npy",
        "encode m . -o x.npy",
        "encode m set.npz --variable x.npy -o x.npy",
        "sweep set.npz --labels y.csv -o y.csv",
        "sweep . -o y.csv",
        "fit set.npz -o m --checkpoint m",
        "fit set.npz -o m --checkpoint m/state",
    ],
)
def test_an_input_is_never_replaced(run, line):
    np.save("x.npy", DATA.image)
    Path("link.npy").symlink_to("x.npy")
    Path("y.csv").write_text("0\n1\n")
    assert "which this run uses" in run(f"{line} --overwrite")[2]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_and_sigterm_exit_cleanly(run, monkeypatch, number):
    def interrupt(*_, **__):
        signal.raise_signal(number)

    monkeypatch.setattr(savh, "load_dataset", interrupt)
    status, out, err = run(f"sweep set.npz {METHOD} -g lam=1")
    assert (status, out, err.count("\n")) == (130, "", 1)


def test_methods_lists_each_with_its_needs_and_parameters(run):
    listed = {method["name"]: method for method in json.loads(run("methods --json")[1])}
    assert list(listed) == list(METHODS)
    assert listed["scm-seq"]["needs"] == ["pictures", "text", "labels"]
    assert "n_neighbors" in run("methods savh")[1]


def test_help_does_not_import_jax():
    code = "import sys, savh_jax.cli as c; c.main(['--help']); sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_every_public_name_resolves_and_none_is_a_submodule():
    for name in savh.__all__:
        assert getattr(getattr(savh, name), "__name__", name) == name
