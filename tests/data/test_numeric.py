import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from savh_jax.data import numeric
from savh_jax.data.loading import load_labels, load_matrix
from tests.data.writers import small_set, write_files


def read(folder, content, load=load_matrix):
    return load(write_files(folder, {"a.csv": content}) / "a.csv").tolist()


@pytest.mark.parametrize(
    "content",
    [
        "0.1,-2,3\n4,5.5,6",
        "\ufeff0.1;-2;3;\r\n;;;\r\n4;5.5;6;\r\n",
        " 0.1  -2 3e0 \r\r4 5.5 6\r",
        "0.1\t-2\t3\t\n4\t5.5\t6\t\n",
        '"0.1","-2","3"\n"4","5.5","6"\n',
        "0.1, -2, 3\n# a note\n4, 5.5, 6\n",
        "Features of 2024\nExported,today\n\na,b,c\n0.1,-2,3\n4,5.5,6\n",
        "a;b;c\n0,1;-2;3\n4;5,5;6\n",
        "0,1,2\n0.1,-2,3\n4,5.5,6\n",
        ",0,1,2\n0,0.1,-2,3\n1,4,5.5,6\n",
        "ID,a,b,c\n17,0.1,-2,3\n18,4,5.5,6\n",
        "001.jpg,0.1,-2,3\n002.jpg,4,5.5,6\n",
        '"V1" "V2" "V3"\n"1" 0.1 -2 3\n"2" 4 5.5 6\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == [[0.1, -2, 3], [4, 5.5, 6]]


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("index", [False, True])
def test_the_numbering_that_pandas_adds_is_not_data(tmp_path, header, index):
    for matrix in small_set():
        matrix = matrix if matrix.min() < 0 else matrix.astype(int)
        content = pd.DataFrame(matrix).to_csv(header=header, index=index)
        assert read(tmp_path, content) == matrix.tolist()


def test_a_first_row_of_small_counts_is_data(tmp_path):
    assert read(tmp_path, "0,1,2\n2,0,1\n") == [[0, 1, 2], [2, 0, 1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,2,3\n\n4,5\n", "line 3 has 2 values, but the first row has 3"),
        ("1,,3\n4,5,6\n", "line 1, column 2: the value is missing"),
        ("a,b,c\n1,2,\n4,5,\n", "line 2, column 3: the value is missing"),
        ("#DIV/0!,2\n4,5\n", "line 1, column 1: '#DIV/0!' is not a plain number"),
        ("NA,NA\n4,5\n", "line 1, column 1: 'NA'"),
        ("1,2,3\n4,5x,6\n", "line 2, column 2: '5x'"),
        ("1,300;2\n4;5\n", "'1,300' is not a plain number"),
        ('"1,300",2\n4,5\n', "'1,300' is not a plain number"),
        ("a,b,Label\n1,2,0\n3,4,1\n", "column 'Label'"),
        ("file_name,caption\na.jpg,a cat\n", "not a table of numbers"),
        ("1,2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_faults_are_named_and_no_row_is_dropped(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1\n0\n2\n", [1, 0, 2]),
        ("id,label\na.jpg,2\nb.jpg,1\n", [2, 1]),
        ("Class\nclass 1\nbig dog\n", ["class 1", "big dog"]),
        ("0 1\n1 1\n", [[0, 1], [1, 1]]),
    ],
)
def test_labels(tmp_path, content, expected):
    assert read(tmp_path, content, load_labels) == expected


@given(
    matrix=arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-1e30, 1e30)),
    separator=st.sampled_from(",;\t |"),
)
def test_every_digit_survives_across_blocks(tmp_path_factory, matrix, separator):
    path = tmp_path_factory.getbasetemp() / "digits.txt"
    np.savetxt(path, matrix, delimiter=separator)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(numeric, "VALUES_PER_BLOCK", 32)
        np.testing.assert_array_equal(load_matrix(path), matrix)
