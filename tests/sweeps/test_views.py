"""A result as a plot, an xarray data set and a notebook's table."""

import dataclasses

import numpy as np
import pytest
from matplotlib.figure import Figure

from savh_jax.sweeps.results import SweepResult

MAP = np.arange(12).reshape(2, 3, 2) / 20
RESULT = SweepResult(
    {"split": [0, 1], "lam": [0.01, 1.0, 100.0], ("mu", "solver"): [(None, "<a>"), (2.0, "b")]},
    scores={"map": MAP, "validation": MAP},
    info={"mu": MAP + 5},
    errors={},
    warnings={},
    splits=[],
    record={"method": "savh", "metric": "map", "k": 20, "validate": "map", "settings": {}},
    curves={"history.objective": np.ones((2, 3, 2, 4))},
)


def test_a_plot_averages_the_repeats_with_a_line_for_each_other_setting():
    (axes,) = RESULT.plot(ax=Figure().add_subplot()).axes
    lines = {line.get_gid(): line.get_ydata() for line in axes.lines}
    np.testing.assert_allclose(lines["μ = 2, solver = b"], MAP.mean(0)[:, 1])
    assert (axes.get_xlabel(), axes.get_ylabel(), axes.get_xscale()) == ("λ", "mAP@20", "log")
    with pytest.raises(ValueError, match="did you mean 'lam'"):
        RESULT.plot("lamb")


def test_two_parameters_give_a_heat_map():
    (axes,) = RESULT.plot("mu", "lam", ax=Figure().add_subplot()).axes
    np.testing.assert_allclose(axes.images[0].get_array(), MAP.mean(0))
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["None", "2"]


def test_xarray_has_every_axis_by_name():
    pytest.importorskip("xarray")
    arrays = RESULT.to_xarray()
    point = arrays.sel(split=1, lam=100).where(arrays["solver"] == "b", drop=True)
    assert (point["map"].item(), point["mu"].item(), point["info.mu"].item()) == (0.55, 2, 5.55)
    assert arrays["history.objective"].shape == (2, 3, 2, 4)


def test_a_notebook_shows_a_table_in_which_text_stays_text():
    assert "<td>&lt;a&gt;</td>" in RESULT._repr_html_()


def test_a_choice_by_the_label_free_criterion_says_so(recwarn):
    assert RESULT.best()["lam"] == 100
    assert not recwarn
    unlabelled = dataclasses.replace(RESULT, record=RESULT.record | {"validate": "agreement"})
    with pytest.warns(UserWarning, match="label-free"):
        unlabelled.best()
