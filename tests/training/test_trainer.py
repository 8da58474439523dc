import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

from savh_jax.training import trainer
from savh_jax.training.batches import list_edges, random_edges, shuffled_rows
from savh_jax.training.networks import MLP, drop_half
from savh_jax.training.optimizers import OPTIMIZERS, make_optimizer

KEY = jax.random.key(0)
GOALS = np.float32([1, 2, 4])


@functools.partial(jax.jit, static_argnames="optimizer")
def descend(rate, optimizer="sgd"):
    """Four epochs on (w − goal)², a goal a batch. The memory counts the batches."""
    recipe = trainer.Recipe(
        network=lambda key: jnp.float32(0.5),
        batches=lambda key: GOALS,
        losses=[lambda w, goal, context: ((w - goal) ** 2, context.memory + 1)],
        optimizer=make_optimizer(optimizer, rate, 0.7, 0.1),
        memory=lambda key: jnp.int32(0),
        validate=lambda w: -jnp.abs(w - 1),
    )
    return lax.scan(lambda s, _: trainer.step(recipe, s), trainer.init(recipe, KEY), length=4)


def by_hand(rate, optimizer):
    """PyTorch's documented rules. Returns the weight after each epoch, and the mean losses."""
    w, v, square, weights, losses = 0.5, 0.0, 0.0, [], []
    for t, goal in enumerate(GOALS.tolist() * 4, 1):
        losses.append((w - goal) ** 2)
        g = 2 * (w - goal) + 0.1 * w
        if optimizer == "adam":
            v, square = 0.7 * v + 0.3 * g, 0.999 * square + 0.001 * g**2
            w -= rate * v / (1 - 0.7**t) / (square / (1 - 0.999**t)) ** 0.5
        elif optimizer == "rmsprop":
            square = 0.7 * square + 0.3 * g**2
            w -= rate * g / square**0.5
        else:
            v = 0.7 * v + g
            w -= rate * (g + 0.7 * v if optimizer == "nesterov" else v)
        weights.append(w)
    return np.array(weights[2::3]), np.reshape(losses, (4, 3)).mean(axis=1)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_updates_and_the_chosen_epoch_agree_with_a_plain_loop(optimizer):
    state, history = descend(0.05, optimizer)
    weights, losses = by_hand(0.05, optimizer)
    best = np.abs(weights - 1).argmin()
    assert_allclose(history.loss, losses, rtol=1e-4)
    assert_allclose([state.network, state.chosen], weights[[-1, best]], rtol=1e-4)
    assert (history.score.argmax(), state.epoch, state.memory, state.failed) == (best, 4, 12, False)


def test_a_diverging_run_stops_and_leaves_the_rest_of_its_batch_alone():
    state, history = jax.device_get(jax.vmap(descend)(jnp.array([0.05, 1e4])))
    assert_array_equal(state.failed, [False, True])
    assert_array_equal(state.epoch, [4, 1])
    assert_array_equal(np.isnan(history.loss[1]), [False, True, True, True])
    expected = by_hand(0.05, "sgd")[0][-1], by_hand(1e4, "sgd")[0][0]
    assert_allclose(state.network, expected, rtol=1e-4)


X = np.random.default_rng(0).normal(3, 1, size=(64, 3)).astype("f")
WEIGHTS = np.float32([[1, -2], [0.5, 0], [0, 3]])


@jax.jit
def regress(network, rate):
    def loss(network, rows, context):
        x = jnp.asarray(X)[rows]
        return jnp.mean((network(x) - x @ WEIGHTS) ** 2)

    return trainer.train(network, loss, optax.adam(rate), 64, key=KEY, n_epochs=150, batch_size=16)


def test_train_finds_the_least_squares_weights_and_marks_a_diverged_run():
    linear = nnx.Linear(3, 2, use_bias=False, rngs=nnx.Rngs(0))
    trained, history = regress(linear, 0.1)
    assert_allclose(trained.kernel[...], WEIGHTS, atol=1e-3)
    assert history.loss.shape == (150,)
    assert history.loss[-1] < 1e-6 < 1 < history.loss[0]
    assert np.isnan(regress(linear, 1e30)[0].kernel[...]).all()


def test_train_updates_batch_statistics_and_dropout_keys_then_fixes_them():
    rngs = nnx.Rngs(0)
    layers = nnx.BatchNorm(3, rngs=rngs), nnx.Dropout(0.1, rngs=rngs), nnx.Linear(3, 2, rngs=rngs)
    trained, _ = regress(nnx.Sequential(*layers), 0.1)
    assert_allclose(trained.layers[0].mean[...], X.mean(axis=0), atol=0.05)
    assert trained.layers[1].rngs.count[...] == 150 * 4
    assert_allclose(trained(X[:2]), trained(X)[:2], rtol=1e-5)
    assert_allclose(trained(X), X @ WEIGHTS, atol=1.5)
    assert not layers[0].mean[...].any()
    assert not layers[1].deterministic


def test_the_encoder_is_the_network_on_amplified_rows():
    x = np.random.default_rng(0).normal(size=(5, 100)).astype("f")

    @jax.jit
    def build():
        network = MLP((100, 64, 32), KEY, last_deviation=0.3)
        return network(3 * x), network.to_encoder(3.0)(x), network.to_encoder()

    direct, encoded, encoder = jax.device_get(build())
    assert_allclose(encoded, direct, atol=1e-5)
    assert 0.099 < np.abs(encoder.weights[0]).max() <= 0.1
    assert encoder.weights[1].std() == pytest.approx(0.3, abs=0.02)


def test_dropout_doubles_an_independent_half():
    kept = np.asarray(jax.jit(drop_half)(KEY, np.ones((2000, 37), "f")))
    assert set(np.unique(kept)) == {0, 2}
    assert_allclose(kept.mean(axis=0), 1, atol=0.1)
    assert_allclose(np.corrcoef(kept.T), np.eye(37), atol=0.1)


def test_an_epoch_takes_each_row_at_most_once():
    batches = jax.jit(lambda: (shuffled_rows(KEY, 11, 3), shuffled_rows(KEY, 2, 3)))()
    assert [rows.shape for rows in batches] == [(3, 3), (1, 2)]
    assert [len(np.unique(rows)) for rows in batches] == [9, 2]


def test_edges_are_drawn_evenly_whatever_their_positive_weight():
    weights, ids = np.float32([[0, 1], [0.75, 0.25], [0, 0]]), np.array([[1, 2], [0, 2], [0, 1]])
    edges = jax.jit(lambda w, i: random_edges(KEY, list_edges(w, i), 3000, 8))(weights, ids)
    drawn, counts = np.unique(np.stack(edges, -1).reshape(-1, 3), axis=0, return_counts=True)
    assert_array_equal(drawn, [[0, 2, 1], [1, 0, 0.75], [1, 2, 0.25]])
    assert_allclose(counts, 1000, atol=100)
