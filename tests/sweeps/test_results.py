import csv
import dataclasses
import io

import numpy as np
import pytest

import savh_jax as savh
from savh_jax.sweeps.scoring import text_agreement
from tests.samples import clustered, small_split
from tests.sweeps.probe import PROBE

DATA = clustered()
SPLIT = small_split(DATA)
GRID = {"late": [100.0, 0.0], "seed": [0, 1]}  # a large `late` makes every bit the same


def test_a_result_reruns_from_its_own_file_and_only_on_its_own_data(probe_sweep, tmp_path):
    result = probe_sweep(grid={("late", "early"): [(0, 1), (2, 3)], "seed": [0, 1]})
    result.to_json(tmp_path / "result.json")
    loaded = savh.load_result(tmp_path / "result.json")
    assert loaded.to_rows() == result.to_rows() == savh.rerun(loaded, DATA, method=PROBE).to_rows()
    assert {"jax", "savh_jax"} <= set(loaded.record["versions"])
    with pytest.raises(ValueError, match="came from the data sha256"):
        savh.rerun(loaded, dataclasses.replace(DATA, labels=DATA.labels[::-1]))

    rows = list(csv.DictReader(io.StringIO(result.to_csv())))
    assert [float(row["map"]) for row in rows] == result.to_frame()["map"].tolist()
    assert (rows[2]["early"], rows[2]["n_bits"], rows[2]["data"]) == (
        "3.0",
        "8",
        result.record["data"],
    )


def test_best_needs_validation_and_the_highest_query_score_is_only_an_oracle(probe_sweep):
    result = probe_sweep(grid=GRID)
    assert result.oracle() == {"late": 0.0}
    with pytest.raises(ValueError, match="validate="):
        result.best()


def test_validation_is_the_mean_of_single_fits_on_the_folds_and_never_sees_the_queries(probe_sweep):
    result = probe_sweep(grid=GRID, validate="map")
    assert result.best() == {"late": 0.0}
    scores = []
    for fold in savh.make_folds(SPLIT.train, 5):
        model = savh.fit(
            DATA.image[fold.train], None, 8, 1, method=PROBE, late=0, preprocess="none"
        )
        codes = [savh.encode(model, DATA.image[rows]) for rows in (fold.query, fold.database)]
        scores.append(
            savh.evaluate(*codes, DATA.labels[fold.query], DATA.labels[fold.database], 8)["map"]
        )
    assert result.scores["validation"][1, 1] == pytest.approx(np.mean(scores), abs=1e-5)

    image, labels = DATA.image.copy(), DATA.labels.copy()
    image[SPLIT.query], labels[SPLIT.query] = 1, 0
    blind = probe_sweep(data=savh.Dataset(image, DATA.text, labels), grid=GRID, validate="map")
    np.testing.assert_array_equal(blind.scores["validation"], result.scores["validation"])


def test_settings_can_be_chosen_without_labels(probe_sweep):
    unlabelled = savh.Dataset(DATA.image, DATA.text)
    result = savh.cross_validate(unlabelled, GRID, method=PROBE, n_bits=8, preprocess="none")
    assert result.best() == {"late": 0.0}
    with pytest.raises(ValueError, match="mAP needs labels"):
        probe_sweep(data=unlabelled, grid=GRID)


def test_text_agreement_by_hand():
    database = np.array([[1, 0], [0, 1], [0.6, 0.8]], np.float32)
    ids = np.array([[0, 2], [0, 1]])
    assert text_agreement(database[:2], database, ids) == pytest.approx((2.6 / 3 + 1 / 3) / 2)
