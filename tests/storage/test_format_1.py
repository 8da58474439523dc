"""What format 1 wrote must keep opening. Never write the files in `format_1` again."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

import savh_jax as savh
import savh_jax.library.contents
from savh_jax.methods.table import METHODS
from savh_jax.records import STORED_TYPES

FOLDER = Path(__file__).parent / "format_1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize(
    ("name", "modality"), [("savh", "image"), ("savh-plus", "image"), ("savh-plus", "text")]
)
def test_a_model_projects_as_it_did(name, modality):
    rows = np.eye(2, {"image": 24, "text": 12}[modality])
    found = savh.project(savh.load(FOLDER / name), rows, modality=modality)
    np.testing.assert_allclose(found, EXPECTED["projections"][name][modality], atol=1e-4)


def test_an_index_and_a_sweep_result_open():
    assert savh.load(FOLDER / "index").codes.tolist() == [[1, 2], [3, 4]]
    result = savh.load_result(FOLDER / "result.json")
    assert result.axes == {"xi": [0.1, 1.0]}
    assert result.scores["map"].tolist() == EXPECTED["map"]


def test_no_stored_field_or_parameter_has_gone():
    classes = {f"parameters of {name}": savh.get_method(name).params for name in METHODS}
    classes |= STORED_TYPES
    for name, fields in EXPECTED["fields"].items():
        assert set(fields.split()) <= {f.name for f in dataclasses.fields(classes[name])}, name
