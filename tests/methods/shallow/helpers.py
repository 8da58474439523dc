"""Inputs of the shape that every method is already compiled for, and float64 building blocks."""

from typing import NamedTuple

import jax
import numpy as np
from scipy.spatial.distance import cdist

import savh_jax as savh
from savh_jax.methods.params import as_leaf, make_params
from savh_jax.methods.stepwise import compiled
from savh_jax.methods.table import METHODS
from tests.methods.small import N_CLASSES, N_FEATURES, N_TRAIN, N_WORDS, settings

SHALLOW = [name for name, home in METHODS.items() if home.startswith("shallow.")]


class Sample(NamedTuple):
    image: np.ndarray
    text: np.ndarray
    labels: np.ndarray


def sample(seed=0):
    """Classes of unequal size in both views, off centre, and with no tied distances."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(N_CLASSES, size=N_TRAIN)

    def view(width):
        rows = rng.standard_normal((N_CLASSES, width))[classes] / 2
        rows += rng.standard_normal((N_TRAIN, width)) * np.geomspace(2, 0.4, width)
        return np.float64(np.float32(rows / width**0.5 + 0.3))

    return Sample(view(N_FEATURES), view(N_WORDS), np.eye(N_CLASSES)[classes])


def run_stages(name, inputs, **changes):
    """Each stage's result, as under `preprocess="none"` but from the programs of `"auto"`."""
    method, values = savh.get_method(name), settings(name, **changes)
    params = make_params(method.params, {k: v for k, v in values.items() if k != "method"})
    results = {key: jax.device_put(np.float32(rows)) for key, rows in inputs._asdict().items()}
    own = {stage.name for stage in method.stages(params)}
    for stage in method.pipeline(params):
        if stage.name in own:
            needed = {need: results[need] for need in stage.needs}
            results[stage.name] = compiled(stage, jax.tree.map(as_leaf, params), needed)
    return results


def fit_unscaled(name, inputs, **changes):
    return run_stages(name, inputs, **changes)["fitted"]


@jax.jit
def _apply(encoder, rows):
    return encoder(rows)


def project(fitted, inputs, modality="image"):
    return np.float64(_apply(fitted.encoders[modality], np.float32(getattr(inputs, modality))))


def raised(flags):
    return [message for message, applies in flags.items() if applies]


def centred(rows):
    return rows - rows.mean(axis=0)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def neighbour_matrix(rows, k):
    """1 where a column is among the row's `k` nearest."""
    distances = cdist(rows, rows) + np.diag(np.full(len(rows), np.inf))
    return np.float64(distances.argsort(axis=1).argsort(axis=1) < k)


def ridge_map(rows, penalty):
    return np.linalg.solve(rows.T @ rows + penalty * np.eye(rows.shape[1]), rows.T)


def assert_same_columns(actual, expected, tolerance=2e-3):
    """Equal, to a share of the largest value, but for the sign of each column."""
    actual = np.asarray(actual)
    flipped = actual * np.sign(np.sum(actual * expected, axis=0))
    np.testing.assert_allclose(flipped, expected, atol=tolerance * np.abs(expected).max())
