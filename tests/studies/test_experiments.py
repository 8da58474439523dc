import re
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

import savh_jax as savh
from savh_jax.methods.fitting import fit_split
from savh_jax.methods.scoring import encode_split
from savh_jax.studies.config import read_toml, validated
from savh_jax.studies.datasets import DatasetConfig
from savh_jax.studies.references import exact_search_hits
from savh_jax.studies.running import load_experiment
from savh_jax.studies.summaries import interval
from tests.samples import SMALL_SAVH, clustered, small_split

CONFIGS = Path(__file__).parents[2] / "configs"
DATA = clustered()
SPLITS = [small_split(DATA, seed) for seed in range(2)]
TOY = """
title = "Toy"
file = "toy.npz"
splits.paper = { n_queries = 40, n_train = 100, scopes = [5, 20] }
published.savh = { n_iterations = 10 }
reported.paper.savh = { 8 = 0.5 }
"""
COMMON = """
title = "A test"
datasets = ["toy"]
n_splits = 2
k = 20
methods = [{ method = "savh", label = "ours", published = true }]
"""


@pytest.fixture
def run(tmp_path):
    savh.save_dataset(DATA, tmp_path / "toy.npz")
    (tmp_path / "datasets").mkdir()
    (tmp_path / "datasets/toy.toml").write_text(TOY)

    def run(text, **changes):
        (tmp_path / "config.toml").write_text(COMMON + text)
        return savh.run_experiment(
            tmp_path / "config.toml", tmp_path / "run", data_dir=tmp_path, **changes
        )

    return run


def single_scores(seeds=(0, 0), **params):
    models = [
        fit_split(DATA, split, **SMALL_SAVH | params, seed=seed)
        for split, seed in zip(SPLITS, seeds, strict=True)
    ]
    parts = [encode_split(model, DATA, split) for model, split in zip(models, SPLITS, strict=True)]
    return np.array([savh.evaluate(*part, k=20)["map"] for part in parts])


def mean_of(cell):
    return pytest.approx(float(cell.split()[0]), abs=0.002)


def test_a_comparison_has_its_reference_rows_and_resumes_without_fitting(run, monkeypatch):
    config = 'kind = "comparison"\nbits = [8, 128]\nreported = "paper"\n'
    config += 'show = ["map", "scopes", "radius", "time"]'
    findings = run(config)
    ours, random, exact = findings.tables[0].rows
    assert single_scores(seeds=(0, 1)).mean() == mean_of(ours["8 bits"])
    assert (ours["8 bits"][-7:], ours["128 bits"][0]) == ("[0.500]", "-")
    assert any("refused: n_bits is 128" in note for note in findings.tables[0].notes)
    assert (random["method"], exact["method"]) == ("random codes", "exact float search")
    assert float(random["8 bits"][:5]) < 0.45 < float(exact["8 bits"][:5])
    assert [series.x for series in findings.figures[0].panels[0].series] == [[5, 20]] * 3

    monkeypatch.delattr("savh_jax.studies.kinds.comparison.fit_split")
    assert run(config).tables == findings.tables
    with pytest.raises(ValueError, match="k was 20"):
        run(config, k=10)


def test_the_text_ablation_is_paired(run):
    (row,) = run('kind = "text-ablation"\nbits = [8]').tables[0].rows
    gains = single_scores() - single_scores(use_text=False)
    mean, half = map(float, row["gain"].split(" ± "))
    assert (mean, half) == pytest.approx(interval(gains), abs=0.005)


@pytest.mark.parametrize("whole_grid", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_sensitivity_slices_pass_through_the_base_point(run, whole_grid):
    config = 'kind = "sensitivity"\nn_bits = 8\nbase.lam = 0.01\n'
    config += "grid = { lam = [0.01, 1, 100], xi = [0.1, 50] }"
    findings = run(config, whole_grid=whole_grid, pairs=[["lam", "xi"]] * whole_grid)
    rows = {(row["parameter"], row["value"]): row["mAP@20"] for row in findings.tables[0].rows}
    assert single_scores(lam=100, xi=50).mean() == mean_of(rows["lam", "100"])
    assert single_scores(lam=0.01, xi=0.1).mean() == mean_of(rows["xi", "0.1"])
    assert findings.figures[0].panels[0].x_scale == "log"
    for figure in findings.figures[1:]:
        value = figure.panels[0].heatmap.values[0][2]
        assert value == pytest.approx(single_scores(lam=100, xi=0.1).mean(), abs=0.002)


def test_convergence_plots_the_history_against_the_optimum(run):
    curve, start, optimum = run('kind = "convergence"\nn_bits = 8').figures[0].panels[0].series
    assert len(curve.y) == 10
    assert optimum.y[0] < curve.y[-1] < start.y[0]


def test_training_sizes_past_the_database_are_left_out(run):
    (table,) = run('kind = "training-size"\nn_bits = 8\nsizes = [100, 5000]').tables
    assert list(table.rows[0]) == ["method", "100"]
    assert float(table.rows[0]["100"][:5]) > 0.45
    assert "left out" in table.notes[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('kind = "comparison"\nbit = [8]', "unknown key 'bit'; did you mean 'bits'"),
        (
            'kind = "comparison"\nbits = ["8"]',
            "bits.0: Input should be a valid integer, but it is '8'",
        ),
        ('kind = "comparisons"', "did you mean 'comparison'"),
        ("bits = [8]", "kind is missing"),
        ('kind = "sensitivity"\ngrid.lamda = [1]', "did you mean 'lam'"),
        ('kind = "sensitivity"\ngrid.lam = [1]\nbase.lam = 2', "not in grid.lam"),
        ("kind = ", "not valid TOML"),
    ],
)
def test_a_bad_config_is_refused_before_anything_is_written(run, tmp_path, text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        run(text)
    assert not (tmp_path / "run").exists()


def test_a_missing_file_says_what_is_needed_and_where_it_is_published(tmp_path):
    with pytest.raises(
        FileNotFoundError, match=r"needs a folder with .*DenseSift.* lear\.inrialpes"
    ):
        savh.run_experiment(
            CONFIGS / "convergence.toml",
            tmp_path / "run",
            data_dir=tmp_path,
            datasets=["mirflickr"],
        )


@pytest.mark.parametrize("path", sorted(CONFIGS.rglob("*.toml")), ids=lambda path: path.stem)
def test_every_shipped_config_is_valid(path):
    if path.parent.name == "datasets":
        assert validated(DatasetConfig, read_toml(path), path).splits
    else:
        assert load_experiment(path)[1]


def test_intervals_are_students():
    values = [0.2, 0.25, 0.21, 0.3]
    low, high = scipy.stats.ttest_1samp(values, 0).confidence_interval()
    assert interval(values) == pytest.approx((0.24, (high - low) / 2))


def test_exact_search_equals_brute_force():
    split = SPLITS[0]
    distances = ((DATA.image[split.query, None] - DATA.image[None, split.database]) ** 2).sum(-1)
    expected = (
        DATA.labels[split.database][distances.argsort()[:, :5]] == DATA.labels[split.query, None]
    )
    np.testing.assert_array_equal(exact_search_hits(DATA, split, 5, "none"), expected)
