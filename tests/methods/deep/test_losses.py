"""Each method's loss, as its `learn` gives it to the trainer, against the NumPy oracle."""

from unittest import mock

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from savh_jax.graphs.fusion import Fusion
from savh_jax.methods.deep import dbrc, dgcpn, djsrh, dsah, jdsh, sgeh, ucch, udcmh
from savh_jax.methods.deep.towers import relaxed_codes
from savh_jax.training import trainer
from savh_jax.training.batches import Edges
from savh_jax.training.losses import unit_codes
from savh_jax.training.pairs import Pairs, pairing_score
from savh_jax.training.trainer import Context
from tests.oracles import deep as oracle

M, N_BITS, EPOCH = 24, 6, 3
SMALL = {"n_bits": N_BITS, "n_hidden": 12, "preprocess": "none"}
KEY = jax.random.key(0)
ROWS = np.array([3, 17, 0, 9, 22, 5, 11])
FI, FT = (np.random.default_rng(d).normal(0.3, size=(M, d)) for d in (7, 5))
MEMORY = oracle.unit(np.random.default_rng(1).normal(size=(M, N_BITS)))


def on_pairs(function, *arguments):
    """Run `function(pairs, *arguments)` as one program."""
    return jax.device_get(jax.jit(function)(Pairs(np.float32(FI), np.float32(FT)), *arguments))


def recipe_of(module, params, pairs):
    """Run the method as far as the start of its training."""
    stop = mock.patch.object(trainer, "init", side_effect=InterruptedError)
    with stop as init, pytest.raises(InterruptedError):
        module.learn(params, *pairs)
    return init.call_args.args[0]


def random_network(module, params):
    """The method's network with NumPy weights, which saves compiling its initialisers."""
    shapes = jax.eval_shape(lambda p: recipe_of(module, params, p).network(KEY), Pairs(FI, FT))
    generator = np.random.default_rng(2)
    return jax.tree.map(lambda x: generator.normal(0, 0.4, x.shape).astype("f"), shapes)


def layers_of(towers, name):
    return [(layer.kernel[...], layer.bias[...]) for layer in towers[name].layers]


def codes_of(towers, sharpness=(EPOCH + 1) ** 0.5):
    return [
        np.tanh(sharpness * oracle.mlp(layers_of(towers, name), x)[1])
        for name, x in (("image", FI), ("text", FT))
    ]


def losses(module, params, network, batch=ROWS, epoch=EPOCH):
    def run(pairs, network, batch, context):
        return [loss(network, batch, context) for loss in recipe_of(module, params, pairs).losses]

    return on_pairs(run, network, batch, Context(epoch, KEY, np.float32(MEMORY)))


def test_sgehs_adjacency_by_hand():
    edges = Edges(np.array([5, 2]), np.array([2, 7]), np.float32([0.25, 0.1]))
    rows, mask = jax.device_get(jax.jit(sgeh.ends)(edges))
    adjacency = np.asarray(jax.jit(sgeh.sampled_adjacency)(edges, rows))
    assert_array_equal(rows[mask.diagonal()], [2, 5, 7])
    assert_allclose(adjacency[mask].reshape(3, 3), [[1, -1, 0.8], [0.5, 1, -1], [-1, -1, 1]])


@pytest.mark.parametrize(
    "variant",
    [{"center_target": False}, {}, {"adjacency": "repaired", "coherence": True}],
    ids=["published", "centred", "repaired-coherence"],
)
def test_sgeh(variant, monkeypatch):
    params = sgeh.SgehParams(**SMALL, networks="shallow", **variant)
    ids = (np.arange(M)[:, None] + [1, 2, 5]) % M
    weights, z = np.tile(np.float32([0.3, 0, 0.7]), (M, 1)), np.zeros((M, M))
    np.put_along_axis(z, ids, weights, axis=1)
    edges = [(4, 5), (5, 10), (1, 6), (4, 5), (22, 3)]
    batch = Edges(*np.transpose(edges), np.float32([z[edge] for edge in edges]))
    fusion = Fusion(*jax.device_put((weights, ids)), None, None, None, None)
    monkeypatch.setattr(sgeh, "fuse_graphs", lambda *_, **__: fusion)

    towers = random_network(sgeh, params)
    assert [len(towers[name].layers) for name in ("image", "text")] == [1, 2]
    expected = oracle.sgeh(params, FI, FT, *codes_of(towers), edges, z)
    assert_allclose(losses(sgeh, params, towers, batch), [expected], rtol=1e-4)


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("name", ["djsrh", "dsah", "jdsh"])
def test_methods_with_a_target_for_each_batch(name, center, monkeypatch):
    module, cls, shape = {
        "djsrh": (djsrh, djsrh.DjsrhParams, ()),
        "dsah": (dsah, dsah.DsahParams, ()),
        "jdsh": (jdsh, jdsh.JdshParams, (-0.4, 0.1, 0.15, -1.2, 0.7)),
    }[name]
    monkeypatch.setattr(jdsh, "describe", lambda values: shape)
    params = cls(**SMALL, center_target=center)
    towers = random_network(module, params)
    expected = getattr(oracle, name)(
        params, *(x[ROWS] for x in (FI, FT, *codes_of(towers))), *shape
    )
    assert_allclose(losses(module, params, towers), [expected], rtol=1e-4)


def test_jdsh_finds_the_shape_of_a_skewed_distribution():
    values = np.r_[np.full(50, 0.205), 0, 0.105, 1].astype("f")
    left = np.hypot(0.205, 0.1) / 2**0.5
    shape = jax.jit(jdsh.describe)(np.where(values == values[0], 0.206, values).astype("f"))
    right = ((50 * 0.001**2 + 0.795**2) / 51) ** 0.5
    assert_allclose(shape, [0.205, left, right, 0.00546, 0.9587], rtol=1e-3)


def test_dgcpn_in_both_of_its_updates():
    params = dgcpn.DgcpnParams(**SMALL, neighborhood=0.25, lam1=0.7, lam2=0.4, pairing=0.9)
    towers = random_network(dgcpn, params)
    hi, ht = on_pairs(lambda pairs: relaxed_codes(params, towers, pairs.take(ROWS), dropout=KEY))
    target = oracle.dgcpn_target(params, FI, FT, ROWS)
    halves = (hi, oracle.sign(ht)), (oracle.sign(hi), ht)
    expected = [oracle.dgcpn(params, *codes, target) for codes in ((hi, ht), *halves)]
    found = losses(dgcpn, params, towers)
    assert_allclose(found, [expected[0], expected[1] + expected[2]], rtol=1e-4)


@pytest.mark.parametrize("epoch", [0, 1])
def test_ucch_and_its_memory(epoch):
    params = ucch.UcchParams(**SMALL, n_negatives=9)
    towers = random_network(ucch, params)
    drawn = np.asarray(jax.random.randint(KEY, (9,), 0, M))
    keys = (MEMORY[ROWS], MEMORY[drawn]) if epoch else (None, None)
    memory = MEMORY.copy()
    expected, memory[ROWS] = oracle.ucch(params, *(h[ROWS] for h in codes_of(towers, 1)), *keys)
    ((loss, new_memory),) = losses(ucch, params, towers, epoch=epoch)
    assert_allclose(loss, expected, rtol=1e-4)
    assert_allclose(new_memory, memory, atol=1e-5)


def test_udcmh_updates_its_codes_once_a_round_and_regresses_on_them():
    params = udcmh.UdcmhParams(**SMALL, n_neighbors=3, beta=0.6, mu=0.3)
    towers, start = random_network(udcmh, params), oracle.sign(MEMORY)
    outputs = codes_of(towers, 1)
    hidden = [oracle.mlp(layers_of(towers, n), x)[0] for n, x in (("image", FI), ("text", FT))]

    def refresh(pairs, towers, epochs):
        recipe = recipe_of(udcmh, params, pairs)
        return jax.lax.map(lambda e: recipe.refresh(towers, Context(e, KEY, start)), epochs)

    kept, updated = on_pairs(refresh, towers, np.array([4, 5]))
    assert_array_equal(kept, start)
    assert_array_equal(updated, oracle.udcmh_codes(params, start, (FI, FT), hidden, outputs))
    assert (updated != start).any()
    expected = sum(oracle.mse(h[ROWS], MEMORY[ROWS]) for h in outputs)
    assert_allclose(losses(udcmh, params, towers), [expected], rtol=1e-4)


def test_dbrc_and_its_folded_encoders():
    params = dbrc.DbrcParams(**SMALL, dropout=False, lam=1e-7)
    network = random_network(dbrc, params)
    cases = np.asarray(jax.random.randint(jax.random.split(KEY)[0], ROWS.shape, 0, 3))
    expected, _ = oracle.dbrc(params, network, FI[ROWS], FT[ROWS], cases)
    assert_allclose(losses(dbrc, params, network), [expected], rtol=1e-4)

    def encode(pairs, network):
        encoders = dbrc.encoders(params, network, pairs)
        return jax.numpy.concatenate([encoders["text"](pairs.text), encoders["image"](pairs.image)])

    every_case = np.tile(FI, (3, 1)), np.tile(FT, (3, 1)), np.repeat([0, 1, 2], M)
    _, u = oracle.dbrc(params, network, *every_case)
    assert_allclose(on_pairs(encode, network), u[: 2 * M], atol=1e-4)


def test_a_code_of_zeros_has_a_bounded_gradient():
    gradient = jax.jit(jax.grad(lambda codes: unit_codes(codes).sum()))(np.zeros((1, 4), "f"))
    assert np.abs(gradient).max() <= 101


def test_the_pairing_score_by_hand():
    score = jax.jit(lambda pairs: pairing_score({"image": lambda x: x, "text": lambda x: x}, pairs))
    codes = np.float32([[1, 1], [1, -1], [-1, -1]])
    assert score(Pairs(codes, codes)) == 1
    assert score(Pairs(0 * codes, 0 * codes)) == 0.5  # all three tie
    # Each way: one partner comes first, and two come second or tie for it.
    assert score(Pairs(codes, codes[[1, 0, 2]])) == pytest.approx((1 + 1 / 2 + 1 / 2.5) / 3)
