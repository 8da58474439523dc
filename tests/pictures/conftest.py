import shutil

import pytest

import savh_jax as savh
from tests.pictures.features.samples import SIZE, write_checkpoint, write_pictures


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The options that put a tiny random network in DINOv2's place."""
    folder = tmp_path_factory.mktemp("weights")
    write_checkpoint(folder)
    return {"weights": folder, "size": SIZE}


@pytest.fixture(scope="session")
def original(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("original")
    savh.index_pictures(write_pictures(folder / "photos", range(10)), folder / "index", **tiny)
    return folder


@pytest.fixture
def home(tmp_path, original, monkeypatch):
    """The working folder: a copy of 30 captioned `photos`, with their `index`."""
    folder = shutil.copytree(original, tmp_path / "home").resolve()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def index(home):
    return savh.open_index("index")
