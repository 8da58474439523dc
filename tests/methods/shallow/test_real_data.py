"""Every baseline at its defaults on real data."""

import numpy as np
import pytest
from sklearn.preprocessing import normalize

import savh_jax as savh
from savh_jax.methods.fitting import fit_split
from savh_jax.methods.scoring import encode_split
from tests.methods.shallow.helpers import SHALLOW

COREL_MAP = {
    "sph": 0.443, "sklsh": 0.232, "agh": 0.438, "sth": 0.444, "itq": 0.470, "cvh": 0.289,
    "chmis": 0.411, "imh": 0.376, "lssh": 0.489, "cmfh": 0.428, "bre": 0.406, "ksh": 0.334,
    "scm-seq": 0.334, "scm-orth": 0.247, "pca-rr": 0.459,
}  # fmt: skip
"""From separate float64 NumPy transcriptions, but for KSH, which need only match SCM-seq."""


@pytest.mark.slow
@pytest.mark.parametrize("name", SHALLOW)
def test_corel5k_scores_are_near_those_of_a_float64_transcription(name, data_dir):
    data = savh.load_dataset(data_dir / "corel5k_dino.npz")
    image, text = (normalize(rows.astype(np.float32)) for rows in (data.image, data.text))
    data = savh.Dataset(image, text, data.labels)
    split = savh.Split(np.arange(500), np.arange(500, len(data)), np.arange(500, 1250))
    model = fit_split(data, split, method=name, preprocess="none")
    assert savh.evaluate(*encode_split(model, data, split))["map"] > 0.9 * COREL_MAP[name]
