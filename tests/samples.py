"""Small seeded data sets. Tests share their shapes, so that they share compiled programs."""

import numpy as np

import savh_jax as savh


def clustered(n=160, d=24, e=12, n_classes=4, seed=0):
    """Classes that the pictures show faintly, and the text clearly."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(n_classes, size=n)
    image = 0.6 * rng.standard_normal((n_classes, d))[labels] + rng.standard_normal((n, d))
    odds = np.where(np.arange(e)[None, :] % n_classes == labels[:, None], 0.7, 0.1)
    return savh.Dataset(
        image.astype(np.float32), (rng.random((n, e)) < odds).astype(np.uint8), labels
    )


def small_split(data, seed=0):
    return savh.make_split(data, n_queries=40, n_train=100, seed=seed)


SMALL_SAVH = {"method": "savh", "n_bits": 8, "n_iterations": 10}
