import numpy as np
import pytest

import savh_jax as savh


def index_of(bits):
    return savh.build_index(np.packbits(bits, axis=1, bitorder="little"), n_bits=bits.shape[1])


def test_a_sure_bit_counts_for_more_and_spare_places_are_marked():
    index = index_of(np.array([[0, 1, 1], [1, 0, 0], [1, 1, 0]]))
    scores, ids = savh.search_reranked(index, [[4.0, 1.0, 0.5]], k=4)
    assert ids.tolist() == [[2, 1, 0, -1]]
    assert scores.tolist() == [[4.5, 2.5, -2.5, -np.inf]]


def test_it_orders_exactly_the_hamming_candidates():
    rng = np.random.default_rng(0)
    bits, real = rng.random((300, 20)) < 0.5, rng.standard_normal((7, 20))
    scores, ids = savh.search_reranked(index_of(bits), real, k=5, n_candidates=8)
    for query, found_scores, found in zip(real, scores, ids, strict=True):
        candidates = np.argsort((bits != (query > 0)).sum(axis=1), kind="stable")[:8]
        products = np.where(bits[candidates], 1, -1) @ query
        assert found.tolist() == candidates[np.argsort(-products)[:5]].tolist()
        np.testing.assert_allclose(found_scores, np.sort(products)[::-1][:5], atol=1e-5)


def test_an_empty_index_finds_nothing():
    assert savh.search_reranked(index_of(np.zeros((0, 8), bool)), np.ones((1, 8)), 2).ids.max() < 0


@pytest.mark.parametrize(
    ("projections", "options", "message"),
    [
        (np.ones((1, 1), np.uint8), {}, "from project and not from encode"),
        (np.ones((1, 16)), {}, "must be 8 real numbers"),
        (np.full((1, 8), np.nan), {}, "NaN"),
        (np.ones((1, 8)), {"k": 5, "n_candidates": 4}, "n_candidates must be from 5"),
    ],
)
def test_mistakes_are_named(projections, options, message):
    with pytest.raises(ValueError, match=message):
        savh.search_reranked(index_of(np.ones((3, 8), bool)), projections, **options)
