"""What format 2 wrote must keep opening. Never write the files in `format_2` again."""

import numpy as np
import pytest

import savh_jax as savh
from tests.storage.frozen import DATA, FORMAT_2

FOLDER, EXPECTED = FORMAT_2.folder, FORMAT_2.expected


@pytest.mark.parametrize("name", ["kernel", "voting", "network"])
def test_a_model_encodes_as_it_did(name):
    model = FORMAT_2.check_projections(name)
    assert vars(model.params) == EXPECTED["params"][name] | {"matmul_precision": "float32"}
    for modality, expected in EXPECTED["codes"][name].items():
        codes = savh.encode(model, getattr(DATA, modality), modality=modality)
        assert np.asarray(codes).tobytes().hex() == expected


def test_a_sweep_result_opens():
    result = savh.load_result(FOLDER / "result.json")
    assert result.axes == {"xi": [0.1, 1.0]}
    assert result.scores["map"].tolist() == EXPECTED["map"]
    assert result.record["settings"]["n_anchors"] == 5000


def test_a_picture_index_opens_searches_and_changes(tmp_path):
    FORMAT_2.check_picture_index(FORMAT_2.copy("pictures", tmp_path), "sift")


def test_a_run_is_reported(tmp_path):
    folder = FORMAT_2.copy("run", tmp_path)
    savh.write_report(folder)
    page = (folder / "report/index.html").read_text(encoding="utf-8")
    for path in folder.glob("sweeps/*.json"):
        assert f"{savh.load_result(path).scores['map'].item():.3f}" in page


def test_no_stored_field_or_parameter_has_gone():
    FORMAT_2.check_fields()
