import json
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse

from savh_jax.data.dataset import Dataset, Split
from savh_jax.data.loading import load_dataset, load_labels, load_matrix, save_dataset
from tests.data.writers import assert_holds, dense, small_set, write_files, write_v5, write_vecs

IMAGE, TEXT, LABELS = small_set()


def test_the_built_in_set():
    data = load_dataset("emoji")
    assert (data.image.shape, data.text.shape) == ((1911, 384), (1911, 1060))
    assert len(np.unique(data.labels)) == 99
    assert "grinning face" in data.captions[data.ids.tolist().index("😀")]


def test_saving_keeps_everything(tmp_path):
    data = Dataset(
        image=IMAGE.astype(np.float16),
        text=scipy.sparse.csr_array(TEXT),
        labels=np.array(["cat", "dog"] * 6, object),
        ids=[f"{row:03}" for row in range(12)],
        captions=np.array(["猫", ""] * 6, np.dtypes.StringDType()),
        side={"place": IMAGE[:, :2], "author": scipy.sparse.csr_array(LABELS)},
        split=Split([3, 0], [1, 2, 5], [5, 7]),
    )
    save_dataset(data, tmp_path / "new" / "set.npz")
    back = load_dataset(tmp_path / "new" / "set.npz")
    assert_holds(back, data.image, TEXT, data.labels)
    assert (back.image.dtype, back.text.format) == (np.float16, "csr")
    assert (back.ids[7], back.captions[:2].tolist()) == ("007", ["猫", ""])
    np.testing.assert_array_equal(back.side["place"], IMAGE[:, :2])
    np.testing.assert_array_equal(back.side["author"].toarray(), LABELS)
    parts = (back.split.query, back.split.database, back.split.train)
    assert [part.tolist() for part in parts] == [[3, 0], [1, 2, 5], [5, 7]]


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    save_dataset(Dataset(IMAGE), tmp_path / "set.npz")

    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError("no space left")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="no space"):
        save_dataset(Dataset(TEXT), tmp_path / "set.npz")
    assert [path.name for path in tmp_path.iterdir()] == ["set.npz"]
    assert_holds(load_dataset(tmp_path / "set.npz"), IMAGE, None, None)


def test_what_cannot_be_read_back_is_not_saved(tmp_path):
    with pytest.raises(ValueError, match=r"must end in \.npz"):
        save_dataset(Dataset(IMAGE), tmp_path / "set.mat")
    with pytest.raises(ValueError, match="captions must be all text"):
        save_dataset(Dataset(IMAGE, captions=["a", None] * 6), tmp_path / "set.npz")


def test_format_versions(tmp_path):
    save_dataset(Dataset(IMAGE), tmp_path / "ours.npz")
    with np.load(tmp_path / "ours.npz") as archive:
        assert archive["format_version"] == 1
    np.savez_compressed(tmp_path / "plain.npz", image=IMAGE, text=TEXT)
    assert_holds(load_dataset(tmp_path / "plain.npz"), IMAGE, TEXT, None)
    np.savez(tmp_path / "newer.npz", image=IMAGE, format_version=2)
    with pytest.raises(ValueError, match=r"format version 2.*upgrade"):
        load_dataset(tmp_path / "newer.npz")


def test_pickles_are_refused_and_stray_ones_do_no_harm(tmp_path):
    objects = np.array([{"a": 1}] * 12)
    np.savez(tmp_path / "stray.npz", image=IMAGE, notes=objects)
    assert_holds(load_dataset(tmp_path / "stray.npz", labels="none"), IMAGE, None, None)
    np.savez(tmp_path / "set.npz", image=IMAGE, captions=objects)
    np.save(tmp_path / "set.npy", objects[:, None])
    for name in ("set.npz", "set.npy"):
        with pytest.raises(ValueError, match=r"set.np. cannot be read.*[Oo]bject"):
            load_dataset(tmp_path / name)


def test_our_own_files_are_never_transposed(tmp_path):
    np.savez(tmp_path / "set.npz", image=IMAGE, text=TEXT.T)
    with pytest.raises(ValueError, match="row counts differ: image is 12×5, text is 4×12"):
        load_dataset(tmp_path / "set.npz")


def test_a_folder_of_single_matrices(tmp_path):
    np.save(tmp_path / "image.npy", IMAGE)
    scipy.sparse.save_npz(tmp_path / "text.npz", scipy.sparse.csc_matrix(TEXT))
    write_files(tmp_path, {"labels.txt": "label\n" + "big cat\ndog\n" * 6, "README.txt": "hello"})
    assert_holds(load_dataset(tmp_path), IMAGE, TEXT, ["big cat", "dog"] * 6)


def test_an_option_can_name_another_file(tmp_path):
    np.save(tmp_path / "vgg.npy", IMAGE)
    np.savetxt(tmp_path / "topics.csv", TEXT, delimiter=",")
    data = load_dataset(tmp_path / "vgg.npy", text=tmp_path / "topics.csv")
    assert_holds(data, IMAGE, TEXT, None)


def test_one_matrix_of_a_data_set(tmp_path):
    path = write_v5(tmp_path / "set.mat", {"I": IMAGE.T, "T": TEXT.T, "L": LABELS})
    np.testing.assert_array_equal(load_matrix(path), IMAGE)
    np.testing.assert_array_equal(load_matrix(path, role="text"), TEXT)
    np.testing.assert_array_equal(load_labels(path), LABELS)
    path = write_v5(tmp_path / "odd.mat", {"a": IMAGE, "b": TEXT})
    np.testing.assert_array_equal(load_matrix(path, variable="b"), TEXT)
    with pytest.raises(ValueError, match=r"a \(12×5\), b \(12×4\).*--variable"):
        load_matrix(path)


def test_picture_features_never_stand_in_for_text(tmp_path):
    save_dataset(Dataset(IMAGE), tmp_path / "set.npz")
    with pytest.raises(ValueError, match="usual name for the text"):
        load_matrix(tmp_path / "set.npz", role="text")


def test_a_npy_file_stays_on_disk(tmp_path):
    np.save(tmp_path / "a.npy", IMAGE)
    matrix = load_matrix(tmp_path / "a.npy")
    assert isinstance(matrix.base, np.memmap)
    np.testing.assert_array_equal(matrix, IMAGE)


@pytest.mark.parametrize(
    ("name", "types"),
    [("a.hvecs", ("<u2", "<u2")), ("a.hvecs32", ("<u4", "<u4")), ("a.fvec", ("<u4", "<f4"))],
)
def test_vector_files(tmp_path, name, types):
    matrix = np.array([[1, 0, 65535], [3, 3, 3]])
    assert load_matrix(write_vecs(tmp_path / name, matrix, *types)).tolist() == matrix.tolist()


@pytest.mark.parametrize(
    ("files", "name", "error", "message"),
    [
        ({}, "absent.npz", FileNotFoundError, "no file or folder"),
        ({"a.npz": ""}, "a.npz", ValueError, "is empty"),
        ({"a.pkl": "x"}, "a.pkl", ValueError, "not a kind of file"),
        ({"a.mat": "<html>Not found</html>"}, "a.mat", ValueError, "a.mat cannot be read"),
        ({"p/a.jpg": "", "p/metadata.csv": "x"}, "p", ValueError, "savh features"),
        ({"p/notes.md": "x"}, "p", ValueError, "holds no arrays"),
    ],
)
def test_paths_that_hold_no_data_set(tmp_path, files, name, error, message):
    with pytest.raises(error, match=message):
        load_dataset(write_files(tmp_path, files) / name)


def test_reading_the_built_in_set_imports_no_heavy_library():
    script = (
        "import json, sys, savh_jax.data.pictures, savh_jax.data.loading as loading;"
        "loading.load_dataset('emoji'); print(json.dumps(list(sys.modules)))"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert not {"jax", "pandas", "h5py", "scipy.sparse"} & set(json.loads(run.stdout))


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia"])
def test_every_sparse_form_that_scipy_saves(tmp_path, form):
    scipy.sparse.save_npz(tmp_path / "a.npz", scipy.sparse.csr_array(TEXT).asformat(form))
    np.testing.assert_array_equal(dense(load_matrix(tmp_path / "a.npz", role="text")), TEXT)
