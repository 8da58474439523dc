"""Running a function's matrix products at a lower precision, and seeing that a device applies it.

JAX's own settings cannot promise that: asked for bfloat16, a CPU multiplies in float32, and a GPU
in TF32. So the function is traced, and each product in the trace is replaced.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core
from jaxtyping import Array, Bool

from savh_jax.checks import check_choice
from savh_jax.compilation import jit, on_cpu
from savh_jax.linalg.basics import float_dtype

__all__ = ["FULL", "PRECISIONS", "at_precision", "check_precision", "is_applied", "not_applied"]

T = TypeVar("T")

FULL = "float32"
PRECISIONS = {FULL: 23, "tensorfloat32": 10, "bfloat16": 7}
"""The bits of a factor's fraction that each precision keeps."""


def at_precision(precision: str, work: Callable[[], T]) -> T:
    """Return `work()`, a pytree of arrays, with its dense real products at `precision`."""
    if check_choice(precision, PRECISIONS, "matmul_precision") == FULL:
        return work()

    @functools.cache
    def rewrite(jaxpr: Any) -> Any:
        if (inner := getattr(jaxpr, "jaxpr", jaxpr)) is not jaxpr:
            return core.ClosedJaxpr(rewrite(inner), jaxpr.consts)
        return jaxpr.replace(eqns=list(map(rewrite_equation, jaxpr.eqns)))

    def rewrite_equation(equation: core.JaxprEqn) -> core.JaxprEqn:
        if equation.primitive is lax.dot_general_p:
            return _lowered(equation, precision)
        nested = {
            name: jax.tree.map(lambda x: rewrite(x) if _is_jaxpr(x) else x, value)
            for name, value in equation.params.items()
            if any(map(_is_jaxpr, jax.tree.leaves(value)))
        }
        return equation.replace(params={**equation.params, **nested})

    traced, shapes = jax.make_jaxpr(work, return_shape=True)()
    return jax.tree.unflatten(jax.tree.structure(shapes), core.jaxpr_as_fun(rewrite(traced))())


def _is_jaxpr(value: Any) -> bool:
    return isinstance(value, core.Jaxpr | core.ClosedJaxpr)


def _lowered(product: core.JaxprEqn, precision: str) -> core.JaxprEqn:
    """The same product at a lower precision, as one equation. Those of whole numbers stay exact."""
    factors: Any = [variable.aval for variable in product.invars]
    if not all(jnp.issubdtype(factor.dtype, jnp.floating) for factor in factors):
        return product
    if precision == "tensorfloat32":
        return product.replace(params={**product.params, "precision": (lax.Precision.HIGH,) * 2})
    result: Any = product.outvars[0].aval
    # A CPU lacks a bfloat16 kernel for some shapes. Rounded factors give the same in float32.
    held_as = jnp.float32 if on_cpu() else jnp.bfloat16

    def in_bfloat16(*factors: Array) -> Array:
        # XLA may drop a mere cast, where it has no use for the narrower type.
        left, right = (lax.reduce_precision(x, 8, 7).astype(held_as) for x in factors)
        axes = product.params["dimension_numbers"]
        found = lax.dot_general(left, right, axes, "default", preferred_element_type=jnp.float32)
        return found.astype(result.dtype)

    (call,) = jax.make_jaxpr(jax.jit(in_bfloat16))(*factors).eqns
    return product.replace(primitive=call.primitive, params=call.params)


def is_applied(precision: str) -> Bool[Array, ""]:
    """Try a product with the last bit that `precision` keeps, and a lower one that it must lose."""
    last_bit = 2.0 ** -PRECISIONS[precision]
    factors = jnp.full((256, 256), 1 + last_bit + last_bit / 8, float_dtype()), jnp.eye(256)
    left, right = lax.optimization_barrier(factors)  # or the compiler would do the product itself
    return jnp.all(at_precision(precision, lambda: left @ right) == 1 + last_bit)


def not_applied(precision: str) -> str:
    """The message for a device on which `is_applied` is false."""
    return (
        f"this device does not multiply {float_dtype()} arrays in {precision}; "
        "choose another matmul_precision"
    )


_try = jit(is_applied, static_argnums=0)


def check_precision(precision: str) -> None:
    """Refuse, before any work, a precision that the default device would not apply."""
    if precision != FULL and not _try(precision):
        raise ValueError(not_applied(precision))
