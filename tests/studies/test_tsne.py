import numpy as np
import pytest
from scipy.spatial.distance import cdist

from savh_jax.studies.running import run_experiment

CONFIG = """
kind = "tsne"
title = "Codes"
datasets = ["blobs.npz"]
n_bits = 64
n_classes = 2
n_points = 30
methods = ["sklsh"]
"""


@pytest.fixture
def config(tmp_path):
    generator = np.random.default_rng(0)
    labels = generator.permutation(np.repeat([10, 20, 30], [40, 8, 32]))
    image = np.eye(4)[labels // 10] + 0.01 * generator.normal(size=(80, 4))
    np.savez(tmp_path / "blobs.npz", image=image, text=image, labels=labels)
    (tmp_path / "tsne.toml").write_text(CONFIG)
    return tmp_path / "tsne.toml"


def test_the_largest_classes_are_drawn_apart(config, tmp_path):
    (figure,) = run_experiment(config, tmp_path / "run").figures
    (panel,) = figure.panels
    assert [series.label for series in panel.series] == ["class 1", "class 3"]
    first, second = (np.c_[series.x, series.y] for series in panel.series)
    assert len(first) + len(second) == 30
    assert cdist(first, second).mean() > 2 * cdist(first, first).mean()
    assert "30 were training rows" in figure.notes[1]


def test_several_splits_are_refused(config, tmp_path):
    with pytest.raises(ValueError, match="n_splits"):
        run_experiment(config, tmp_path / "run", n_splits=3)
