"""Derivatives checked against central differences."""

import jax
import numpy as np


def check_derivative(function, point, direction=None, *, step=1e-6, rtol=1e-5):
    """In float64, both modes must give the slope of `function` along `direction`."""
    rng = np.random.default_rng(0)

    def noise(tree):
        return jax.tree.map(lambda x: rng.standard_normal(np.shape(x)), tree)

    def inner(a, b):
        return sum(jax.tree.leaves(jax.tree.map(np.vdot, a, b)))

    with jax.enable_x64():
        direction = noise(point) if direction is None else direction
        weights = noise(jax.eval_shape(function, point))

        @jax.jit
        def everything(point):
            value, linear = jax.linearize(function, point)
            return value, linear(direction), jax.linear_transpose(linear, point)(weights)[0]

        _, forward, reverse = everything(point)
        up, down = (
            everything(jax.tree.map(lambda x, dx, h=h: x + h * dx, point, direction))[0]
            for h in (step, -step)
        )
        slope = (inner(up, weights) - inner(down, weights)) / (2 * step)
        assert abs(slope) > 1e-3
        found = [inner(forward, weights), inner(reverse, direction)]
    np.testing.assert_allclose(found, slope, rtol=rtol)
