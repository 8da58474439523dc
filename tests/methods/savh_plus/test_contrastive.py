from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from savh_jax.iteration import iterate
from savh_jax.linalg.rows import sample_rows
from savh_jax.methods.savh_plus import contrastive
from savh_jax.methods.savh_plus.neighborhoods import neighborhoods
from savh_jax.methods.savh_plus.subjects import View, find_subjects

N, K = 60, 6
RNG = np.random.default_rng(0)
GROUPS = np.arange(N) % 6
POINTS = normalize(np.eye(6)[GROUPS] + 0.15 * RNG.standard_normal((N, 6)))
FAMILIES = np.eye(2)[GROUPS % 2]  # three groups each, which the points do not show
START = normalize(RNG.standard_normal((N, 16)))
graph_of = jax.jit(neighborhoods, static_argnums=(1, 2))
subjects_of = jax.jit(find_subjects, static_argnums=2)


def dense_weights(n_anchors=N):
    is_anchor = np.isin(np.arange(N), np.arange(N)[sample_rows(N, n_anchors)])
    cosines = POINTS @ POINTS.T
    reach = np.sort(cosines[:, is_anchor], axis=1)[:, -K - 1] - 1e-9
    listed = (cosines >= reach[:, None]) & is_anchor[None, :] & ~np.eye(N, dtype=bool)
    closeness = listed * np.exp(8 * cosines)
    weights = closeness / np.sqrt(closeness.sum(axis=1))[None, :]
    weights *= np.where(cosines >= reach[None, :], 1, 0.05)
    return weights / weights.sum(axis=1, keepdims=True)


def problem(weight, alpha):
    return contrastive.Problem(START, graph_of(POINTS, K, N), FAMILIES, weight, weight * alpha)


@partial(jax.jit, static_argnums=1)
def solve(problem, n_steps=80):
    first = contrastive.init(problem, jax.random.key(0))
    last, _ = iterate(first, lambda state: contrastive.step(problem, state, n_steps), n_steps)
    return contrastive.codes(problem, last)


@pytest.mark.parametrize("n_anchors", [N, 25])
def test_neighbour_weights_match_the_dense_formula(n_anchors):
    found = graph_of(POINTS, K, n_anchors).average(jnp.eye(N))
    np.testing.assert_allclose(found, dense_weights(n_anchors), atol=1e-5)


@pytest.mark.parametrize(
    ("text", "loose"), [(np.eye(16)[GROUPS], 0), (START, 1)], ids=["keywords", "noise"]
)
def test_subjects_match_the_dense_formula(text, loose):
    walk = np.linalg.matrix_power(dense_weights(), 2)
    personal = 0.4 * START if loose else 0.05 * START + 0.7 * text
    parts = [walk @ POINTS + 1.5 * POINTS, walk @ text + personal]
    first, second = (normalize(part - part.mean(axis=0)) for part in parts)
    rows = PCA(5).fit_transform(np.hstack([first, 2 * second]))
    expected = normalize(rows * rows.var(axis=0) ** (0.17 * 0.8 * loose))

    views = [View(POINTS, None, 1.0), View(text, 0.1 * START, 4.0)]
    found, looseness = subjects_of(graph_of(POINTS, K, N), views, 5)
    assert looseness == pytest.approx(0.8 * loose)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-3)


def test_the_costs_and_their_slope_are_the_documented_ones(monkeypatch):
    monkeypatch.setattr(contrastive, "_BLOCK_ROWS", 16)
    relaxed, change = RNG.standard_normal((2, N, 16))

    def terms(moved):
        own = normalize(moved)
        products = own @ normalize(relaxed).T
        crowding = np.log((np.exp(5 * products) * (1 - np.eye(N))).mean(axis=1)) / 5
        fine = crowding - (dense_weights() * products).sum(axis=1)
        coarse = 3 * ((products - FAMILIES @ FAMILIES.T) ** 2).mean(axis=1)
        return np.array([3 * (fine + 0.5 * coarse) - (own * START).sum(axis=1), fine, coarse])

    info, slope = jax.jit(contrastive.costs)(problem(3.0, 0.5), relaxed, jnp.arange(N))
    np.testing.assert_allclose(info, terms(relaxed).mean(axis=1), atol=1e-5)
    differences = (terms(relaxed + 1e-5 * change) - terms(relaxed - 1e-5 * change))[0] / 2e-5
    np.testing.assert_allclose((slope * change).sum(axis=1), differences, atol=1e-4)


def test_weight_0_keeps_the_start():
    np.testing.assert_array_equal(solve(problem(0.0, 1.0)), np.sign(START))


def test_the_fine_term_orders_the_top_and_the_coarse_term_the_rest():
    same_group, same_family = GROUPS[:, None] == GROUPS[None, :], FAMILIES @ FAMILIES.T > 0

    def distances(alpha):
        codes = solve(problem(100.0, alpha))
        apart = cdist(codes, codes, "hamming")
        return [
            apart[pairs].mean() for pairs in (same_group, same_family & ~same_group, ~same_family)
        ]

    group, family, strangers = distances(0.0)
    assert group < 0.25  # half the distance of the random start
    assert min(family, strangers) > 0.5
    assert abs(family - strangers) < 0.1
    group, family, strangers = distances(0.3)
    assert group + 0.1 < family < strangers - 0.1
