"""What a fit returns: small pytrees that hold all that encoding needs, and diagnostics."""

from collections.abc import Callable
from dataclasses import field
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from savh_jax.encoders.columns import SelectedColumns
from savh_jax.encoders.scaling import Scaler
from savh_jax.linalg.basics import float_dtype
from savh_jax.methods.params import Params
from savh_jax.records import record, static

__all__ = ["DIVERGED", "Encoder", "Fitted", "Model", "all_finite"]

Encoder = Callable[[Float[Array, "n d"]], Float[Array, "n n_bits"]]
"""A pytree that maps scaled features to real projections, each row on its own."""

DIVERGED = (
    "the fit diverged (NaN or infinity); "
    "use preprocess='auto', and bring any extreme weight or learning rate nearer its default"
)


def all_finite(tree: Any) -> Bool[Array, ""]:
    """Say whether a pytree is free of NaN and infinity."""
    reals = (x for x in jax.tree.leaves(tree) if jnp.issubdtype(jnp.result_type(x), jnp.inexact))
    return jnp.all(jnp.array([jnp.isfinite(x).all() for x in reals]))


@record
class Fitted:
    """What a method's `learn` returns.

    Compiled code cannot raise, so it returns each message with a flag that says if it applies.
    `fit` raises or warns with it; a sweep notes it against that one point.

    Attributes:
        encoders: a hash function for `"image"`, and perhaps one for `"text"`. Each is a callable
            pytree: one of the built-in encoders, a `@record` of your own, or a Flax NNX module.
        info: diagnostics. A sweep reports those that are scalars, and the vectors in `"history"`.
        errors: reasons why the result must not be used.
        warnings: reasons to doubt it.
    """

    encoders: dict[str, Encoder]
    info: dict[str, Any] = field(default_factory=dict)
    errors: dict[str, Bool[Array, ""]] = field(default_factory=dict)
    warnings: dict[str, Bool[Array, ""]] = field(default_factory=dict)


@record
class Model:
    """A fitted method. The fields that it shares with `Fitted` mean the same.

    Attributes:
        trained_on: for a user's method, the name and shape of each training input. `load` needs
            them to rebuild an encoder of the user's own.
        revision: that of the method when it was fitted.
    """

    method: str = static()
    params: Params
    scalers: dict[str, Scaler | SelectedColumns]
    encoders: dict[str, Encoder]
    info: dict[str, Any]
    errors: dict[str, Bool[Array, ""]] = field(default_factory=dict)
    warnings: dict[str, Bool[Array, ""]] = field(default_factory=dict)
    trained_on: tuple[tuple[str, tuple[int, ...]], ...] = static(default=())
    revision: int = static(default=1)

    @property
    def n_bits(self) -> int:
        return self.params.n_bits

    @property
    def n_bytes(self) -> int:
        """The size of the arrays that encoding needs."""
        return sum(leaf.nbytes for leaf in jax.tree.leaves((self.scalers, self.encoders)))

    def shape_of_two_rows(self, modality: str) -> tuple[int, ...]:
        """The shape that two rows are projected to, which should be `(2, n_bits)`."""
        parts = self.scalers[modality], self.encoders[modality]
        rows = jax.ShapeDtypeStruct((2, parts[0].n_features), float_dtype())
        return jax.eval_shape(lambda scale, call, x: call(scale(x)), *parts, rows).shape

    def __repr__(self) -> str:
        return f"Model({self.method!r}, n_bits={self.n_bits}, modalities={list(self.encoders)})"
