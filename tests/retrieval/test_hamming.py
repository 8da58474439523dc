import functools
import types

import jax
import numpy as np
import pytest
from jax.sharding import PartitionSpec

from savh_jax.retrieval import hamming, lookup, top_k
from savh_jax.retrieval.metrics import average_precision, code_statistics, relevance
from tests.retrieval.reference import LADDER, assert_nearest, make_codes

nearest = jax.jit(hamming.nearest, static_argnums=2)


@pytest.fixture
def large(monkeypatch):
    """Send small inputs down the path of large ones."""
    monkeypatch.setattr(hamming, "is_large", lambda *sizes: True)


def score(queries, database):
    _, ids = hamming.nearest(queries, database, 7)
    hits = relevance(queries[:, :1].astype("uint32"), database[:, :1].astype("uint32"), ids)
    return ids, average_precision(hits), code_statistics(database, 16)


@pytest.mark.parametrize(
    ("n_bits", "n_rows", "k"), [(12, 300, 20), (64, 5003, 50), (260, 40_001, 3)]
)
def test_both_ways_to_select_are_exact_with_and_without_ties(n_bits, n_rows, k):
    search = jax.jit(hamming.nearest_in_batch, static_argnums=(3, 4))
    for noise in (0.5, 0.01, 0):
        queries, database = make_codes(32, n_bits, 1, noise), make_codes(n_rows, n_bits, 2, noise)
        queries[0], queries[1] = database[-1], ~database[0]
        words = hamming.as_words(queries).T, hamming.as_words(database)
        for is_large in (False, True):
            assert_nearest(search(*words, n_rows, k, is_large), queries, database, k)


@pytest.mark.parametrize("n_bits", [32, 160, 256])
def test_tables_give_each_runs_least_distance(n_bits, monkeypatch):
    monkeypatch.setattr(lookup, "_MOST_ROWS", 64)  # 5 runs: two blocks, which overlap
    queries, database = make_codes(32, n_bits, 1), make_codes(80, n_bits, 2)
    database[:16] = ~queries[0]  # at 256 bits, this distance does not fit a byte
    runs = database.view("<u4").reshape(5, 16, -1)
    scan = jax.jit(functools.partial(lookup.run_minima, dtype=np.min_scalar_type(n_bits + 1)))
    distances = np.bitwise_count(database[:, None] ^ queries[None]).sum(-1)
    expected = distances.reshape(5, 16, -1).min(1)
    np.testing.assert_array_equal(scan(queries.view("<u4").T, runs), expected)


def test_tables_are_only_for_full_vectors_on_a_cpu_with_avx2_and_no_more(monkeypatch):
    cpu, gpu = (types.SimpleNamespace(platform=name) for name in ("cpu", "gpu"))
    for features in ({"ASIMD": True}, {"AVX2": True, "AVX512F": True}, {"AVX2": True}):
        monkeypatch.setattr(lookup, "__cpu_features__", features)
        assert lookup.is_faster(64, cpu) == (features == {"AVX2": True})
    assert not lookup.is_faster(1, cpu)
    assert not lookup.is_faster(64, gpu)


@pytest.mark.parametrize(("n_rows", "k", "largest"), [(70, 33, 255), (64, 64, 257)])
def test_counting_takes_the_first_of_tied_rows_and_keeps_row_order(n_rows, k, largest):
    random = np.random.default_rng(0)
    spans = random.choice([1, 2, 3, largest + 1], size=(1, 200))
    values = (largest - random.integers(spans, size=(n_rows, 200))).astype(
        np.min_scalar_type(largest)
    )
    found = jax.jit(top_k.smallest, static_argnums=(1, 2, 3))(values, k, largest, True)
    np.testing.assert_array_equal(found, np.sort(values.argsort(0, kind="stable")[:k], axis=0))


@pytest.mark.parametrize(("n_queries", "n_rows"), [(0, 5), (3, 0), (3, 5), (130, 50)])
def test_empty_short_and_uneven_inputs(n_queries, n_rows):
    queries, database = make_codes(n_queries, 9), make_codes(n_rows, 9, 1)
    assert_nearest(nearest(queries, database, 8), queries, database, 8)


@pytest.mark.usefixtures("large")
def test_it_composes_with_vmap_and_shard_map_in_64_bit_mode():
    queries = make_codes(64, 16).reshape(2, 32, 2)
    databases = make_codes(9000, 16, 1, 0.1).reshape(2, 4500, 2)
    mesh = jax.sharding.Mesh(jax.devices()[:1], "points")
    spec = PartitionSpec("points")
    mapped = jax.shard_map(jax.vmap(score), mesh=mesh, in_specs=spec, out_specs=spec)
    with jax.enable_x64():
        ids, _, statistics = jax.device_get(jax.jit(mapped)(queries, databases))
    for point in range(2):
        distances = np.bitwise_count(queries[point][:, None] ^ databases[point][None]).sum(-1)
        np.testing.assert_array_equal(ids[point], distances.argsort(kind="stable")[:, :7])
        assert statistics["distinct_codes"][point] == len(np.unique(databases[point], axis=0))


@pytest.mark.parametrize("n_queries", [10, 2000])
def test_it_lowers_for_accelerators(n_queries):
    shapes = [jax.ShapeDtypeStruct((n, 2), np.uint8) for n in (n_queries, 100_000)]
    exported = jax.export.export(jax.jit(score), platforms=["cuda", "tpu"])(*shapes)
    assert exported.out_avals[0].shape == (n_queries, 7)
    assert "callback" not in exported.mlir_module()


def test_working_memory_does_not_grow_with_the_queries():
    shapes = [jax.ShapeDtypeStruct((n, 8), np.uint8) for n in (100_000, 1_000_000)]
    memory = nearest.lower(*shapes, 10).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 200e6  # all the distances would take 100 GB


@pytest.mark.parametrize("n_rows", [1, 2, 100])
def test_the_sorting_network_sorts(n_rows):
    keys = np.random.default_rng(0).integers(2**32, size=(n_rows, 32), dtype=np.uint32)
    found = jax.jit(functools.partial(top_k.sort_columns, large=True))(keys)
    np.testing.assert_array_equal(found, np.sort(keys, axis=0))


def test_unpacked_codes_and_unequal_lengths_are_refused():
    with pytest.raises(ValueError, match="uint8"):
        nearest(LADDER.astype(np.float32), LADDER, 1)
    with pytest.raises(ValueError, match=r"queries have 2 bytes.* database has 1"):
        nearest(np.zeros((1, 2), np.uint8), LADDER, 1)
