import struct
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from savh_jax.data import assembly
from savh_jax.data.labels import as_label_matrix
from savh_jax.data.loading import load_dataset, load_matrix
from savh_jax.data.readers.sources import list_file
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

IMAGE, TEXT, LABELS = SET = small_set()
CLASSES = LABELS.argmax(axis=1) + 1
matlab_formats = pytest.mark.parametrize("write", [write_v5, write_v7, write_v73])
all_formats = pytest.mark.parametrize("write", [write_v5, write_v7, write_v73, write_hdf5])
ignore_view_note = pytest.mark.filterwarnings("ignore:.*took X")


def classic(arrays=SET, **parts):
    parts = parts or {"tr": slice(8), "te": slice(8, None)}
    named = zip("ITL", arrays, strict=False)
    return {f"{role}_{part}": array[rows] for role, array in named for part, rows in parts.items()}


def split_of(data):
    return [rows.tolist() for rows in (data.split.query, data.split.database, data.split.train)]


@ignore_view_note
@pytest.mark.parametrize(
    "name",
    [
        *("wiki_v5_class_ids.mat", "wiki_v5_one_hot.mat", "wiki_v73.mat", "wiki_cells.mat"),
        *("wiki_publisher", "wiki_publisher/raw_features.mat"),
    ],
)
def test_every_wiki_file_gives_the_same_arrays_and_relevance(data_dir, name):
    raw = scipy.io.loadmat(data_dir / "layouts" / "wiki_v5_class_ids.mat")
    image, text, classes = (np.vstack([raw[f"{role}_tr"], raw[f"{role}_te"]]) for role in "ITL")
    data = load_dataset(data_dir / "layouts" / name)
    np.testing.assert_array_equal(data.image, image)
    np.testing.assert_array_equal(data.text, text)
    matrix = as_label_matrix(data.labels).astype(np.float32)
    assert np.array_equal(matrix @ matrix.T > 0, classes == classes.T)
    if name != "wiki_cells.mat":
        assert split_of(data) == [list(range(2173, 2866)), *[list(range(2173))] * 2]


def test_lear_files_as_published(data_dir):
    data = load_dataset(data_dir / "layouts" / "corel5k_test_DenseSift.hvecs")
    assert (data.image.shape, data.text.shape, data.split) == ((499, 1000), (499, 260), None)
    assert set(data.text.sum(axis=1)) <= {1, 2, 3, 4, 5}  # Corel5k's keywords a picture


def test_files_from_matlab_itself_read_as_scipy_reads_them():
    folder = Path(scipy.io.__file__).parent / "matlab" / "tests" / "data"
    names = ("double", "matrix", "3dmatrix", "minus", "sparse", "sparsefloat", "multi", "bool")
    paths = [path for name in names for path in folder.glob(f"test{name}_[678]*.mat")]
    if not paths:
        pytest.skip("this SciPy was installed without its test files")
    for path in (*paths, folder / "logical_sparse.mat"):
        expected = {k: v for k, v in scipy.io.loadmat(path).items() if not k.startswith("__")}
        found = {variable.name: variable.read() for variable in list_file(path)}
        assert found.keys() == expected.keys()
        for name, array in found.items():
            np.testing.assert_array_equal(dense(array), dense(expected[name]))
    for path in folder.glob("test[cefos]*_[678]*.mat"):  # cells, structs, objects and functions
        assert all(variable.shape for variable in list_file(path))


@all_formats
def test_classic_files_keep_their_split(tmp_path, write):
    data = load_dataset(write(tmp_path / "a.mat", classic() | {"sampleInds": np.ones((1, 8))}))
    assert_holds(data, *SET)
    assert split_of(data) == [[8, 9, 10, 11], list(range(8)), list(range(8))]


@pytest.mark.parametrize(
    ("train", "database", "expected"),
    [
        ([5, 1, 2], range(9), [[9, 10, 11], list(range(9)), [5, 1, 2]]),
        ([7, 8], range(7), [[9, 10, 11], list(range(7)), [7, 8]]),
        ([8, 0], range(8), [[9, 10, 11], list(range(8)), [8, 0]]),
    ],
)
def test_training_rows_that_repeat_the_database_are_kept_once(tmp_path, train, database, expected):
    path = write_v7(tmp_path / "a.mat", classic(tr=train, db=list(database), te=[9, 10, 11]))
    data = load_dataset(path)
    assert_holds(data, *SET)
    assert split_of(data) == expected
    np.testing.assert_array_equal(load_matrix(path, role="text"), TEXT)


def test_queries_are_taken_out_of_a_database_that_holds_everything(tmp_path):
    path = write_v7(tmp_path / "a.mat", classic(tr=[1, 10], db=slice(None), te=[9, 10, 11]))
    with pytest.warns(UserWarning, match="find itself"):
        data = load_dataset(path)
    assert_holds(data, *SET)
    assert split_of(data) == [[9, 10, 11], list(range(9)), [1]]


@all_formats
def test_square_matrices(tmp_path, write):
    square = small_set(3, 3, 3)
    data = load_dataset(
        write(tmp_path / "a.mat", dict(zip(("XAll", "YAll", "LAll"), square, strict=True)))
    )
    assert_holds(data, *square)


def test_a_square_part_lies_as_the_other_part_does(tmp_path):
    arrays = classic(tr=slice(7), te=slice(7, None))  # I_te is 5×5
    assert_holds(load_dataset(write_v5(tmp_path / "a.mat", arrays)), *SET)
    turned = {name: array.T for name, array in arrays.items()}
    assert_holds(load_dataset(write_v5(tmp_path / "b.mat", turned)), *SET)


@matlab_formats
@pytest.mark.parametrize("turn", [False, True])
def test_views(tmp_path, write, turn):
    square = small_set(image_width=12)[0]
    views = [view.T if turn else view for view in (IMAGE, TEXT, square)]
    path = write(tmp_path / "a.mat", {"X": views, "gnd": CLASSES, "names": ["text", "sift"]})
    with pytest.warns(UserWarning, match="of 3 views") as notices:
        assert_holds(load_dataset(path), IMAGE, TEXT, CLASSES)
    assert "X{1} as the image" in str(notices[0].message)
    assert "X{2} as the text" in str(notices[1].message)
    assert_holds(load_dataset(path, image=3, text="X{1}"), square, IMAGE, CLASSES)
    with pytest.warns(UserWarning, match=r"took X\{1\} as the text"):
        assert_holds(load_dataset(path, image="2"), TEXT, IMAGE, CLASSES)
    with pytest.warns(UserWarning, match=r"took X\{2\} as the image"):
        assert_holds(load_dataset(path, text=1), TEXT, IMAGE, CLASSES)


@ignore_view_note
@pytest.mark.parametrize(
    ("labels", "expected"),
    [({"truelabel": [CLASSES[None]] * 2}, CLASSES), ({"Y": LABELS}, LABELS), ({}, None)],
)
def test_the_labels_of_views(tmp_path, labels, expected):
    path = write_v7(tmp_path / "a.mat", {"X": [IMAGE.T, TEXT.T]} | labels)
    assert_holds(load_dataset(path), IMAGE, TEXT, expected)


@matlab_formats
def test_sparse_variables_and_structs(tmp_path, write):
    arrays = classic((IMAGE, scipy.sparse.csr_array(TEXT), scipy.sparse.csr_array(LABELS)))
    data = load_dataset(write(tmp_path / "a.mat", {"data": arrays}))
    assert_holds(data, *SET)
    assert data.text.format == "csr"
    empty = scipy.sparse.csr_array((12, 4))
    data = load_dataset(write(tmp_path / "b.mat", {"I": IMAGE, "T": empty}))
    assert_holds(data, IMAGE, empty, None)


@all_formats
@pytest.mark.parametrize("shape", [(40, 30), (30, 30), (30, 40)])
def test_large_text_that_is_mostly_zeros_comes_sparse(tmp_path, monkeypatch, write, shape):
    monkeypatch.setattr(assembly, "_SPARSE_FROM_VALUES", 100)
    image, text = small_set(shape[0])[0], np.eye(*shape, k=2)
    data = load_dataset(write(tmp_path / "a.mat", {"I": image, "T": text}))
    assert data.text.format == "csr"
    assert_holds(data, image, text, None)


@pytest.mark.parametrize("name", ["", "mir-iall-vgg.mat", "mir-yall.mat"])
def test_dcmh_in_three_files_of_mixed_versions(tmp_path, name):
    write_v73(tmp_path / "mir-iall-vgg.mat", {"XAll": IMAGE})
    write_v73(tmp_path / "mir-iall.mat", {"IAll": np.zeros((2, 2, 3, 12))})
    write_v7(tmp_path / "mir-yall.mat", {"YAll": TEXT})
    write_v5(tmp_path / "mir-lall.mat", {"LAll": LABELS})
    if name:
        write_v5(tmp_path / "nus-lall.mat", {"LAll": LABELS[::-1]})
    assert_holds(load_dataset(tmp_path / name), *SET)


@pytest.mark.parametrize("image_name", ["X", "V"])
def test_dlfh(tmp_path, image_name):
    arrays = {"databaseL": LABELS[:9], "testL": LABELS[9:]}
    for name, array in ((image_name, IMAGE), ("Y", TEXT)):
        arrays |= {f"{name}Database": array[:9], f"{name}Test": array[9:]}
    data = load_dataset(write_v7(tmp_path / "a.mat", arrays))
    assert_holds(data, *SET)
    assert split_of(data) == [[9, 10, 11], list(range(9)), list(range(9))]


def test_lear(tmp_path):
    counts = np.abs(IMAGE * 100).astype(int)
    for part, rows in (("train", slice(8)), ("test", slice(8, None))):
        for kind, array in {"DenseSift": counts, "Hsv": counts + 1, "tags": TEXT}.items():
            write_vecs(tmp_path / f"mirflickr_{part}_{kind}.hvecs", array[rows])
        write_vecs(tmp_path / f"mirflickr_{part}_annot.hvecs", LABELS[rows])
        np.savetxt(tmp_path / f"mirflickr_{part}_classes.txt", LABELS[rows], "%d", "\t")
    data = load_dataset(tmp_path)
    assert_holds(data, counts, TEXT, LABELS)
    assert split_of(data)[0] == [8, 9, 10, 11]
    assert_holds(load_dataset(tmp_path, image="Hsv"), counts + 1, TEXT, LABELS)
    assert_holds(load_dataset(tmp_path / "mirflickr_test_Hsv.hvecs"), counts + 1, TEXT, LABELS)


def test_nuswide_keeps_its_ten_most_frequent_concepts(tmp_path):
    image, text = np.arange(28).reshape(14, 2), np.eye(14, 3, dtype=int)
    concepts = np.tri(14, 12, dtype=int)[:, ::-1]  # the last concept has 14 rows and the first 3
    concepts[4] = [1] + [0] * 11  # only a rare concept
    concepts[0] = 0

    def table(matrix, separator):
        return "".join("".join(f"{value}{separator}" for value in row) + "\r\n" for row in matrix)

    files = {
        "Low_Level_Features/BoW_int.dat": table(image, " "),
        "Low_Level_Features/Train_BoW_int.dat": "1 2",
        "NUS_WID_Tags/AllTags1k.txt": table(text, "\t"),
        "NUS_WID_Tags/AllTags81.txt": table(text, " "),
        "Groundtruth/TrainTestLabels/Labels_a_Train.txt": "1",
    }
    for column, name in enumerate("abcdefghijkl"):
        files[f"Groundtruth/AllLabels/Labels_{name}.txt"] = table(concepts[:, [column]], "")
    write_files(tmp_path, files)
    rows = [1, 2, 3, *range(5, 14)]
    data = load_dataset(tmp_path)
    assert_holds(data, image[rows], text[rows], concepts[rows][:, :1:-1])
    assert data.ids.tolist() == rows
    assert load_dataset(tmp_path, n_concepts=12).labels.shape == (13, 12)
    with pytest.raises(FileNotFoundError, match="Groundtruth"):
        load_dataset(tmp_path / "Low_Level_Features")
    write_files(tmp_path, {"Groundtruth/AllLabels/Labels_c.txt": "0\n1\n"})
    with pytest.raises(ValueError, match=r"Labels_c\.txt has 2"):
        load_dataset(tmp_path)


def test_variables_can_be_named(tmp_path):
    path = write_v5(tmp_path / "a.mat", {"cnn": IMAGE, "bow": TEXT, "cls": CLASSES})
    message = r"cnn \(12×5\), bow \(12×4\), cls \(12×1\).*image='NAME' in Python or --image NAME"
    with pytest.raises(ValueError, match=message):
        load_dataset(path)
    assert_holds(load_dataset(path, image="cnn", text="bow", labels="cls"), IMAGE, TEXT, CLASSES)
    with pytest.warns(UserWarning, match="left out bow, cls.*--labels"):
        assert_holds(load_dataset(path, image="cnn", text="none"), IMAGE, None, None)
    with pytest.raises(ValueError, match="no variable or file 'vgg'"):
        load_dataset(path, image="vgg")


def test_a_stem_names_all_the_parts_and_a_part_names_itself(tmp_path):
    path = write_v5(tmp_path / "a.mat", classic() | {"F_tr": -IMAGE[:8], "F_te": -IMAGE[8:]})
    assert_holds(load_dataset(path, image="F"), -IMAGE, TEXT, LABELS)
    assert_holds(load_dataset(path, image="F_te"), -IMAGE[8:], TEXT[8:], LABELS[8:])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": IMAGE, "Y": LABELS}, r"Y could be the text.*--text"),
        ({"XAll": IMAGE, "I": IMAGE}, r"more than one variable could be the image \(XAll, I\)"),
        ({"IAll": np.zeros((12, 3, 2, 2)), "YAll": TEXT}, "IAll is raw pixels"),
        ({"image": np.zeros((12, 3, 2, 2))}, "savh features"),
        ({"I": IMAGE, "T": TEXT[1:]}, "row counts differ: I is 12×5, T is 11×4"),
        ({"I": IMAGE * 1j}, "complex"),
        ({"I": IMAGE * np.nan}, "I has NaN in row 0"),
        ({"I": IMAGE, "L": CLASSES / 2}, "L: labels must be whole"),
        ({"I": IMAGE, "L": LABELS * 2}, "only 0 and 1"),
        (classic() | {"I_db": IMAGE}, r"the text \(T_tr, T_te\) has no database part"),
        (classic() | {"L_te": CLASSES[8:]}, "parts of the labels have different columns"),
        ({"X": [IMAGE, TEXT], "M": [TEXT, IMAGE]}, "several cell arrays"),
    ],
)
def test_unclear_files_are_refused(tmp_path, arrays, message):
    with pytest.raises(ValueError, match=message):
        load_dataset(write_v5(tmp_path / "a.mat", arrays))


def test_a_folder_of_two_sets_is_not_mixed(tmp_path):
    write_v5(tmp_path / "a.mat", classic())
    write_v5(tmp_path / "b.mat", classic())
    with pytest.raises(ValueError, match=r"a\.mat:I_tr .*b\.mat:I_tr"):
        load_dataset(tmp_path)


@pytest.mark.filterwarnings("error", "ignore:.*took X")
@matlab_formats
@pytest.mark.parametrize(
    ("layout", "spare"),
    [
        (classic(), {"X": -IMAGE, "Y": 1 - TEXT, "gnd": CLASSES, "i": np.ones((1, 1))}),
        (classic(), {"image": -IMAGE, "labels": CLASSES, "folds": [IMAGE, IMAGE]}),
        ({"XAll": IMAGE, "YAll": TEXT, "LAll": LABELS}, {"V": -IMAGE, "tags": 1 - TEXT}),
        ({"X": IMAGE, "Y": TEXT, "L": LABELS}, {"V": -IMAGE, "label": CLASSES}),
        ({"X": [IMAGE, TEXT], "gnd": LABELS}, {"features": -IMAGE, "y": CLASSES, "W": [TEXT]}),
    ],
)
def test_the_layout_decides_among_spare_variables(tmp_path, write, layout, spare):
    assert_holds(load_dataset(write(tmp_path / "a.mat", spare | layout)), *SET)


def test_dscmr(tmp_path):
    for part, rows in (("train", slice(8)), ("test", slice(8, None))):
        for stem, array in {"img": IMAGE, "txt": TEXT, "img_lab": CLASSES}.items():
            write_v5(tmp_path / f"{part}_{stem}.mat", {f"{part}_{stem}": array[rows]})
    assert_holds(load_dataset(tmp_path), IMAGE, TEXT, CLASSES)


@pytest.mark.parametrize("labels", [CLASSES, LABELS, LABELS.T])
@pytest.mark.parametrize("turn", [False, True])
def test_labels_under_an_unknown_name_are_pointed_out(tmp_path, labels, turn):
    image, text = (IMAGE.T, TEXT.T) if turn else (IMAGE, TEXT)
    path = write_v5(tmp_path / "a.mat", {"s": {"I": image, "T": text, "kinds": labels, "k": 7}})
    with pytest.warns(UserWarning, match=r"left out s\.kinds; .*--labels"):
        assert load_dataset(path).labels is None
    assert len(load_dataset(path, labels="kinds").labels) == 12


def test_a_label_file_under_an_unknown_name_is_pointed_out(tmp_path):
    np.save(tmp_path / "image.npy", IMAGE)
    write_files(tmp_path, {"species.txt": "cat\n" * 12, "README.txt": "hello"})
    with pytest.warns(UserWarning, match=r"left out species\.txt; "):
        load_dataset(tmp_path)


def test_matlab_objects_do_not_hide_the_matrices(tmp_path):
    """A `string` or `table` is of class 17: flags, three names and a matrix, with no shape."""
    path = write_v5(tmp_path / "a.mat", {"ids": np.ones((1, 1), np.uint32)})
    names = b"".join(struct.pack("<II8s", 1, len(n), n) for n in (b"note", b"MCOS", b"string"))
    body = struct.pack("<4I", 6, 8, 17, 0) + names + path.read_bytes()[128:]
    raw = write_v5(path, classic()).read_bytes()
    path.write_bytes(raw[:128] + struct.pack("<II", 14, len(body)) + body + raw[128:])
    assert_holds(load_dataset(path), *SET)
