"""Inputs on which an eigensolver or a threshold could leave the bits to rounding, and refusals."""

import numpy as np
import pytest

import savh_jax as savh
from savh_jax.methods import limits
from savh_jax.methods.shallow import agh, cvh, imh
from tests.methods.shallow.helpers import SHALLOW, fit_unscaled, project, raised, sample
from tests.methods.small import N_BITS, N_FEATURES, N_TRAIN

DATA = sample()
# Far from the mean, float32 cannot order the two nearly tied neighbours of a row in `DATA`.
UNTIED = sample(1)
ROWS = np.arange(N_TRAIN)[:, None]
COLUMNS = np.arange(N_FEATURES)[None, :]
MIXING = np.random.default_rng(0).standard_normal((5, N_FEATURES))

CASES = {
    "duplicate rows": DATA._make(np.tile(rows[: N_TRAIN // 2], (2, 1)) for rows in DATA),
    "mostly empty text": DATA._replace(text=DATA.text * (ROWS % 3 == 0)),
    "constant columns": DATA._replace(image=np.where(COLUMNS % 2, DATA.image, 7.3)),
    "large counts": DATA._replace(image=np.floor(np.exp(5 + 4 * DATA.image))),
    "pictures of rank 5": DATA._replace(image=DATA.image[:, :5] @ MIXING),
    "text of rank 3": DATA._replace(text=DATA.text * (COLUMNS[:, : DATA.text.shape[1]] < 3)),
    "separate groups": UNTIED._replace(image=UNTIED.image + 5 * (COLUMNS == ROWS % 4)),
}

# These take the signs of one step's result into the next, so one flipped bit changes all the rest.
GREEDY = {"itq", "bre", "ksh", "scm-seq"}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("name", SHALLOW)
def test_bits_are_finite_and_are_not_chosen_by_rounding(name, case):
    data = CASES[case]
    fitted = fit_unscaled(name, data)
    assert not raised(fitted.errors)
    for nudge in (3e-7, -3e-7, 6e-7):
        nudged = data._replace(image=data.image * (1 + nudge), text=data.text * (1 - nudge))
        again = fit_unscaled(name, nudged)
        for modality in fitted.encoders:
            real, other = project(fitted, data, modality), project(again, nudged, modality)
            assert np.isfinite(real).all()
            assert len(np.unique(real > 0, axis=0)) >= 4
            same = np.mean((real > 0) == (other > 0), axis=0)
            same = np.maximum(same, 1 - same)
            assert same[:2].mean() > 0.97 if name in GREEDY else same.mean() > 0.995


@pytest.mark.parametrize("name", SHALLOW)
def test_inputs_with_nothing_to_learn_from_are_errors(name):
    method = savh.get_method(name)
    blanks = {"image": limits.SAME_PICTURES}
    blanks |= {"text": limits.SAME_TEXT} if method.text == "required" else {}
    blanks |= {"labels": limits.SAME_LABELS} if method.supervised else {}
    for key, message in blanks.items():
        same = np.tile(getattr(DATA, key)[:1], (N_TRAIN, 1))
        errors = fit_unscaled(name, DATA._replace(**{key: same})).errors
        assert raised(errors)[0] == message


def test_cvh_warns_of_the_constant_bits_past_the_rank_of_the_pictures():
    data = CASES["pictures of rank 5"]
    fitted = fit_unscaled("cvh", data)
    assert raised(fitted.warnings) == [cvh.CONSTANT_BITS]
    assert list(project(fitted, data).any(axis=0)) == [True] * 5 + [False] * (N_BITS - 5)


def test_agh_reports_a_graph_with_too_few_eigenvectors():
    few = DATA._replace(image=DATA.image[np.arange(N_TRAIN) % 10])
    assert raised(fit_unscaled("agh", few).errors) == [agh.TOO_FEW_EIGENVECTORS]


@pytest.mark.parametrize(
    ("names", "n_rows", "settings", "message"),
    [
        (
            "itq pca-rr cvh scm-seq scm-orth",
            50,
            {"n_bits": 9},
            "one bit for each picture feature.* 8$",
        ),
        ("sth chmis imh", 50, {"n_bits": 50}, "n_bits is 50, .* more training rows"),
        ("sth chmis imh", 50, {"n_neighbors": 50}, "n_neighbors is 50, .* more training rows"),
        ("agh", 50, {"n_bits": 50}, "n_bits is 50, .* more anchors"),
        ("agh", 50, {"n_anchors": 51}, "n_anchors is 51, .* but there are 50"),
        ("imh", imh.MAX_ROWS + 1, {}, "at most 12,000; there are 12,001"),
        ("sklsh sth chmis", 100_001, {}, "at most 100,000; there are 100,001"),
    ],
)
def test_impossible_sizes_are_refused_before_any_work(
    names, n_rows, settings, message, compilations
):
    rows = np.zeros((n_rows, 8), np.float32)
    for name in names.split():
        labels = np.arange(n_rows) % 2 if savh.get_method(name).supervised else None
        with pytest.raises(ValueError, match=message):
            savh.fit(rows, rows, method=name, labels=labels, **{"n_bits": 4} | settings)
    assert not compilations
