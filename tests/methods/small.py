"""A small part of the emoji set, and small settings for every method. One shape serves them all."""

import functools

import jax
import numpy as np
import pytest

import savh_jax as savh
from savh_jax.checks import dense_rows
from savh_jax.methods.fitting import fit_split

N_BITS, N_TRAIN, N_CLASSES, N_FEATURES, N_WORDS = 16, 160, 8, 48, 40

_DEEP = {"n_hidden": 16, "n_epochs": 4, "batch_size": 32, "learning_rate": 0.02}

SETTINGS = {
    "savh": {"n_iterations": 10},
    "savh-plus": {"n_iterations": 10},
    "agh": {"n_neighbors": 5},
    "sth": {"n_neighbors": 10},
    "lssh": {"n_atoms": 32, "n_components": 24, "n_iterations": 5},
    "cmfh": {"n_iterations": 40},
    "sgeh": _DEEP | {"n_neighbors": 5, "n_clusters": N_CLASSES},
    "djsrh": _DEEP,
    "jdsh": _DEEP,
    "dsah": _DEEP,
    "dgcpn": _DEEP,
    "udcmh": _DEEP | {"n_neighbors": 5},
    "dbrc": _DEEP | {"n_hidden": 32, "dropout": False},
    "ucch": _DEEP | {"n_negatives": 32},
    "bi-half": {"n_epochs": 10},
    "sdc": {"n_epochs": 10, "batch_size": 32},
}
"""Where a method's defaults are too large for these tests. One that is not listed keeps them."""


@pytest.fixture(scope="module", autouse=True)
def quick_compilation():
    """For the modules that import it. On inputs this small, optimising is most of the time."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


def settings(name, **changes):
    return {"method": name, "n_bits": N_BITS, **SETTINGS.get(name, {}), **changes}


@functools.cache
def emoji():
    """Forty emoji of each of the largest classes, with their first features and commonest words."""
    whole = savh.load_dataset("emoji")
    names, counts = np.unique(whole.labels, return_counts=True)
    classes = names[np.argsort(-counts, kind="stable")[:N_CLASSES]]
    rows = np.sort(np.concatenate([np.flatnonzero(whole.labels == c)[:40] for c in classes]))
    text = dense_rows(whole.text, rows)
    words = np.argsort(-(text != 0).sum(axis=0), kind="stable")[:N_WORDS]
    image = dense_rows(whole.image, rows)[:, :N_FEATURES]
    data = savh.Dataset(image, text[:, words], whole.labels[rows])
    return data, savh.make_split(data, n_queries=80, n_train=N_TRAIN)


def fit_emoji(name, **changes):
    data, split = emoji()
    return fit_split(data, split, **settings(name, **changes))


emoji_model = functools.cache(fit_emoji)
