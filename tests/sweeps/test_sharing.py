import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import savh_jax as savh
from savh_jax.sweeps.grid import list_points
from savh_jax.sweeps.levels import Level, make_levels, regular_blocks
from savh_jax.sweeps.scoring import sweep_stages
from tests.samples import clustered
from tests.sweeps import probe

GRID = {"late": [0, 1], "unused": [1, 2], "rate": [0.1, 0.2, 0.3], "early": [0, 1]}


@pytest.mark.parametrize("checkpointed", [False, True])
def test_each_stage_runs_once_for_each_value_of_what_it_depends_on(
    probe_sweep, tmp_path, checkpointed
):
    probe_sweep(
        grid=GRID, counted=True, chunk_size=3, checkpoint_dir=tmp_path if checkpointed else None
    )
    jax.effects_barrier()
    assert probe.RUNS == {"mean": 1, "start": 2, "step": 2 * 3 * 2, "fitted": 2 * 3 * 2}


def test_savh_builds_its_graphs_once_and_never_solves_again_for_xi():
    method = savh.get_method("savh")
    levels = make_levels(sweep_stages(method, method.params()), ["xi", "lam", "eta", "alpha"])
    depth = {stage.name: level.names for level in levels for stage in level.stages}
    assert [level.names for level in levels] == [("split",), ("eta",), ("lam", "alpha"), ("xi",)]
    assert depth["visual_graph"] == depth["topic_graph"] == depth["regression"] == ("split",)
    assert (depth["start"], depth["iterations"]) == (("eta",), ("lam", "alpha"))


@given(st.sets(st.integers(0, 23), min_size=1))
def test_any_set_of_points_is_covered_once_by_regular_blocks(chosen):
    codes = list_points({"c": [0, 1], "a": [0, 1, 2], "b": [0, 1, 2, 3]}).codes
    blocks = regular_blocks(np.array([*chosen]), [Level((name,), ()) for name in "abc"], codes)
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
            data.image[splits[row["split"]].train], None, 8, method="probe", **settings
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
