"""Each kind's table, against single fits."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from scipy.spatial.distance import cdist

import savh_jax as savh
from savh_jax.report.views import views_of
from savh_jax.studies.config import read_toml
from savh_jax.studies.references import exact_search_hits
from tests.methods.small import quick_compilation as quick_compilation
from tests.samples import clustered, small_split
from tests.studies.sketch import SKETCH

OURS = {"method": SKETCH, "n_bits": 8, "lam": 3}
DATA = clustered()
SPLITS = [small_split(DATA, seed) for seed in range(2)]


def single_score(seed, k=20, **params):
    model = savh.fit_split(DATA, SPLITS[seed], **OURS | params, seed=seed)
    return savh.score(model, DATA, SPLITS[seed], k=k)["map"]


def single_scores(**params):
    return pytest.approx([single_score(seed, **params) for seed in range(2)], abs=0.002)


def values(findings, query="k == 20"):
    rows = findings.scores.query("method == 'ours' and metric == 'map'")
    return rows.fillna({"k": 0}).query(query)["value"].tolist()


def views(findings):
    return {view.name.removeprefix("toy-"): view for view in reversed(views_of(findings))}


def test_a_comparison_scores_one_fit_in_every_way(run, tmp_path):
    config = 'kind = "comparison"\nbits = [8, 128]\nreported = "paper"\n'
    config += 'show = ["map", "map-all", "map-tie-aware", "scopes", "radius", "time", "fit-time"]'
    with pytest.warns(RuntimeWarning, match="2 of its fits at 128 bits were refused: n_bits is"):
        findings = run(config)
    assert findings.record["n_fits"] == 2
    assert values(findings) == single_scores()
    assert values(findings, "k == 0") == single_scores(k=None)
    saved = pd.read_csv(tmp_path / "run/scores.csv")
    assert ",".join(list(saved)[:9]) == "dataset,method,bits,split,seed,task,metric,k,value"
    assert set(saved.query("metric == 'precision'")["k"]) == {5, 20}
    assert not saved.drop(columns="value").duplicated().any()

    table = views(findings)["map-image-to-image"]
    ours, random, exact = table.cells.to_dict("records")
    assert (ours["8 bits"][-7:], ours["128 bits"]) == ("[0.500]", "-")
    assert (random["method"], exact["method"]) == ("random codes", "exact float search")
    assert float(random["8 bits"][:5]) < 0.45 < float(exact["8 bits"][:5])
    assert "2 splits, each with its own seed" in table.notes[0]
    assert views(findings)["time"].cells["8 bits"][0].endswith("[2.5]")
    assert float(views(findings)["fit-time"].cells["8 bits"][0]) > 0
    savh.write_report(tmp_path / "run")


def test_selection_uses_each_repeats_own_training_rows(run):
    grid = {"xi": [0.01, 1.0, 1e4]}
    ours = {"method": SKETCH, "label": "ours", "published": True, "grid": grid}
    config = 'kind = "comparison"\nbits = [8]\nn_folds = 2\nbaseline = "sketch"'
    findings = run(config, methods=[ours, SKETCH])
    assert findings.record["n_fits"] == 2 * (3 * 2 + 1 + 1)
    for row in findings.scores.query("method == 'ours' and metric == 'map'").itertuples():
        rows = SPLITS[row.seed].train
        folds = savh.cross_validate(DATA, grid, rows=rows, n_folds=2, k=20, seed=row.seed, **OURS)
        assert {"xi": row.xi} == folds.best()
        assert row.value == pytest.approx(single_score(row.seed, xi=row.xi), abs=0.002)
    assert views(findings)["selected"].cells["parameters"].str.startswith("ξ = ").all()
    assert " (p " in views(findings)["map-image-to-image-paired"].cells["8 bits"][0]


@pytest.mark.filterwarnings("ignore:lam=3 has no effect")
def test_the_text_ablation_is_paired_and_seeded_as_a_comparison_is(run, tmp_path):
    findings = run('kind = "text-ablation"\nbits = [8]')
    on, off = values(findings, "use_text"), values(findings, "not use_text")
    assert (on, off) == (single_scores(), single_scores(use_text=False))
    low, high = scipy.stats.ttest_rel(on, off).confidence_interval()
    gain = views(findings)["text"].numbers.loc[0, ["mean", "half_width"]].tolist()
    assert gain == pytest.approx([np.mean(on) - np.mean(off), (high - low) / 2])
    savh.write_report(tmp_path / "run")


def test_sensitivity_computes_only_the_slices_through_the_base_point(run, tmp_path):
    config = 'kind = "sensitivity"\nn_bits = 8\nbase.lam = 0.01\npairs = [["lam", "xi"]]\n'
    findings = run(config + "grid = { lam = [0.01, 1, 100], xi = [0.1, 50], alpha = [1, 0] }")
    assert findings.record["n_fits"] == 2 * (3 * 2 + 1)
    corner = values(findings, "lam == 100 and xi == 0.1")
    assert corner == single_scores(lam=100, xi=0.1)
    cells = views(findings)["sensitivity"].cells.set_index(["parameter", "value"])["mAP@20"]
    assert cells["λ", "100"][:5] == f"{np.mean(values(findings, 'lam == 100 and xi == 50')):.3f}"
    heat = views(findings)["sensitivity-pairs"].panels[0].keywords["values"]
    assert heat.loc["0.1", "100"] == pytest.approx(np.mean(corner))
    savh.write_report(tmp_path / "run")


def test_convergence_keeps_the_history_beside_the_optimum(run, tmp_path):
    methods = [{"method": "savh", "params": {"n_iterations": 10}}]
    scores = run('kind = "convergence"\nn_bits = 8', methods=methods).scores
    curve = scores.query("metric == 'objective' and step > 0")["value"].tolist()
    ends = scores[scores["step"].isna()].set_index("metric")["value"]
    assert len(curve) == 10
    assert ends["optimal_objective"] < curve[-1] < ends["start_objective"]
    savh.write_report(tmp_path / "run")


def test_training_sizes_start_from_the_protocols_rows_and_stop_at_the_database(run, tmp_path):
    findings = run('kind = "training-size"\nn_bits = 8\nsizes = [100, 5000]')
    assert values(findings) == single_scores()
    table = views(findings)["training-size"]
    assert list(table.cells) == ["method", "100"]
    assert float(table.cells["100"].iloc[0][:5]) > 0.45
    assert "left out" in table.notes[1]
    savh.write_report(tmp_path / "run")


@pytest.mark.filterwarnings("ignore:.*collapsed")  # three tight blobs have few codes
def test_tsne_draws_the_largest_classes_apart(run, tmp_path):
    generator = np.random.default_rng(0)
    labels = generator.permutation(np.repeat([10, 20, 30], [40, 8, 32]))
    image = np.eye(4)[labels // 10] + 0.01 * generator.normal(size=(80, 4))
    np.savez(tmp_path / "blobs.npz", image=image, labels=labels)
    config = 'kind = "tsne"\nn_bits = 64\nn_classes = 2\nn_points = 30\nrows = "database"'
    findings = run(config, datasets=["blobs"], methods=[SKETCH], n_splits=1)
    drawn = findings.scores.dropna(subset="row")
    points = drawn.pivot(index=["class", "row"], columns="metric", values="value")
    first, second = points.loc[1], points.loc[3]
    assert len(first) + len(second) == 30
    assert cdist(first, second).mean() > 2 * cdist(first, first).mean()
    assert "30 were training rows" in findings.datasets["blobs"]["notes"][1]
    savh.write_report(tmp_path / "run")


def test_the_examples_join_a_table(tmp_path):
    config = Path(__file__).parents[2] / "examples/comparison.toml"
    changes = {"n_splits": 1, "n_train": 150, "methods": [*read_toml(config)["methods"][:2], "sph"]}
    scores = savh.run_experiment(config, tmp_path / "run", **changes).scores
    maps = scores.query("metric == 'map'").set_index("method")["value"]
    assert len(maps) == 3 + 2
    assert (maps.drop("random codes") > 2 * maps["random codes"]).all()


def test_a_cross_modal_comparison_scores_each_task_from_one_fit(run):
    config = 'kind = "comparison"\nbits = [8]\ntasks = ["image-to-text", "text-to-image"]'
    findings = run(config, n_splits=1, methods=[{"method": "cvh", "label": "ours"}, SKETCH])
    model = savh.fit_split(DATA, SPLITS[0], method="cvh", n_bits=8)
    for task in ("image-to-text", "text-to-image"):
        expected = savh.score(model, DATA, SPLITS[0], k=20, task=task)["map"]
        assert values(findings, f"task == '{task}'") == [pytest.approx(expected, abs=0.002)]
    assert findings.record["n_fits"] == 1
    assert "No codes for text (encodes_text is false): sketch." in findings.datasets["toy"]["notes"]


def test_exact_search_equals_brute_force():
    split = SPLITS[0]
    distances = ((DATA.image[split.query, None] - DATA.image[None, split.database]) ** 2).sum(-1)
    expected = (
        DATA.labels[split.database][distances.argsort()[:, :5]] == DATA.labels[split.query, None]
    )
    np.testing.assert_array_equal(exact_search_hits(DATA, split, 5, "none"), expected)
