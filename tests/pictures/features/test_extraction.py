import subprocess
import sys
import textwrap

import numpy as np
import pytest

import savh_jax as savh
from savh_jax.pictures.features import extraction
from savh_jax.pictures.features.extraction import extract, query_features, resumable
from savh_jax.pictures.features.extractors import make_extractor
from savh_jax.pictures.features.settings import FeatureSettings
from tests.pictures.features.samples import SIZE, picture, write_checkpoint, write_pictures


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")
    write_checkpoint(folder)
    return {"weights": folder, "size": SIZE}


@pytest.fixture
def decoded(monkeypatch):
    """The files that have been decoded."""
    paths, decode = [], extraction.square_pixels
    monkeypatch.setattr(extraction, "square_pixels", lambda p, *a: paths.append(p) or decode(p, *a))
    return paths


def test_rows_keep_their_order_around_unreadable_files(tmp_path, tiny):
    paths = sorted(write_pictures(tmp_path, range(25), None).iterdir())
    paths[3].write_bytes(paths[3].read_bytes()[:200])
    paths[40].unlink()
    extractor = make_extractor(FeatureSettings(**tiny), paths)
    features, rows, unreadable = extract(extractor, paths)
    assert rows.tolist() == [row for row in range(75) if row not in (3, 40)]
    assert "truncated" in unreadable[3].lower()
    assert "No such file" in unreadable[40]
    alone = query_features(extractor, [paths[row] for row in rows])
    np.testing.assert_allclose(features, alone, atol=1e-4)


def test_a_killed_run_resumes_but_not_for_a_file_that_changed(tmp_path, tiny, decoded):
    folder, out = write_pictures(tmp_path / "pictures", range(25)), tmp_path / "set.npz"
    dies_after_a_save = f"""
        import os, savh_jax
        from savh_jax.storage.archive import Archive
        write = Archive.write
        Archive.write = lambda *given, **named: (write(*given, **named), os._exit(9))
        savh_jax.extract_features({str(folder)!r}, {str(out)!r}, size={SIZE},
                                  weights={str(tiny["weights"])!r})
    """
    assert (
        subprocess.run([sys.executable, "-c", textwrap.dedent(dies_after_a_save)]).returncode == 9
    )
    assert not out.exists()
    picture("red", 99).save(folder / "blue0.png")
    savh.extract_features(folder, out, **tiny)
    assert len(decoded) == 75 - 32 + 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["pictures", "set.npz"]
    unbroken = savh.extract_features(folder, **tiny)
    np.testing.assert_allclose(savh.load_dataset(out).image, unbroken.image, atol=1e-5)


def test_features_from_other_weights_are_not_resumed(tmp_path, tiny, decoded):
    paths = sorted(write_pictures(tmp_path / "pictures", range(22), None).iterdir())
    write_checkpoint(tmp_path / "other", seed=1)
    with resumable(tmp_path / "out", len(paths)) as journal:
        for weights in (tiny["weights"], tiny["weights"], tmp_path / "other"):
            extract(make_extractor(FeatureSettings(weights=weights, size=SIZE), []), paths, journal)
    assert len(decoded) == 2 * len(paths)


def test_a_folder_that_only_has_the_checkpoints_name_is_left_alone(tmp_path, tiny):
    folder = write_pictures(tmp_path / "set.npz.partial", range(1))
    with pytest.raises(FileExistsError, match="not a saved checkpoint"):
        savh.extract_features(folder, tmp_path / "set.npz", **tiny)
    assert len(list(folder.iterdir())) == 4


def test_a_data_set_stays_aligned_and_names_what_was_skipped(tmp_path, tiny):
    folder = write_pictures(tmp_path, range(2))
    (folder / "blue1.png").write_text("not a picture")
    (folder / "green0.png").unlink()
    with pytest.warns(UserWarning, match="skipped") as caught:
        data = savh.extract_features(folder, label_column="colour", **tiny)
    assert [str(warning.message) for warning in caught] == [
        "skipped the text of 1 picture not found: green0.png",
        "skipped 1 unreadable picture: blue1.png (it is not in a known picture format)",
    ]
    assert data.ids.tolist() == ["blue0.png", "green1.png", "red0.png", "red1.png"]
    assert data.labels.tolist() == ["blue", "green", "red", "red"]
    assert data.captions[1] == "green thing"
    assert data.text.toarray().tolist() == [[1, 0, 0, 1], [0, 1, 0, 1], [0, 0, 1, 1], [0, 0, 1, 1]]


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("set.txt", {}, "must end in .npz"),
        ("there.npz", {}, "--overwrite"),
        ("set.npz", {"sise": 3}, "did you mean 'size'"),
        ("set.npz", {"extractor": "surf"}, "unknown extractor"),
        ("set.npz", {"extractor": "sift"}, "weights does not apply"),
        ("set.npz", {"min_count": 0}, "min_count must be at least 1"),
    ],
)
def test_mistakes_are_refused_before_any_work(tmp_path, tiny, decoded, out, options, message):
    (tmp_path / "there.npz").touch()
    with pytest.raises((ValueError, FileExistsError), match=message):
        savh.extract_features(write_pictures(tmp_path, range(1)), tmp_path / out, **tiny | options)
    assert not decoded
