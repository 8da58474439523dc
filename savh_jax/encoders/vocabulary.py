"""A hash function for text that gives no answer where it knows no word."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from savh_jax.records import record, stored

__all__ = ["KnownWords"]


@stored("known-words")
@record
class KnownWords:
    """`encoder` on the columns that some training row used. A text with none projects to 0."""

    known: Bool[Array, " e"]
    encoder: Callable[[Array], Array]

    def __call__(self, text: Float[Array, "n e"]) -> Float[Array, "n n_bits"]:
        text = jnp.where(self.known[None, :], text, 0)
        return jnp.where(jnp.any(text != 0, axis=1, keepdims=True), self.encoder(text), 0)
