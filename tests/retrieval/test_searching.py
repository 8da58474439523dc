import pickle
import subprocess
import sys
from pathlib import Path

import faiss
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from savh_jax.retrieval import hamming, lookup, searching
from savh_jax.retrieval.index import MAX_ROWS, build_index
from savh_jax.retrieval.searching import search, search_radius
from tests.retrieval.reference import (
    LADDER,
    ZERO,
    assert_nearest,
    assert_within,
    make_codes,
    ranking,
)


@given(
    n_bits=st.integers(1, 64),
    n_rows=st.integers(1, 300) | st.integers(4097, 8192),
    n_queries=st.integers(13, 140),
    noise=st.sampled_from([0, 0.02, 0.5]),
    radius=st.integers(0, 5),
    seed=st.integers(0, 1000),
)
def test_results_equal_those_of_faiss(n_bits, n_rows, n_queries, noise, radius, seed):
    queries = make_codes(n_queries, n_bits, seed, noise)
    database = make_codes(n_rows, n_bits, seed + 1, noise)
    index, peer = build_index(database, n_bits=n_bits), faiss.IndexBinaryFlat(8 * queries.shape[1])
    peer.add(database)
    found = search(index, queries, k=20)
    np.testing.assert_array_equal(found.distances, peer.search(queries, 20)[0])
    assert_nearest(found, queries, database, 20)
    ends, _, ids = peer.range_search(queries, radius + 1)  # Faiss leaves out the boundary
    expected = np.split(ids, ends[1:-1].astype(int))
    for match, rows in zip(search_radius(index, queries, radius), expected, strict=True):
        np.testing.assert_array_equal(np.sort(match.ids), np.sort(rows))


@pytest.mark.parametrize(("n_bits", "n_queries"), [(1, 2), (256, 13), (1024, 1)])
def test_the_shortest_and_longest_codes_reach_their_greatest_distance(n_bits, n_queries):
    database = make_codes(40, n_bits)
    opposite = np.unpackbits(database[:n_queries], axis=1, count=n_bits, bitorder="little") == 0
    queries = np.packbits(opposite, axis=1, bitorder="little")
    index = build_index(database, n_bits=n_bits)
    found = search(index, queries, k=41)
    assert_nearest(found, queries, database, 41)
    assert found.distances[0, 39] == n_bits
    for radius in (n_bits // 2, 10**12):
        assert_within(search_radius(index, queries, radius), queries, database, radius)


def test_a_large_job_on_an_index_with_spare_rows(monkeypatch):
    monkeypatch.setattr(lookup, "__cpu_features__", {"AVX2": True})  # so it scans by table
    queries, database = make_codes(200, 32, 1, 0.05), make_codes(70_001, 32, 2, 0.05)
    queries[0] = database[-1]  # the spare rows repeat this code
    assert hamming.is_large(len(queries), len(database), 100)
    for some in (queries, queries[:3]):
        assert_nearest(search(build_index(database), some), some, database, 100)


def test_the_ladder():
    index = build_index(LADDER.tolist())
    distances, ids = search(index, ZERO, k=7)
    assert ids.tolist() == [[0, 1, 2, 3, 4, -1, -1]]
    assert distances.tolist() == [[0, 1, 2, 3, 4, 2**31 - 1, 2**31 - 1]]
    assert [part.tolist() for part in search_radius(index, [[3]], 1)[0]] == [[0, 1, 1], [2, 1, 3]]
    assert_nearest(search(index, ZERO, k=5000), ZERO, LADDER, 5000)


def test_an_empty_index_and_no_queries():
    empty = build_index(LADDER[:0])
    assert search(empty, ZERO, k=2).ids.tolist() == [[-1, -1]]
    assert [len(match.ids) for match in search_radius(empty, LADDER)] == [0] * 5
    assert search(empty.add(LADDER), LADDER[:0], k=3).ids.shape == (0, 3)
    assert search_radius(empty.add(LADDER), LADDER[:0]) == []


def test_an_index_never_changes():
    codes = LADDER[:3].copy()
    index = build_index(codes)
    codes[:] = 255
    longer = index.add(LADDER[3:])
    assert_nearest(search(index, ZERO, k=7), ZERO, LADDER[:3], 7)
    assert_nearest(search(longer, ZERO, k=7), ZERO, LADDER, 7)
    assert_nearest(search(pickle.loads(pickle.dumps(longer)), ZERO, k=7), ZERO, LADDER, 7)
    with pytest.raises(ValueError, match="read-only"):
        index.codes[0] = 1


def test_other_query_counts_radii_and_a_growing_index_compile_nothing(monkeypatch):
    traces = []
    for name in ("nearest_in_batch", "mark_within"):
        real = getattr(hamming, name)
        monkeypatch.setattr(
            hamming, name, lambda *a, real=real, **k: traces.append(1) or real(*a, **k)
        )
    index = build_index(make_codes(1, 72))
    for step, n_queries in enumerate([1, 13, 2, 12, 127, 129, 300, 5]):
        index = index.add(make_codes(500, 72, step))
        search(index, make_codes(n_queries, 72), k=3)
        search_radius(index, make_codes(n_queries, 72), radius=step)
    assert len(traces) == 4  # each search, for single queries and for batches


SHARDED = """
import jax
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 3)
import numpy as np
from jax.sharding import AxisType
import savh_jax as savh
from savh_jax.retrieval.hamming import nearest
from savh_jax.retrieval.index import build_index
from savh_jax.retrieval.searching import search, search_radius
from tests.retrieval.reference import assert_nearest, assert_within, make_codes

def scores():
    labelled = queries, database, np.arange(15) % 3, np.arange(len(database)) % 3
    real = np.unpackbits(queries, axis=1, bitorder="little") - 0.5
    return [
        search(index, queries, 9),
        search_radius(index, queries, 1),
        savh.search_reranked(index, real, 9, n_candidates=9),
        savh.evaluate(*labelled, k=9),
        savh.precision_at_scopes(*labelled, [9]),
    ]

queries = make_codes(15, 20, 1, 0.05)
for n_rows, k in [(2, 9), (4097, 9), (12_001, 9), (12_001, 5000), (20_003, 9)]:
    database = make_codes(n_rows, 20, 2, 0.05)
    index = build_index(database)
    assert_nearest(search(index, queries, k, devices=jax.devices()), queries, database, k)
    assert_within(search_radius(index, queries, 1, devices=jax.devices()), queries, database, 1)

expected = scores()
for kind in (AxisType.Auto, AxisType.Explicit):
    with jax.set_mesh(jax.make_mesh((2,), ("x",), (kind,), devices=jax.devices()[1:])):
        assert index.place().devices() == set(jax.devices()[1:])
        np.testing.assert_equal(scores(), expected)
        assert_nearest(search(index, queries, 9, devices=jax.devices()), queries, database, 9)
        assert_nearest(nearest(queries, database, 9), queries, database, 9)
with jax.default_device(jax.devices()[2]):
    assert index.place().devices() == {jax.devices()[2]}
    np.testing.assert_equal(scores(), expected)
with jax.default_device("cpu"):
    assert index.place().devices() == {jax.devices()[0]}
print([len(shard.data) for shard in index.place(jax.devices()).addressable_shards])
"""


def test_shards_a_mesh_and_a_default_device_give_the_same_results():
    root = Path(__file__).parents[2]
    run = subprocess.run([sys.executable, "-c", SHARDED], cwd=root, capture_output=True, text=True)
    assert run.stdout.strip() == "[8192, 8192, 8192]", run.stderr


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: build_index([[1.0, -1.0]]), "packed bytes.*float64.*pack_bits"),
        (lambda _: build_index([[1, -1]]), "packed bytes"),
        (lambda _: build_index([[256]]), "packed bytes"),
        (lambda _: build_index(np.eye(64, dtype=np.uint8)), "only 0 and 1.*n_bits=512"),
        (lambda _: build_index(np.eye(256, dtype=int)), "only 0 and 1.*pack_bits"),
        (lambda _: build_index(np.eye(12, dtype=np.uint8), n_bits=12), "only 0 and 1"),
        (lambda index: index.add(np.eye(8, dtype=np.uint8)), "only 0 and 1"),
        (lambda index: search(index, np.eye(1, 8, dtype=np.uint8)), "only 0 and 1"),
        (lambda _: build_index([[True]]), "packed bytes"),
        (lambda _: build_index(np.zeros((1, 129), np.uint8)), "1,032 bits, but the limit"),
        (lambda _: build_index(np.broadcast_to(ZERO, (MAX_ROWS + 1, 1))), "limit is 1,073,741,824"),
        (lambda _: build_index(LADDER, n_bits=3), "after the first 3, in row 4"),
        (lambda _: build_index(LADDER, n_bits=9), "9 bits take 2"),
        (lambda _: build_index(LADDER, n_bits=0), "n_bits must be from 1"),
        (lambda index: index.add([[1, 2]]), "2 bytes a row"),
        (lambda index: search(index, [[1, 2]]), "query_codes have 2 bytes a row"),
        (lambda index: search(index, [1]), r"query_codes\[None, :\]"),
        (lambda _: search(LADDER, ZERO), "must come from build_index"),
        (lambda index: search(index, ZERO, k=0), "k must be from 1"),
        (lambda index: search(index, ZERO, k=1.5), "whole number"),
        (lambda index: search(index, np.zeros((10**6, 1), np.uint8), k=1000), "a smaller k"),
        (lambda index: search(index, ZERO, devices=2), "devices must list"),
        (lambda index: search_radius(index, ZERO, -1), "radius must be at least 0"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(build_index(LADDER))


def test_too_many_matches_are_refused(monkeypatch):
    monkeypatch.setattr(searching, "MAX_RESULTS", 24)
    assert len(search_radius(build_index(LADDER), LADDER[:4], 8)) == 4
    with pytest.raises(ValueError, match="a smaller radius"):
        search_radius(build_index(LADDER), LADDER, 8)


@pytest.mark.parametrize("radius", [64, 60, 10**9])
def test_a_radius_that_matches_nearly_everything_is_refused_before_any_listing(monkeypatch, radius):
    monkeypatch.setattr(searching, "MAX_RESULTS", 100_000)
    monkeypatch.setattr(searching, "_marked", lambda _: pytest.fail("matches were listed"))
    with pytest.raises(ValueError, match="a smaller radius"):
        search_radius(build_index(make_codes(500, 64)), make_codes(300, 64, 1), radius)


def test_dense_matches_just_within_the_limit_are_all_returned(monkeypatch):
    queries, database = make_codes(300, 64, 1), make_codes(500, 64)
    n_matches = (ranking(queries, database)[0] <= 32).sum()
    monkeypatch.setattr(searching, "MAX_RESULTS", n_matches)
    assert_within(search_radius(build_index(database), queries, 32), queries, database, 32)
    monkeypatch.setattr(searching, "MAX_RESULTS", n_matches - 1)
    with pytest.raises(ValueError, match="a smaller radius"):
        search_radius(build_index(database), queries, 32)


def test_packed_codes_that_hold_only_0_and_1_are_taken():
    one_bit, low = make_codes(40, 1), np.eye(8, dtype=np.uint8)
    assert_nearest(search(build_index(one_bit), one_bit[:1], 3), one_bit[:1], one_bit, 3)
    assert_nearest(search(build_index(low, n_bits=64), low[:1], 3), low[:1], low, 3)
    assert build_index(np.zeros((9, 8), np.uint8)).n_bits == 64
    assert build_index([[1, 0]]).n_bits == 16
