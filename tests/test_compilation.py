import functools
import importlib.util
import runpy
import types

import jax
import numpy as np
import pytest

import savh_jax as savh
from savh_jax import compilation

X = np.arange(3.0, dtype=np.float32)


def test_a_renamed_gpu_option_cannot_break_a_cpu(monkeypatch):
    monkeypatch.setitem(compilation._OPTIONS, "gpu", {"xla_gpu_renamed": True})
    np.testing.assert_array_equal(savh.jit(lambda x: x + 1)(X), [1, 2, 3])
    monkeypatch.setitem(compilation._OPTIONS, "cpu", {"xla_cpu_renamed": True})
    with pytest.raises(jax.errors.JaxRuntimeError, match="xla_cpu_renamed"):
        savh.jit(lambda x: x + 1)(X)


@pytest.mark.parametrize(("platform", "n_options"), [("cpu", 1), ("gpu", 3), ("tpu", 0)])
def test_each_platform_gets_its_own_options_and_the_callers(platform, n_options, monkeypatch):
    on_cpu = jax.device_put(X, jax.devices("cpu")[0])
    monkeypatch.setattr(
        compilation, "default_devices", lambda: [types.SimpleNamespace(platform=platform)]
    )
    monkeypatch.setattr(jax, "jit", lambda _, compiler_options: lambda x: {**compiler_options})
    options_for = savh.jit(abs, compiler_options={"mine": 1})
    options = options_for(X)
    assert options.pop("mine") == 1
    assert len(options) == n_options
    assert all(name.startswith((f"xla_{platform}", "xla_disable")) for name in options)
    assert list(options_for({"placed": on_cpu})) == ["xla_cpu_prefer_vector_width", "mine"]


def test_it_nests_transforms_and_exports():
    power = savh.jit(lambda x, n: (x**n).sum(), static_argnames="n")
    assert savh.jit(lambda x: power(x, n=2) + power(X, n=3))(X) == 14
    np.testing.assert_array_equal(jax.jit(jax.grad(power), static_argnums=1)(X, 2), 2 * X)
    np.testing.assert_array_equal(jax.vmap(functools.partial(power, n=2))(X), X**2)
    assert power.lower(X, n=2).compile()(X) == 5
    assert jax.export.export(power, platforms=["cuda", "tpu"])(X, n=2).out_avals[0].shape == ()


@pytest.mark.parametrize("has_plugin", [False, True])
def test_the_dictionary_has_a_gpus_options_only_beside_its_plugin(has_plugin, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: has_plugin or None)
    monkeypatch.setattr(jax, "local_devices", lambda **_: pytest.fail("a device was started"))
    module = runpy.run_path(compilation.__file__)
    module["jit"](abs)
    options = module["COMPILER_OPTIONS"]
    assert ("xla_gpu_autotune_level" in options) == has_plugin
    assert jax.jit(abs, compiler_options=options)(-1.0) == 1
