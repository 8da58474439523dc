"""Paired features, the rows held out from them, and a score that needs no labels."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from savh_jax.encoders.bits import signs
from savh_jax.linalg.basics import dot

__all__ = ["Pairs", "hold_out", "pairing_score"]


class Pairs(NamedTuple):
    """A picture's and a text's row for each item: features, or what a network makes of them."""

    image: Float[Array, "n d"]
    text: Float[Array, "n e"]

    @property
    def n_rows(self) -> int:
        return len(self.image)

    def take(self, rows: Int[Array, " m"]) -> "Pairs":
        return Pairs(self.image[rows], self.text[rows])


def hold_out(image: Array, text: Array, n_rows: int) -> tuple[Pairs, Pairs | None]:
    """Split off `n_rows` random rows. They are the same for every seed, so seeds share a graph."""
    pairs = Pairs(image, text)
    if n_rows == 0:
        return pairs, None
    order = jax.random.permutation(jax.random.key(0), pairs.n_rows)
    return pairs.take(order[n_rows:]), pairs.take(order[:n_rows])


def pairing_score(encoders: Mapping[str, Callable], pairs: Pairs) -> Float[Array, ""]:
    """The mean reciprocal Hamming rank of each item's own partner, over both directions.

    A partner ranks in the middle of the items that it ties with, so collapsed codes gain nothing.
    """
    agreement = dot(signs(encoders["image"](pairs.image)), signs(encoders["text"](pairs.text)).T)
    both, own = jnp.stack([agreement, agreement.T]), jnp.diag(agreement)[None, :, None]
    ranks = (1 + jnp.sum(both > own, axis=2) + jnp.sum(both >= own, axis=2)).astype(own.dtype) / 2
    return jnp.mean(1 / ranks)
