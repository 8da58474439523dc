"""Cutting a trace must change nothing, whatever the function and whichever inputs are swept."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import savh_jax as savh
from savh_jax.iteration import LOOP_FORM
from savh_jax.storage.journal import Journal
from savh_jax.tracing.fingerprints import fingerprint
from savh_jax.tracing.pieces import RESULT, cut
from savh_jax.tracing.running import Runner
from savh_jax.tracing.trace import Trace

INPUTS = {"x": np.float32([1, 2, 3]), "a": np.float32(0.5), "b": np.float32(-2), "c": np.float32(3)}
TABLE = np.float32([4, 5, 6])

OPERATIONS = [
    lambda u, v: u + v,
    lambda u, v: jnp.sin(u) * TABLE,
    jax.jit(lambda u, v: jnp.where(u > v, u, jnp.arange(3.0))),
    lambda u, v: jax.nn.relu(u) - jnp.zeros(3),
    lambda u, v: jax.lax.cond(jnp.sum(v) > 0, jnp.cos, jnp.negative, u),
    lambda u, v: savh.iterate(u + 0 * v, lambda s: (s / 2 + v, None), 4, segment=2)[0],
    lambda u, v: savh.iterate((v, 0), lambda s: ((s[0], s[1] + 1), s[1] * u), 3, segment=2)[1][2],
]


def run(function, swept=(), form="segments"):
    with LOOP_FORM(form):
        trace = Trace(function, INPUTS)
    levels = cut(trace, swept, free_inputs=not swept)
    values = trace.bind({name: v for name, v in INPUTS.items() if name not in swept})
    for level in levels:  # a swept input is not there before its own level
        values |= {name: INPUTS[name] for name in level.names}
        Runner(lambda piece, values: piece(values), Journal()).run(level.pieces, values)
    assert list(values) == [RESULT] or set(values) <= {RESULT, *swept}
    return values[RESULT], levels


@given(
    st.lists(st.tuples(*[st.integers(0, 99)] * 3), max_size=5),
    st.sets(st.sampled_from("abc")),
)
def test_the_pieces_compute_what_the_function_does(program, swept):
    def function(inputs):
        values = list(inputs.values())
        for operation, first, second in program:
            operands = values[first % len(values)], values[second % len(values)]
            values.append(OPERATIONS[operation % len(OPERATIONS)](*operands))
        return {"last": values[-1], "passed on": values[1], "literal": 7.0, "constant": TABLE}

    found, _ = run(function, swept)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-6), found, function(INPUTS))


def test_levels_follow_the_first_work_that_each_input_reaches_even_inside_a_jit():
    @jax.jit
    def inner(x, a, b, c):
        scale = 2 * a
        return jnp.cos(jnp.sin(x) * c) * (scale + b) + jnp.exp(x)

    _, levels = run(lambda inputs: inner(**inputs), "abc")
    assert [level.names for level in levels] == [(), ("c",), ("a", "b")]
    names = [{equation.primitive.name for equation in level.equations} for level in levels]
    assert names == [{"sin", "exp"}, {"mul", "cos"}, {"mul", "add"}]


def test_the_segments_of_a_loop_share_one_function():
    def halve(inputs):
        return savh.iterate(
            (jnp.zeros(3), 1.0), lambda s: ((s[0] + s[1], s[1] / 2), s[1]), 30, segment=7
        )

    ((total, _), history), (level,) = run(halve)
    np.testing.assert_allclose((total[0], history[-1]), (2, 2.0**-29))
    segments = [piece for piece in level.pieces if piece.segment]
    assert [piece.segment.n_steps for piece in segments] == [6] * 5
    assert len({piece.function for piece in segments}) == 1


@pytest.mark.parametrize("n_steps", [0, 1, 12, 13, 211])
@pytest.mark.parametrize("form", ["pure", "whole", "segments", "steps"])
def test_every_form_of_a_loop_takes_the_same_steps(form, n_steps):
    with LOOP_FORM(form):
        last, history = savh.iterate(jnp.int32(0), lambda n: (n + 1, {"n": n}), n_steps, segment=5)
    assert (last, history["n"].tolist()) == (n_steps, list(range(n_steps)))


def test_a_fingerprint_changes_with_the_code_and_with_nothing_else():
    def of(function):
        return fingerprint(jax.make_jaxpr(function)(TABLE))

    def looped(step):
        return lambda x: jax.lax.fori_loop(0, 3, lambda _, x: step(x), x)

    functions = [jnp.sin, jnp.cos, lambda x: x * 1.0000001, lambda x: x * 1.0000002]
    functions += [lambda x: x + TABLE, lambda x: x + TABLE[::-1], lambda x: x - x * 2]
    functions += [lambda x: x * 2 - x, lambda x: x[:2], lambda x: x[1:]]
    functions += [looped(step) for step in functions[:6]]
    assert len({*map(of, functions)}) == len(functions)
    assert of(looped(lambda x: jax.nn.relu(x))) == of(looped(lambda y: jax.nn.relu(y)))


def test_every_kind_of_method_has_the_same_fingerprint_in_another_process():
    code = """
import savh_jax as savh
from savh_jax.methods.traces import trace_method
from savh_jax.sweeps.scoring import report
from tests.samples import clustered, small_split
for method in map(savh.get_method, ["savh", "savh-plus", "sgeh"][::ORDER]):
    shapes = savh.sweep_data(clustered(), small_split(clustered()), method=method).shapes()
    print(trace_method(report, method, method.params(n_bits=8), shapes, "segments").fingerprint)
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", code.replace("ORDER", order)]).split()
        for order in ("1", "-1")
    )
    assert first == second[::-1]
    assert len(set(first)) == 3
