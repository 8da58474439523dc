import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import savh_jax as savh

DATA = savh.Dataset(np.zeros((20, 2)))


@given(st.integers(1, 10), st.integers(1, 10), st.integers(0, 1000))
def test_a_random_split_divides_the_rows_and_trains_within_the_database(n_queries, n_train, seed):
    split = savh.make_split(DATA, n_queries, n_train, seed)
    assert sorted([*split.query, *split.database]) == list(range(20))
    assert (len(split.query), len(split.train)) == (n_queries, n_train)
    assert set(split.train) <= set(split.database)
    np.testing.assert_array_equal(
        split.train, savh.make_split(DATA, n_queries, n_train, seed).train
    )


def test_the_fixed_protocols():
    collection, unseen = (savh.make_split(DATA, 4, protocol=p) for p in ("collection", "unseen"))
    assert collection.query.tolist() == unseen.query.tolist() == [0, 1, 2, 3]
    assert collection.train.tolist() == collection.database.tolist() == list(range(4, 20))
    assert (unseen.train.tolist(), unseen.database.tolist()) == ([*range(4, 12)], [*range(12, 20)])


def test_folds_stay_within_their_rows_and_ask_each_once():
    folds = savh.make_folds(np.arange(100, 117), 5)
    queries = np.concatenate([fold.query for fold in folds])
    assert len(set(queries)) == len(queries) == 15
    assert all(sorted([*fold.query, *fold.train]) == list(range(100, 117)) for fold in folds)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: savh.Split([1, 2], [2, 3], [3]), "row 2 is a query and is also in the database"),
        (lambda: savh.Split([1], [2, 3], [1]), "also in the training set"),
        (lambda: savh.Split([1], [2, 2], [3]), "lists row 2 more than once"),
        (lambda: savh.Split([-1], [2], [3]), "counting from 0"),
        (lambda: savh.Split([1], [20], [3]).check_within(20), "names row 20"),
        (lambda: savh.make_split(DATA), "n_queries is 500"),
        (lambda: savh.make_split(DATA, 5, 16), "n_train must be from 1 to 15"),
        (lambda: savh.make_split(DATA, protocol="stored"), "holds its own split"),
    ],
)
def test_a_split_that_leaks_or_does_not_fit_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("protocol", ["collection", "unseen", "cross-modal"])
@pytest.mark.parametrize("n_classes", [2, 10, 100])
@pytest.mark.parametrize("form", [np.asarray, lambda c: c.astype(str), lambda c: np.eye(100)[c]])
def test_rows_sorted_by_class_need_shuffling(protocol, n_classes, form):
    classes = np.arange(1000) * n_classes // 1000
    data = savh.Dataset(np.zeros((1000, 1)), labels=form(classes))
    with pytest.raises(ValueError, match=r"sorted by class.*shuffle=True"):
        savh.make_split(data, 100, protocol=protocol)
    first, second = (
        savh.make_split(data, 100, None, s, protocol=protocol, shuffle=True) for s in (0, 1)
    )
    assert (
        first.query.tolist() == savh.make_split(data, 100).query.tolist() != second.query.tolist()
    )


@given(st.integers(4, 300), st.integers(1, 50), st.integers(0, 1000))
def test_rows_in_a_random_order_are_taken_as_they_are(n_rows, n_classes, seed):
    labels = np.random.default_rng(seed).integers(0, n_classes, n_rows)
    data = savh.Dataset(np.zeros((n_rows, 1)), labels=labels)
    assert savh.make_split(data, n_rows // 4, protocol="unseen").query[0] == 0
