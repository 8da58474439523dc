import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend import core

import savh_jax as savh
from savh_jax.tracing.precision import at_precision
from tests.samples import clustered, small_split

DATA = clustered()
SPLIT = small_split(DATA)
LEFT, RIGHT = np.random.default_rng(0).normal(size=(2, 3, 40, 40)).astype(np.float32)


def rounded(x):
    return np.asarray(x).astype(jnp.bfloat16).astype(np.float64)


def products(jaxpr):
    for equation in jaxpr.eqns:
        if equation.primitive is lax.dot_general_p:
            yield equation
        for inner in core.jaxprs_in_params(equation.params):
            yield from products(inner)


def learn(params, image, text):
    gram = image.T @ image
    encoder = savh.mean_threshold(gram[:, : params.n_bits], image.mean(0))
    return savh.Fitted({"image": encoder}, {"corner": gram[0, 0]})


GRAM = savh.Method(name="gram", learn=learn)
SETTINGS = {"method": GRAM, "n_bits": 8, "preprocess": "none"}


def test_bfloat16_rounds_the_factors_of_every_shape_of_product_at_any_depth():
    def work(a, b):
        return {
            "batches": a @ b,
            "explicit": jnp.matmul(a[0], b[0], precision="highest"),
            "matrix and vector": a[0] @ b[0, 0],
            "vectors": a[0, 0] @ b[0, 0],
            "scan": lax.map(lambda pair: jax.jit(jnp.matmul)(*pair), (a, b)),
            "cond": lax.cond(a[0, 0, 0] < 99, jnp.matmul, jnp.add, a, b),
            "while": lax.while_loop(lambda s: s[0] < 1, lambda s: (1, s[1] @ b), (0, a))[1],
            "whole numbers": jnp.full(2, 257) @ jnp.full(2, 1),
        }

    found = jax.jit(lambda *x: at_precision("bfloat16", lambda: work(*x)))(LEFT, RIGHT)
    a, b = rounded(LEFT), rounded(RIGHT)
    expected = dict.fromkeys(found, a @ b) | {"explicit": a[0] @ b[0], "whole numbers": 514}
    expected |= {"matrix and vector": a[0] @ b[0, 0], "vectors": a[0, 0] @ b[0, 0]}
    assert np.abs(a @ b - LEFT @ RIGHT).max() > 0.01
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, atol=2e-5, err_msg=name)


@pytest.mark.parametrize(
    ("precision", "dtype", "asked"),
    [
        ("float32", "float32", "HIGHEST"),
        ("tensorfloat32", "float32", "HIGH"),
        ("bfloat16", "bfloat16", "DEFAULT"),
    ],
)
def test_it_reaches_every_product_of_a_built_in_method(precision, dtype, asked, monkeypatch):
    monkeypatch.setattr("savh_jax.tracing.precision.on_cpu", lambda: False)
    method = savh.get_method("itq")
    params = method.params(n_bits=8, matmul_precision=precision)
    traced = jax.make_jaxpr(lambda x: method.fit(params, x, ordinary=True))(DATA.image)
    found = {
        (
            str(one.invars[0].aval.dtype),
            (one.params["precision"] or [lax.Precision.DEFAULT])[0].name,
        )
        for one in products(traced.jaxpr)
    }
    assert found == {(dtype, asked)}


def test_it_is_a_sweep_axis_and_is_saved_with_a_model(tmp_path):
    grid = {"matmul_precision": ["float32", "bfloat16"], "seed": [0, 1]}
    result = savh.sweep(DATA, SPLIT, grid, k=20, **SETTINGS)
    column = DATA.image[SPLIT.train, 0].astype(np.float32)
    expected = [column @ column, rounded(column) @ rounded(column)]
    assert expected[0] != pytest.approx(expected[1], rel=1e-5)
    np.testing.assert_allclose(result.info["corner"][:, 1], expected, rtol=2e-6)

    model = savh.fit_split(DATA, SPLIT, matmul_precision="bfloat16", **SETTINGS)
    assert model.info["corner"] == pytest.approx(expected[1], rel=2e-6)
    savh.save(model, tmp_path / "model")
    assert savh.load(tmp_path / "model").params.matmul_precision == "bfloat16"


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="a GPU may apply it")
def test_a_precision_that_the_device_does_not_apply_is_refused():
    message = "does not multiply float32 arrays in tensorfloat32"
    with pytest.raises(ValueError, match=message):
        savh.fit(DATA.image, matmul_precision="tensorfloat32", **SETTINGS)
    with pytest.raises(ValueError, match=message):
        savh.sweep(DATA, SPLIT, {"matmul_precision": ["float32", "tensorfloat32"]}, **SETTINGS)
    params = savh.Params(n_bits=8, preprocess="none", matmul_precision="tensorfloat32")
    errors = jax.jit(GRAM.fit)(params, DATA.image).errors
    assert [message in text for text, applies in errors.items() if applies] == [True]


def test_a_methods_own_parameters_keep_their_places():
    cls = savh.get_method("itq").params
    own = dataclasses.fields(cls)[len(dataclasses.fields(savh.Params))].name
    assert getattr(cls(8, 0, "auto", True, 3), own) == 3
