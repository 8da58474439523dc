"""Parameter records. A field states its default, its range, and whether it is static or traced."""

import dataclasses
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from savh_jax.checks import check_choice, check_count, check_known, refuse_tracers
from savh_jax.encoders.bits import MAX_BITS
from savh_jax.records import record
from savh_jax.tracing.precision import FULL, PRECISIONS

__all__ = [
    "Params",
    "as_leaf",
    "check_value",
    "choice",
    "count",
    "default",
    "flag",
    "is_static",
    "make_params",
    "plain_values",
    "traced_values",
    "weight",
]

_MAX_WEIGHT = 1e30

P = TypeVar("P", bound="Params")


def _field(default: Any, doc: str, check: Callable[[Any, str], Any], dtype: Any = None) -> Any:
    """A field that also accepts `None`, for "choose it for me", if that is its default.

    It is traced as an array of `dtype`, or static if it has none.
    """

    def check_optional(value: Any, name: str) -> Any:
        refuse_tracers(value, name)
        if getattr(value, "shape", None) == ():
            value = value.item()
        return None if value is None and default is None else check(value, name)

    metadata = {"doc": doc, "check": check_optional, "static": dtype is None, "dtype": dtype}
    return dataclasses.field(default=default, metadata=metadata)


def weight(
    default: float | None,
    doc: str,
    *,
    minimum: float = 0.0,
    maximum: float = _MAX_WEIGHT,
    positive: bool = False,
) -> Any:
    """A real number. It is traced, so a new value compiles nothing and a grid of them batches."""

    def check(value: Any, name: str) -> float:
        if isinstance(value, bool) or not isinstance(value, numbers.Real) or math.isnan(value):
            raise ValueError(f"{name} must be a number, but it is {value!r}")
        number = float(value)
        if number > maximum:
            raise ValueError(f"{name} must be at most {maximum:g}, but it is {number:g}")
        if number < minimum or (positive and number <= 0):
            limit = "above 0" if positive else f"at least {minimum:g}"
            raise ValueError(f"{name} must be {limit}, but it is {number:g}")
        return number

    return _field(default, doc, check, float)


def count(
    default: int | None,
    doc: str,
    *,
    minimum: int = 1,
    maximum: int | None = 1_000_000,
    static: bool = True,
) -> Any:
    """A whole number. It is static unless it sets no shape."""
    dtype = None if static else np.uint32 if (maximum or 0) >= 2**31 else np.int32
    return _field(default, doc, lambda v, name: check_count(v, name, minimum, maximum), dtype)


def choice(default: str, options: tuple[str, ...], doc: str) -> Any:
    """One of several names. It is static."""
    doc = f"{doc}: {', '.join(options)}"
    return _field(default, doc, lambda value, name: check_choice(value, options, name))


def flag(default: bool | None, doc: str, *, static: bool = True) -> Any:
    """True or False."""

    def check(value: Any, name: str) -> bool:
        if not isinstance(value, int) or value not in (0, 1):
            raise ValueError(f"{name} must be True or False, but it is {value!r}")
        return bool(value)

    return _field(default, doc, check, None if static else bool)


@record
class Params:
    """What every method takes. A method's own `@record` extends this one.

    Its fields are made by `weight`, `count`, `choice` and `flag`.
    """

    n_bits: int = count(64, "length of a code", maximum=MAX_BITS)
    seed: int = count(0, "decides every random choice", minimum=0, maximum=2**32 - 1, static=False)
    preprocess: str = choice("auto", ("auto", "none"), "feature scaling")
    use_text: bool = flag(True, "learn from the text as well as the pictures")
    _: dataclasses.KW_ONLY  # a method's own fields keep their places as arguments
    matmul_precision: str = choice(FULL, tuple(PRECISIONS), "of the fit's matrix products")

    def key(self, stream: int = 0) -> PRNGKeyArray:
        """A random key from the seed. Give each separate use its own `stream`."""
        return jax.random.fold_in(jax.random.key(self.seed), stream)


def _metadata(cls: type[Params], name: str) -> Mapping[str, Any]:
    fields = {field.name: field.metadata for field in dataclasses.fields(cls)}
    check_known([name], fields, "parameter")
    return fields[name]


def default(cls: type[Params], name: str, value: Any) -> Any:
    """Declare an inherited parameter again, with another default."""
    return dataclasses.field(default=value, metadata=_metadata(cls, name))


def is_static(cls: type[Params], name: str) -> bool:
    """Say whether a parameter sets a shape or a branch, so that each value is its own program."""
    return bool(_metadata(cls, name)["static"])


def check_value(cls: type[Params], name: str, value: Any) -> Any:
    """Return one parameter as a plain Python value, if its name and value are valid."""
    return _metadata(cls, name)["check"](value, name)


def as_leaf(cls: type[Params], name: str, values: Any) -> Any:
    """Give a traced parameter's values the one dtype that it has inside a compiled program."""
    dtype = jax.dtypes.canonicalize_dtype(_metadata(cls, name)["dtype"])
    return values.astype(dtype) if isinstance(values, jax.Array) else np.asarray(values, dtype)


def make_params(cls: type[P], values: Mapping[str, Any]) -> P:
    """Check users' values and fill in the defaults."""
    return cls(**{name: check_value(cls, name, value) for name, value in values.items()})


def plain_values(params: Params) -> dict[str, Any]:
    """Every parameter as a value that JSON can hold."""
    values = {field.name: getattr(params, field.name) for field in dataclasses.fields(params)}
    return {name: v.item() if hasattr(v, "item") else v for name, v in values.items()}


def traced_values(params: Params) -> dict[str, Any]:
    """The parameters that are inputs of a compiled program: all that are not static or `None`."""
    cls, values = type(params), vars(params).items()
    return {n: as_leaf(cls, n, v) for n, v in values if v is not None and not is_static(cls, n)}
