import json
import resource
import signal
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import savh_jax as savh
from savh_jax.storage.archive import Archive
from savh_jax.storage.arrays import load_arrays
from savh_jax.storage.files import as_csv, as_json, replacing
from tests.samples import SMALL_SAVH, clustered

DATA = clustered()


@pytest.fixture(scope="module")
def models():
    return [savh.fit(DATA.image[:100], DATA.text[:100], **SMALL_SAVH, seed=seed) for seed in (0, 1)]


def assert_same(first, second):
    jax.tree.map(np.testing.assert_array_equal, first, second)


def test_a_relative_path_round_trips_and_a_second_save_replaces(models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for model in models:
        savh.save(model, "run/model")
        assert_same(savh.load("run/model"), model)
    assert len(list(Path("run/model").glob("arrays-*"))) == 1
    Path("run").rename("moved")
    assert_same(savh.encode(savh.load("moved/model"), DATA.image), savh.encode(model, DATA.image))


@pytest.mark.parametrize("n_rows", [0, 3])
def test_an_index_round_trips(tmp_path, n_rows):
    index = savh.build_index(np.full((n_rows, 2), 5, np.uint8), n_bits=12)
    savh.save(index, tmp_path / "index")
    assert_same(savh.load(tmp_path / "index"), index)


def test_a_full_disk_is_one_error_and_no_log(tmp_path, monkeypatch, caplog):
    archive = Archive(tmp_path, "model", 1)
    archive.write({"a": np.arange(3)})
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=4096))
    with pytest.raises(OSError, match="the disk is full; what was there is unchanged"):
        archive.write({"a": np.arange(5)})
    assert archive.read()["a"].tolist() == [0, 1, 2]
    assert "Traceback" not in caplog.text


def test_a_reader_follows_a_save_that_overtakes_it(tmp_path, monkeypatch):
    archive = Archive(tmp_path, "model", 1)
    archive.write({"a": np.arange(3)})

    def overtaken(*arguments):
        monkeypatch.undo()
        archive.write({"a": np.arange(5)})
        return load_arrays(*arguments)

    monkeypatch.setattr("savh_jax.storage.archive.load_arrays", overtaken)
    assert archive.read()["a"].tolist() == [0, 1, 2, 3, 4]


trees = st.recursive(
    st.none()
    | st.text()
    | st.integers()
    | arrays.arrays(
        st.sampled_from(["?", "u1", "u8", "f4", "f8"]), arrays.array_shapes(min_dims=0, min_side=0)
    ),
    lambda parts: (
        st.lists(parts, max_size=3)
        | st.tuples(parts)
        | st.dictionaries(st.text(), parts, max_size=3)
    ),
    max_leaves=5,
)


@settings(max_examples=15)
@given(tree=trees)
def test_any_tree_round_trips(tmp_path_factory, tree):
    archive = Archive(tmp_path_factory.mktemp("tree"), "test", 1)
    archive.write({"wanted": tree, "other": np.ones(3)})
    found = archive.read(only=["wanted"])
    jax.tree.map(
        lambda a, b: np.testing.assert_array_equal(a, b, strict=True), found, {"wanted": tree}
    )


def test_nothing_but_a_model_is_ever_replaced(models, tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/cat.jpg").write_text("cat")
    savh.save(savh.build_index(np.ones((2, 1), np.uint8)), tmp_path / "index")
    for name in ("photos", "photos/cat.jpg", "index"):
        with pytest.raises((FileExistsError, ValueError), match=r"not a .*model"):
            savh.save(models[0], tmp_path / name)
    assert [path.read_text() for path in (tmp_path / "photos").iterdir()] == ["cat"]
    assert len(savh.load(tmp_path / "index")) == 2


@pytest.mark.parametrize(
    "step",
    ["orbax.checkpoint.PyTreeCheckpointHandler.finalize", "os.fsync", "pathlib.Path.replace"],
)
def test_an_interrupted_save_leaves_the_old_model(models, tmp_path, monkeypatch, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    savh.save(models[0], tmp_path)
    before = sorted(tmp_path.iterdir())
    monkeypatch.setattr(step, interrupt)
    with pytest.raises(KeyboardInterrupt):
        savh.save(models[1], tmp_path)
    assert_same(savh.load(tmp_path), models[0])
    assert sorted(tmp_path.iterdir()) == before


def test_a_write_that_the_system_refuses_is_a_clear_error_and_loses_nothing(tmp_path):
    archive = Archive(tmp_path, "test", 1)
    archive.write(np.arange(3))
    handler, limits = (
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (4 << 20, limits[1]))
    try:
        with pytest.raises(OSError, match=r"could not save to .* what was there is unchanged"):
            archive.write(np.random.default_rng(0).random(1 << 20))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert archive.read().tolist() == [0, 1, 2]


def test_damage_and_later_formats_are_named(models, tmp_path):
    savh.save(models[0], tmp_path)
    manifest = tmp_path / "savh.json"
    good = manifest.read_text()
    for text, message in [
        (good[:50], "damaged"),
        (json.dumps(json.loads(good) | {"version": 99}), "format version 99.*upgrade"),
        (good.replace('"crc32": ', '"crc32": 1'), "does not match its checksum"),
        (good.replace('"linear"', '"os.system"'), "damaged"),
    ]:
        manifest.write_text(text)
        with pytest.raises(ValueError, match=message):
            savh.load(tmp_path)
    manifest.write_text(good)
    for path in tmp_path.glob("arrays-*/**/d/*"):
        path.write_bytes(path.read_bytes()[:20])
    with pytest.raises(ValueError, match="damaged"):
        savh.load(tmp_path)
    with pytest.raises(FileNotFoundError):
        savh.load(tmp_path / "missing")


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    path = tmp_path / "codes.npy"
    path.write_text("old")
    with pytest.raises(ZeroDivisionError), replacing(path) as file:
        file.write(b"half" * (1 // 0))
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["old"]


def test_text_stays_text_in_csv_and_json_is_strict():
    rows = [{"=name": "=1+1", "score": -0.5}, {"=name": " @cmd, x", "score": float("nan")}]
    assert as_csv(rows).splitlines() == ["'=name,score", "'=1+1,-0.5", '"\' @cmd, x",']
    assert as_json({"a": np.array([1, np.nan]), "b": np.int8(2)}) == '{"a": [1.0, null], "b": 2}'
