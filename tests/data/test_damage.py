"""A file that cannot be read gives one line, which names it and the real cause."""

import h5py
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from savh_jax.data.dataset import Dataset
from savh_jax.data.loading import load_dataset, load_labels, load_matrix, save_dataset
from savh_jax.data.pictures import read_collection
from tests.data.writers import (
    assert_holds,
    small_set,
    write_files,
    write_hdf5,
    write_v5,
    write_v7,
    write_v73,
    write_vecs,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*took X")

IMAGE, TEXT, LABELS = SET = small_set()
COUNTS = np.arange(60).reshape(12, 5)
SPARSE = scipy.sparse.csr_array(TEXT)
ARRAYS = {"YAll": SPARSE, "LAll": LABELS, "XAll": IMAGE}  # last, so that any cut loses the image
FILES = {
    "ours.npz": lambda path: save_dataset(Dataset(IMAGE, SPARSE, LABELS), path),
    "deflated.npz": lambda path: np.savez_compressed(path, image=IMAGE, text=TEXT, labels=LABELS),
    "v7.mat": lambda path: write_v7(path, ARRAYS),
    "cells7.mat": lambda path: write_v7(path, {"y": LABELS, "X": [IMAGE, SPARSE]}),
    "v6.mat": lambda path: write_v5(path, ARRAYS),
    "cells6.mat": lambda path: write_v5(path, {"s": {"a": 1}, "y": LABELS, "X": [IMAGE, SPARSE]}),
    "v73.mat": lambda path: write_v73(path, ARRAYS, compression="gzip", chunks=(2, 6)),
    "cells73.mat": lambda path: write_v73(path, {"y": LABELS, "X": [IMAGE, SPARSE]}),
    "plain.h5": lambda path: write_hdf5(path, ARRAYS | {"YAll": TEXT}),
    "one.npy": lambda path: np.save(path, IMAGE),
    "one.hvecs": lambda path: write_vecs(path, COUNTS),
}
TABLES = {
    "a.csv": 'file_name,caption\na.jpg,"a cat, asleep"\nb.jpg,"café"\n',
    "a.tsv": "file_name\tcaption\na.jpg\t['cat', 'nap']\nb.jpg\tcafé\n",
    "a.jsonl": '{"file_name": "a.jpg", "tags": ["cat"]}\n{"file_name": "b.jpg", "tags": "é"}\n',
    "a.json": '{"images": [{"id": 1, "file_name": "a.jpg"}], '
    '"annotations": [{"image_id": 1, "caption": "café"}]}',
}
places = st.integers(0, 2**20)
changes = st.lists(st.tuples(places, st.integers(1, 255)), min_size=1, max_size=3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damage")
    for name, write in FILES.items():
        write(folder / name)
        load_dataset(folder / name)
    return write_files(folder, {"pictures/a.jpg": "", "pictures/b.jpg": ""})


def corrupt(raw, changes):
    damaged = bytearray(raw)
    for place, mask in changes:
        damaged[place % len(raw)] ^= mask
    return bytes(damaged)


def load_or_none(folder, name, content):
    path = folder / f"damaged-{name}"
    path.unlink(missing_ok=True)  # an earlier example may still have it mapped
    path.write_bytes(content)
    try:
        return load_dataset(path)
    except ValueError as error:
        message = str(error)
    assert path.name in message
    assert "\n" not in message
    return None


@pytest.mark.parametrize("name", [name for name in FILES if name != "one.hvecs"])
@given(place=places)
def test_a_truncated_file_is_refused(folder, name, place):
    raw = (folder / name).read_bytes()
    assert load_or_none(folder, name, raw[: place % len(raw)]) is None


def test_a_vector_file_is_refused_unless_it_is_cut_between_rows(folder):
    raw = (folder / "one.hvecs").read_bytes()
    for length in range(len(raw)):
        data = load_or_none(folder, "one.hvecs", raw[:length])
        if length and length % 12 == 0:
            np.testing.assert_array_equal(data.image, COUNTS[: length // 12])
        else:
            assert data is None


@pytest.mark.parametrize("name", TABLES)
@given(changes=changes, place=places, cut=st.booleans())
def test_a_damaged_caption_table_is_refused_or_well_formed(folder, name, changes, place, cut):
    raw = TABLES[name].encode()
    (folder / name).write_bytes(raw[: place % len(raw)] if cut else corrupt(raw, changes))
    message = name
    try:
        texts = read_collection(folder / "pictures", folder / name).texts
        assert [type(text) for text in texts] == [str, str]
    except ValueError as error:
        message = str(error)
    assert name in message


@pytest.mark.parametrize(
    ("part", "value"),
    [("indices", [0, 9]), ("indptr", [0, 5, 2]), ("shape", [3, 2])],
)
def test_a_sparse_matrix_must_fit_its_shape(tmp_path, part, value):
    parts = {"data": [1, 1], "indices": [0, 1], "indptr": [0, 1, 2], "shape": [2, 2], part: value}
    np.savez(tmp_path / "a.npz", **parts)
    with pytest.raises(ValueError, match=r"a\.npz cannot be read"):
        load_matrix(tmp_path / "a.npz")


@pytest.mark.parametrize("name", ["ours.npz", "deflated.npz", "v7.mat"])
def test_a_changed_value_fails_its_checksum(folder, name):
    raw = (folder / name).read_bytes()
    place = raw.index(b"image.npy") + 250 if name.endswith(".npz") else len(raw) - 100
    assert load_or_none(folder, name, corrupt(raw, [(place, 1)])) is None


def test_a_cut_in_a_spare_variable_does_not_hide_the_labels(folder):
    raw = write_v5(folder / "a.mat", {"I": IMAGE, "T": TEXT, "w": np.ones((99, 9)), "L": LABELS})
    assert load_or_none(folder, "a.mat", raw.read_bytes()[:3000]) is None


@pytest.mark.parametrize("suffix", [".npz", ".npy", ".mat", ".h5", ".hvecs", ".csv"])
def test_a_git_lfs_pointer_is_named(tmp_path, suffix):
    write_files(tmp_path, {f"a{suffix}": "version https://git-lfs.github.com/spec/v1\nsize 9\n"})
    with pytest.raises(ValueError, match="git lfs pull"):
        load_labels(tmp_path / f"a{suffix}")


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_an_hdf5_file_that_this_process_has_open(folder, mode):
    with h5py.File(folder / "plain.h5", mode) as file:
        assert_holds(load_dataset(folder / "plain.h5"), *SET)
        assert file["XAll"].shape == IMAGE.shape


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}])
def test_hdf5_chunks_that_were_never_written_are_mentioned(tmp_path, options):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("image", (4, 1), "f8", chunks=(2, 1), **options)[:2] = 1
    with pytest.warns(UserWarning, match="a part of /image was never written"):
        assert load_matrix(tmp_path / "a.h5").tolist() == [[1], [1], [0], [0]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("compression", ["gzip", "lzf"])
def test_compressed_hdf5_is_read_with_no_warning(tmp_path, compression):
    path = write_hdf5(tmp_path / "a.h5", {"I": IMAGE}, compression=compression, chunks=(5, 2))
    np.testing.assert_array_equal(load_matrix(path), IMAGE)


def test_a_missing_hdf5_plug_in_is_named(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        image = file.create_dataset("I", (2, 2), "f8", compression=32001, allow_unknown_filter=True)
        image.id.write_direct_chunk((0, 0), b"packed")
    with pytest.raises(ValueError, match=r"plug-in filter.*32001.*hdf5plugin"):
        load_dataset(tmp_path / "a.h5")
