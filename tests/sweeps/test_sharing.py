import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import savh_jax as savh
from savh_jax.methods.traces import trace_method
from savh_jax.sweeps.blocks import regular_blocks
from savh_jax.sweeps.grid import list_points
from savh_jax.sweeps.scoring import report
from savh_jax.tracing.pieces import Level
from tests.samples import clustered, small_split
from tests.sweeps import probe

GRID = {"late": [0, 1], "rate": [0.1, 0.2, 0.3], "early": [0, 1]}


@pytest.mark.parametrize("checkpointed", [False, True])
def test_each_part_runs_once_for_each_value_of_what_it_depends_on(
    probe_sweep, tmp_path, checkpointed
):
    probe_sweep(
        grid=GRID, counted=True, chunk_size=3, checkpoint_dir=tmp_path if checkpointed else None
    )
    jax.effects_barrier()
    assert probe.RUNS == {"mean": 1, "start": 2, "step": 2 * 3 * 2, "fitted": 2 * 3 * 2}


def test_savh_builds_its_graphs_once_and_never_solves_again_for_xi():
    method, data = savh.get_method("savh"), clustered()
    shapes = savh.sweep_data(data, small_split(data), method="savh").shapes()
    traced = trace_method(report, method, method.params(n_bits=8), shapes, "whole")
    levels = traced.levels(["xi", "lam", "eta", "alpha", "rho"])
    assert [level.names for level in levels] == [(), ("eta",), ("alpha", "lam", "rho"), ("xi",)]
    assert [level.has_loop for level in levels] == [False, False, True, False]
    code = ["".join(map(str, level.equations)) for level in levels]
    assert ["top_k" in text for text in code[:3]] == [True, False, False]  # the neighbours
    assert ("svd" in code[0], "svd" in code[3], "eigh" in code[3]) == (True, False, False)


@given(st.sets(st.integers(0, 23), min_size=1))
def test_any_set_of_points_is_covered_once_by_regular_blocks(chosen):
    codes = list_points({"c": [0, 1], "a": [0, 1, 2], "b": [0, 1, 2, 3]}).ids
    blocks = regular_blocks(np.array([*chosen]), [Level((name,), (), ()) for name in "abc"], codes)
    assert sorted(np.concatenate([block.ravel() for block in blocks])) == sorted(chosen)
    for block in blocks:
        assert (codes["a"][block] == codes["a"][block][:, :1, :1]).all()
        assert (codes["b"][block] == codes["b"][block][:, :, :1]).all()


def test_ragged_static_repeated_and_automatic_values_land_in_their_places(probe_sweep):
    data = clustered()
    splits = [
        savh.make_split(data, 40, n_train, seed) for seed, n_train in enumerate([100, 50, 100])
    ]
    grid = {("early", "rate"): [(0, 0.1), (1, None), (0, 0.2), (1, 0.3), (0, 0.1)]}
    result = probe_sweep(split=splits, grid=grid)
    assert result.shape == (3, 5)
    for row in result.to_rows():
        settings = {"early": row["early"], "rate": row["rate"], "preprocess": "none"}
        model = savh.fit(
            data.image[splits[row["split"]].train], None, 8, method=probe.PROBE, **settings
        )
        assert row["total"] == pytest.approx(model.info["total"], abs=1e-3)


def test_random_search_is_seeded_within_its_limits_and_can_be_extended():
    space = {
        "lam": savh.LogUniform(1e-4, 1e4),
        "xi": savh.Uniform(2, 3),
        "solver": ["alm", "spectral"],
    }
    (points,), (more,) = (savh.random_search(space, n, seed=1).values() for n in (200, 400))
    assert points == more[:200] != next(iter(savh.random_search(space, 200, seed=2).values()))
    lam, xi, solver = zip(*more, strict=True)
    np.testing.assert_allclose(np.quantile(np.log10(lam), [0, 0.5, 1]), [-4, 0, 4], atol=0.5)
    assert 2 <= min(xi) < max(xi) <= 3
    assert set(solver) == {"alm", "spectral"}
    with pytest.raises(ValueError, match="above 0"):
        savh.LogUniform(0, 1)
