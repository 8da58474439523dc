"""Bi-half and SDC against hand-worked values, and against float64 NumPy that shares no code."""

from unittest import mock

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import savh_jax as savh
from savh_jax.methods.deep import bi_half, sdc
from savh_jax.training import trainer
from tests.methods.small import quick_compilation as quick_compilation
from tests.oracles.deep import cos, sign

N, D, N_BITS = 12, 7, 5
IMAGE = np.random.default_rng(0).normal(0.3, size=(N, D))
SMALL = {"n_bits": N_BITS, "preprocess": "none"}


def recipe_of(module, params):
    stop = mock.patch.object(trainer, "init", side_effect=InterruptedError)
    with stop as init, pytest.raises(InterruptedError):
        module.learn(params, jax.numpy.asarray(IMAGE, "float32"), None)
    return init.call_args.args[0]


def random_network(recipe):
    shapes, generator = jax.eval_shape(recipe.network, jax.random.key(0)), np.random.default_rng(1)
    return jax.tree.map(lambda x: generator.normal(0, 0.4, x.shape).astype("f"), shapes)


def arrays_of(mlp):
    return [np.float64(x[...]) for layer in mlp.layers for x in (layer.kernel, layer.bias)]


def paired(rows):
    half = len(rows) // 2
    return np.diag(cos(rows[:half], rows[half : 2 * half]))


def test_half_and_half_by_hand():
    outputs = np.float32([[3, 0], [1, 0], [4, 0], [2, 0], [5, 0]])
    expected = [[-1, 1], [-1, 1], [1, -1], [-1, -1], [1, -1]]
    assert_array_equal(jax.jit(bi_half.half_and_half)(outputs), expected)


@given(arrays(np.float32, (6, 3), elements=st.integers(-3, 3)))
def test_each_bit_is_on_for_the_larger_half_whatever_the_ties(outputs):
    bits = np.asarray(jax.jit(bi_half.half_and_half)(outputs))
    for column, on in zip(outputs.T, bits.T > 0, strict=True):
        assert on.sum() == 3
        assert column[on].min() >= column[~on].max()


def test_bi_half_trains_as_its_paper_says():
    """The gradient is written out, and SGD is PyTorch's. The batches are the trainer's own."""
    settings = {"batch_size": 6, "n_epochs": 3, "decay_epochs": 2, "learning_rate": 2e-4}
    params = bi_half.BiHalfParams(**SMALL, **settings, weight_decay=0.1)
    batches = np.array([[3, 7, 0, 9, 5, 11], [1, 2, 10, 4, 8, 6]])
    start = random_network(recipe_of(bi_half, params))
    with (
        mock.patch.object(trainer, "shuffled_rows", return_value=batches),
        mock.patch("savh_jax.training.networks.MLP", return_value=start),
    ):
        encoder = jax.jit(lambda x: bi_half.learn(params, x, None))(IMAGE).encoders["image"]

    weights, velocity = np.vstack(arrays_of(start)), 0
    inputs = np.c_[IMAGE, np.ones(N)]
    for rate in np.array([1, 1, 0.1]) * 2e-4 * 4096 / D:
        for rows in batches:
            u = inputs[rows] @ weights
            b = sign(u - np.median(u, axis=0))
            slope = np.tile(2 * (paired(b) - paired(IMAGE[rows])) / 3, 2)[:, None]
            tangent = (np.roll(b, 3, axis=0) - np.tile(paired(b), 2)[:, None] * b) / N_BITS
            gradient = inputs[rows].T @ (slope * tangent + 6 * (u - b) / b.size)
            velocity = 0.9 * velocity + gradient + 0.1 * weights
            weights = weights - rate * velocity
    assert_allclose(encoder(np.float32(IMAGE)), inputs @ weights, atol=1e-4)


def test_sdcs_targets_by_hand():
    uniform = sdc.SdcParams(concentration=1, clip_targets=False)
    assert_allclose(sdc.calibration(uniform, 4), [-0.75, -0.25, 0.25, 0.75])
    # Beta(2, 2) has F(x) = 3x² − 2x³, which is 3/4 where 2x − 1 = 2 cos(4π/9).
    assert_allclose(sdc.calibration(sdc.SdcParams(concentration=2), 2), [0, 0.347296], atol=1e-6)


def sdcs_outputs(network, rows):
    first, first_bias, last, last_bias = arrays_of(network.layers)
    hidden = rows @ first + first_bias
    outputs = hidden * stats.norm.cdf(hidden) @ last + last_bias
    return (outputs - outputs.mean(0)) / np.sqrt(
        outputs.var(0) + 1e-5
    ) * network.scale + network.shift


@pytest.mark.parametrize(("rows", "clip"), [(np.arange(N), True), (np.arange(9, 0, -1), False)])
def test_sdcs_loss(rows, clip):
    recipe = recipe_of(sdc, sdc.SdcParams(**SMALL, quantization=0.7, clip_targets=clip))
    network = random_network(recipe)
    assert [x.shape for x in arrays_of(network.layers)[::2]] == [(D, D), (D, N_BITS)]
    h, ranks = sdcs_outputs(network, IMAGE[rows]), stats.rankdata(paired(IMAGE[rows]))
    targets = stats.beta.ppf((ranks - 0.5) / len(ranks), 5, 5, loc=-1, scale=2)
    error = np.abs(paired(h) - targets.clip(0 if clip else -1)).mean()
    expected = error + 0.7 * np.mean(1 - np.diag(cos(h, sign(h))))
    assert_allclose(jax.jit(recipe.losses[0])(network, rows, None), expected, rtol=1e-5)


def test_sdcs_hash_function_is_its_network_with_the_training_rows_batch_norm():
    params = sdc.SdcParams(n_bits=N_BITS, n_hidden=4)
    network = random_network(recipe_of(sdc, params))
    trained = network, trainer.Info(np.zeros(1), None)
    with mock.patch("savh_jax.methods.deep.picture_pairs.train", return_value=trained):
        outputs = jax.jit(lambda x: sdc.learn(params, x, None).encoders["image"](x))(IMAGE)
    assert_allclose(outputs, sdcs_outputs(network, D**0.5 * IMAGE), atol=1e-5)


def test_sdc_refuses_a_layer_that_is_too_large():
    with pytest.raises(ValueError, match="30,000 features and n_hidden=30,000 pass the limit"):
        savh.fit(np.arange(60_000).reshape(2, -1), method="sdc")
