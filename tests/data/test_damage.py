"""A damaged file gives one error that names it: no crash, no huge allocation and no wrong data."""

import contextlib
import io
import struct
import tracemalloc
import zipfile

import h5py
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from savh_jax.data.dataset import Dataset
from savh_jax.data.loading import load_dataset, load_matrix, save_dataset
from savh_jax.data.pictures import read_collection
from tests.data.writers import (
    assert_holds,
    dense,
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
    "one.csv": lambda path: np.savetxt(path, IMAGE, "%.3f", ",", header="a,b,c,d,e", comments=""),
}
WITH_CHECKSUMS = ("ours.npz", "deflated.npz", "v7.mat", "cells7.mat")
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
        load_dataset(folder / name)  # also does the imports, which would count as allocations
    return write_files(folder, {"pictures/a.jpg": "", "pictures/b.jpg": ""})


def corrupt(raw, changes):
    """Change bytes at or next to those in use: an HDF5 file is mostly spare zeros."""
    damaged = bytearray(raw)
    used = np.flatnonzero(np.convolve(np.frombuffer(raw, np.uint8) > 0, np.ones(4))[: len(raw)])
    for place, mask in changes:
        damaged[used[place % len(used)]] ^= mask
    return bytes(damaged)


@contextlib.contextmanager
def little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def load_or_none(folder, name, content):
    path = folder / f"damaged-{name}"
    path.unlink(missing_ok=True)  # an earlier example may still have it mapped
    path.write_bytes(content)
    with little_memory():
        try:
            return load_dataset(path)
        except ValueError as error:
            message = str(error)
    assert path.name in message
    assert "\n" not in message
    return None


@pytest.mark.parametrize("name", [name for name in FILES if name not in ("one.hvecs", "one.csv")])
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


@pytest.mark.parametrize("name", WITH_CHECKSUMS)
@settings(max_examples=80)
@given(changes=changes)
def test_a_file_with_checksums_is_refused_or_read_rightly(folder, name, changes):
    data = load_or_none(folder, name, corrupt((folder / name).read_bytes(), changes))
    if data is not None:
        assert_holds(data, *SET)


@pytest.mark.parametrize("name", [name for name in FILES if name not in WITH_CHECKSUMS])
@settings(max_examples=60)
@given(changes=changes)
def test_a_file_without_checksums_is_refused_or_well_formed(folder, name, changes):
    """No reader can know that a stored value has changed, but it can keep to the file's size."""
    data = load_or_none(folder, name, corrupt((folder / name).read_bytes(), changes))
    if data is not None:
        assert np.isfinite(dense(data.image)).all()
        assert 0 < len(data) <= 13


@pytest.mark.parametrize("name", TABLES)
@given(changes=changes, place=places, cut=st.booleans())
def test_a_damaged_caption_table_is_refused_or_well_formed(folder, name, changes, place, cut):
    raw = TABLES[name].encode()
    (folder / name).write_bytes(raw[: place % len(raw)] if cut else corrupt(raw, changes))
    message = name
    with little_memory():
        try:
            texts = read_collection(folder / "pictures", folder / name).texts
            assert [type(text) for text in texts] == [str, str]
        except ValueError as error:
            message = str(error)
    assert name in message


def test_sizes_that_the_file_cannot_back_are_refused(folder):
    header = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**3)}
    np.lib.format.write_array_header_1_0(header, claim)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("image.npy", header.getvalue())
    tall = (
        (folder / "v6.mat").read_bytes().replace(struct.pack("<ii", 12, 5), b"\xff\xff\xff\x7f" * 2)
    )
    for name, content in {
        "a.npy": header.getvalue(),
        "a.npz": archive.getvalue(),
        "a.mat": tall,
        "a.fvec": b"\xff\xff\xff\x7f" + bytes(16),
    }.items():
        assert load_or_none(folder, name, content) is None


@pytest.mark.parametrize("chunks", [None, (2, 1000)])
def test_a_half_written_hdf5_file_is_not_filled_with_zeros(tmp_path, chunks):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        image = file.create_dataset("image", (10**6, 1000), "f8", chunks=chunks)
        if chunks:
            image[:2] = 1
    with little_memory(), pytest.raises(ValueError, match="a part of /image is missing"):
        load_dataset(tmp_path / "a.h5")


@pytest.mark.parametrize(
    ("part", "value"),
    [("indices", [0, 9]), ("indptr", [0, 5, 2]), ("indptr", [0, 7, 0]), ("shape", [2, 10**12])],
)
def test_a_sparse_matrix_must_fit_its_shape(tmp_path, part, value):
    parts = {"data": [1, 1], "indices": [0, 1], "indptr": [0, 1, 2], "shape": [2, 2], part: value}
    np.savez(tmp_path / "a.npz", **parts)
    with pytest.raises(ValueError, match="sparse matrix"):
        load_matrix(tmp_path / "a.npz")
