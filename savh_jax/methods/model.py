"""What a fit returns: small pytrees that hold all that encoding needs, and diagnostics."""

from collections.abc import Callable
from dataclasses import field
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from savh_jax.encoders.scaling import Scaler
from savh_jax.methods.params import Params
from savh_jax.records import record, static

__all__ = ["DIVERGED", "Encoder", "Fitted", "Model", "all_finite"]

Encoder = Callable[[Float[Array, "n d"]], Float[Array, "n n_bits"]]
"""A `@stored` record that maps scaled features to real projections, each row on its own."""

DIVERGED = (
    "the fit diverged (NaN or infinity); "
    "use preprocess='auto', and bring any extreme weight or learning rate nearer its default"
)


def all_finite(tree: Any) -> Bool[Array, ""]:
    """Say whether a pytree is free of NaN and infinity."""
    return jnp.all(jnp.array([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)]))


@record
class Fitted:
    """The result of a method's last stage.

    Compiled code cannot raise, so it returns each message with a flag that says if it applies.
    `fit` raises or warns with it; a sweep notes it against that one point.

    Attributes:
        encoders: a hash function for `"image"`, and perhaps one for `"text"`.
        info: diagnostics. A sweep reports those that are scalars.
        errors: reasons why the result must not be used.
        warnings: reasons to doubt it.
    """

    encoders: dict[str, Encoder]
    info: dict[str, Any] = field(default_factory=dict)
    errors: dict[str, Bool[Array, ""]] = field(default_factory=dict)
    warnings: dict[str, Bool[Array, ""]] = field(default_factory=dict)


@record
class Model:
    """A fitted method. The fields that it shares with `Fitted` mean the same."""

    method: str = static()
    params: Params
    scalers: dict[str, Scaler]
    encoders: dict[str, Encoder]
    info: dict[str, Any]
    errors: dict[str, Bool[Array, ""]] = field(default_factory=dict)
    warnings: dict[str, Bool[Array, ""]] = field(default_factory=dict)

    @property
    def n_bits(self) -> int:
        return self.params.n_bits

    @property
    def n_bytes(self) -> int:
        """The size of the arrays that encoding needs."""
        return sum(leaf.nbytes for leaf in jax.tree.leaves((self.scalers, self.encoders)))

    def __repr__(self) -> str:
        return f"Model({self.method!r}, n_bits={self.n_bits}, modalities={list(self.encoders)})"
