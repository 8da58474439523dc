import pytest

import savh_jax as savh
from tests.samples import clustered

TOY = """
title = "Toy"
file = "toy.npz"
splits.paper = { n_queries = 40, n_train = 100, scopes = [5, 20] }
splits.cross-modal = { n_queries = 40 }
published.sketch = { lam = 3 }
reported.paper.sketch = { 8 = 0.5 }
reported."paper time".sketch = { 8 = 2.5 }
"""
COMMON = """
title = "A test"
datasets = ["toy"]
n_splits = 2
k = 20
methods = [{ method = "tests.studies.sketch:SKETCH", label = "ours", published = true }]
"""


@pytest.fixture
def run(tmp_path):
    """Run a config, from a folder that holds it and the data set `toy`, into `run`."""
    savh.save_dataset(clustered(), tmp_path / "toy.npz")
    (tmp_path / "datasets").mkdir()
    (tmp_path / "datasets/toy.toml").write_text(TOY)

    def run(text, out="run", **changes):
        (tmp_path / "config.toml").write_text(COMMON + text)
        return savh.run_experiment(
            tmp_path / "config.toml", tmp_path / out, data_dir=tmp_path, **changes
        )

    return run
