import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from savh_jax.data.labels import as_label_matrix, pack_labels
from savh_jax.retrieval.metrics import share_label

ONE_HOT = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 1], [0, 1, 0]])
FORMS = {
    "from 0": [1, 0, 2, 1],
    "from -1": np.array([0, -1, 1, 0], np.int8),
    "huge numbers": [2**60 + 1, 2**60, 2**60 + 2, 2**60 + 1],
    "MATLAB column": np.array([[2.0], [1.0], [3.0], [2.0]]),
    "sparse column": scipy.sparse.csc_matrix([[1], [0], [2], [1]]),
    "names": ["chat", "bär", "猫", "chat"],
    "padded names": np.array(["cat ", "bear", "dog ", " cat"]),
    "bytes": np.array([name.encode() for name in ("chat", "bär", "猫", "chat")]),
    "objects of bytes": np.array([name.encode() for name in ("c", "bär", "猫", "c")], object),
    "table column": pd.Series(["cat", "bear", "dog", "cat"], dtype="category"),
    "table": pd.DataFrame(ONE_HOT).astype({0: bool, 1: float}),
    "one-hot": ONE_HOT,
    "booleans": ONE_HOT > 0,
    "signs": 2.0 * ONE_HOT - 1,
    "np.matrix": scipy.sparse.csr_matrix(ONE_HOT).todense(),
    "sparse": scipy.sparse.coo_array(ONE_HOT),
}


def shared(*label_sets):
    first, second = pack_labels(*label_sets)
    return share_label(first[:, None], second[None])


@pytest.mark.parametrize("form", FORMS)
def test_every_form_means_the_same(form):
    assert as_label_matrix(FORMS[form]).tolist() == (ONE_HOT > 0).tolist()
    np.testing.assert_array_equal(shared(FORMS[form], FORMS[form]), ONE_HOT @ ONE_HOT.T > 0)


def test_classes_are_matched_across_sets():
    assert shared(["b", "z"], ["a", "b"]).tolist() == [[False, True], [False, False]]
    assert shared([7.0], np.array([[3], [7]], np.uint8)).tolist() == [[False, True]]


def test_items_without_a_label_match_nothing():
    assert shared(["", "a"], ["", "a"]).tolist() == [[False, False], [False, True]]
    assert not shared(np.zeros((2, 3)), np.zeros((2, 3))).any()


@given(st.sampled_from([2, 32, 33, 600]), st.sampled_from([0.003, 0.02, 0.5]), st.integers(0, 99))
def test_packed_labels_keep_relevance(n_classes, share, seed):
    first, second = np.random.default_rng(seed).random((2, 200, n_classes)) < share
    expected = first.astype(float) @ second.T > 0
    np.testing.assert_array_equal(shared(first, scipy.sparse.csr_array(second)), expected)


def test_very_many_classes_stay_small():
    n = 100_000
    assert pack_labels(np.arange(n))[0].shape == (n, 1)
    two_each = scipy.sparse.eye_array(n, 10 * n) + scipy.sparse.eye_array(n, 10 * n, k=n)
    assert pack_labels(two_each)[0].shape == (n, 2)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([1, np.nan], "row 1 has nan"),
        ([1, 2.5], "row 1 has 2.5"),
        (pd.Series(["a", None]), "row 1"),
        (["a", np.nan], "row 1 has nan"),
        ([1, None], "row 1 has None"),
        ([[0, 1], [np.nan, 0]], "NaN in row 1"),
        ([[1, 2, 3]], "class numbers go in a single column"),
        ([[0, -1], [1, -1]], "only 0 and 1, or only -1 and 1"),
        ([[1], [1, 2]], "different lengths"),
        ([["a", "b"], ["c", "d"]], "real numbers"),
        (np.zeros((2, 2, 2)), "a row an item"),
        (None, "missing"),
    ],
)
def test_unclear_labels_are_refused(labels, message):
    with pytest.raises(ValueError, match=message):
        as_label_matrix(labels)


@pytest.mark.parametrize("other", [[0, 1], ["a"], np.eye(4)])
def test_sets_of_different_forms_are_refused(other):
    with pytest.raises(ValueError, match="one form"):
        pack_labels(ONE_HOT, other)
