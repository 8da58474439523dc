"""Refusing a derivative, where JAX would give a silent zero, a NaN or an obscure error."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import jax

__all__ = ["forbid_gradient", "without_derivative"]


def without_derivative(function: Callable[..., Any], what: str) -> Callable[..., Any]:
    """Make `function` raise, naming `what`, if an argument of it is being differentiated.

    Positional arguments are arrays, and keyword arguments are static.
    """

    def refuse(primals: Any, tangents: Any) -> NoReturn:
        raise ValueError(f"{what} has no gradient; docs/gradients.md lists what has one")

    @functools.wraps(function)
    def call(*arrays: Any, **options: Any) -> Any:
        guarded = jax.custom_jvp(lambda *arrays: function(*arrays, **options))
        guarded.defjvp(refuse)
        return guarded(*arrays)

    return call


def forbid_gradient(tree: Any, what: str) -> Any:
    """Return `tree`, and raise, naming `what`, if any leaf of it is being differentiated."""
    identity = without_derivative(lambda x: x, what)
    return jax.tree.map(lambda x: identity(x) if isinstance(x, jax.core.Tracer) else x, tree)
