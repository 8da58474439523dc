import functools
import re

import jax
import numpy as np
import pytest

import savh_jax as savh
from savh_jax.methods import table
from savh_jax.methods.fitting import fit_split
from savh_jax.methods.scoring import encode_split
from savh_jax.sweeps import dispatch, memory
from savh_jax.sweeps.finished import Finished
from savh_jax.sweeps.grid import list_points
from tests.samples import SMALL_SAVH, clustered, small_split

DATA = clustered()
SPLIT = small_split(DATA)
GRID = {
    "xi": [0.01, 10],
    "lam": [0.01, 0.3, 5],
    "use_text": [True, False],
    "eta": [0.5, 4],
    "seed": [0, 7],
    "alpha": [2],
    ("mu", "rho"): [(500, 1.2)],
}
sweep = functools.partial(savh.sweep, DATA, SPLIT, **SMALL_SAVH, k=20)


@pytest.fixture(scope="module")
def result():
    return sweep(GRID, chunk_size=2)


def test_every_point_equals_its_single_fit(result):
    assert result.scores["map"].shape == (2, 3, 2, 2, 2, 1, 1)
    assert len(np.unique(result.scores["map"])) > 24
    points = list_points(result.axes)
    for number, row in enumerate(result.to_rows()):
        model = fit_split(DATA, SPLIT, **SMALL_SAVH | points.at(number))
        scores = savh.evaluate(*encode_split(model, DATA, SPLIT), k=20)
        for name in ("map", "precision", "chance", "bit_balance"):
            assert row[name] == pytest.approx(scores[name], abs=0.002)
        assert row["objective"] == pytest.approx(model.info["objective"], rel=1e-3)


def test_new_weights_compile_nothing_and_a_sweep_is_one_dispatch(result, compilations, monkeypatch):
    enter, calls = Finished.enter, []
    monkeypatch.setattr(Finished, "enter", lambda *args: calls.append(1) or enter(*args))
    monkeypatch.delattr(dispatch.Job, "_walk")
    other = sweep(GRID | {"lam": [1, 2, 3], "eta": [7, 8], "seed": [3, 4]}, chunk_size=2)
    assert (compilations, calls) == ([], [1, 1])  # with text, and without
    assert not np.allclose(other.scores["map"], result.scores["map"])


def test_a_diverged_point_is_marked_and_costs_its_chunk_nothing(result):
    other = sweep(GRID | {"lam": [0.01, 1e30, 5]}, chunk_size=2)
    assert other.failed[:, 1].all()
    assert not other.failed[:, [0, 2]].any()
    assert np.isnan(other.scores["map"][:, 1]).all()
    np.testing.assert_array_equal(other.scores["map"][:, [0, 2]], result.scores["map"][:, [0, 2]])
    assert "diverged" in other.to_rows()[8]["message"]
    assert other.oracle()["lam"] != 1e30


def test_the_pure_program_is_the_same_sweep_and_lowers_for_accelerators(result):
    data = savh.sweep_data(DATA, SPLIT, method="savh", k=20)
    params = savh.get_method("savh").params(n_bits=8, n_iterations=10, alpha=2.0, mu=500.0, rho=1.2)
    grid = {name: np.array(GRID[name]) for name in ("xi", "lam", "use_text", "eta", "seed")}

    @jax.jit
    def program(grid):
        reports = savh.sweep_grid(
            data, grid, params, method="savh", axes=list(GRID)[:5], chunk_size=2
        )
        return reports["scores"]["map"]

    np.testing.assert_allclose(program(grid), result.scores["map"][..., 0, 0], atol=0.002)
    for platform in ("cuda", "tpu"):
        text = jax.export.export(program, platforms=[platform])(grid).mlir_module()
        products = re.findall(r"stablehlo\.dot_general.*xf32>", text)
        assert len(products) > 20
        assert [line for line in products if "[HIGHEST, HIGHEST]" not in line] == []


@pytest.mark.parametrize("name", sorted({table.DEFAULT_METHOD, "savh"}))
def test_large_sweeps_lower_for_accelerators_too(name):
    data = clustered(n=3000)
    arrays = savh.sweep_data(data, savh.make_split(data, 100), method=name)
    params = savh.get_method(name).params(n_bits=16)
    program = jax.jit(
        lambda seeds: savh.sweep_grid(arrays, {"seed": seeds}, params, method=name, chunk_size=2)
    )
    for platform in ("cuda", "tpu"):
        exported = jax.export.export(program, platforms=[platform])(np.arange(2))
        assert {aval.shape for aval in exported.out_avals} == {(2,)}


def test_the_chunk_follows_the_memory_at_hand(monkeypatch):
    chunks = []

    def stop(job, *_, **__):
        chunks.append(job.program.chunk_size)
        raise InterruptedError

    monkeypatch.setattr(dispatch.Job, "run", stop)
    for budget in (1, 1 << 20, 1 << 40):
        monkeypatch.setattr(memory, "memory_budget", lambda device, budget=budget: budget)
        with pytest.raises(InterruptedError):
            sweep({"lam": np.linspace(0, 1, 1000)})
    assert chunks[0] == 1 < chunks[1] < chunks[2] == 1000
    with pytest.raises(InterruptedError):  # a user's LAPACK calls could hang if they were batched
        savh.sweep(DATA, SPLIT, {"rate": [1, 2]}, method="tests.sweeps.probe:PROBE")
    assert chunks[3] == (1 if jax.default_backend() == "cpu" else 2)


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ({"lamda": [1]}, {}, "did you mean 'lam'"),
        ({"lam": 1.0}, {}, r"must be a list of values, such as \[1.0\]"),
        ({"lam": []}, {}, "no values"),
        ({"lam": [1, -1]}, {}, "lam must be at least 0"),
        ({"lam": [1]}, {"lam": 2}, "both fixed and in the grid"),
        ({"lam": [1], ("lam", "eta"): [(1, 2)]}, {}, "more than one axis"),
        ({"n_bits": [8, 128]}, {}, "n_bits is 128"),
        ({"lam": range(10**6), "eta": range(10**6)}, {}, "= 1,000,000,000,000 points"),
        ({}, {"task": "text-to-image"}, "encodes text"),
        ({"mu": [1, 2], "rho": [1, 2]}, {"method": "savh-plus"}, "mu and rho would have no"),
        ({"eta": [1, 2]}, {"use_text": False}, "eta would have no effect on the method 'savh'"),
        ({"mu": [None, 2]}, {"solver": "spectral"}, "mu would have no effect"),
        ({}, {"validate": "mAP"}, "did you mean 'map'"),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(monkeypatch, grid, options, message):
    monkeypatch.delattr(dispatch.Job, "run")
    with pytest.raises(ValueError, match=message):
        sweep(grid, **options)
