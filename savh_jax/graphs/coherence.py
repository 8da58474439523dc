"""DGCPN's neighbour coherence: two items are alike if they share their many nearest neighbours."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from savh_jax.linalg.basics import Scalar, dot, safe_inverse
from savh_jax.linalg.rows import map_row_blocks

__all__ = ["neighbor_shares"]

_BLOCK_ROWS = 64


def neighbor_shares(points: Float[Array, "n d"], count: Scalar) -> Float[Array, "n n"]:
    """`P`: each row's `count` largest products with other rows, rescaled to sum to 1.

    Negative products get nothing, and any that tie with the last are kept. The cut is found by
    bisection, so `count` may be traced, and a large one costs no more than a small one.
    """
    n = len(points)

    def one_block(block: tuple[Array, Array]) -> Array:
        rows, own_ids = block
        products = jnp.maximum(dot(rows, points.T), 0).at[jnp.arange(len(rows)), own_ids].set(0)

        def halve(_: Array, bounds: tuple[Array, Array]) -> tuple[Array, Array]:
            low, high = bounds
            middle = (low + high) / 2
            enough = jnp.sum(products >= middle, axis=1, keepdims=True, dtype=rows.dtype) >= count
            return jnp.where(enough, middle, low), jnp.where(enough, high, middle)

        high = products.max(axis=1, keepdims=True)
        cut, _ = lax.fori_loop(0, jnp.finfo(rows.dtype).nmant, halve, (0 * high, high))
        kept = jnp.where(products >= cut, products, 0)
        return kept * safe_inverse(kept.sum(axis=1, keepdims=True))

    return map_row_blocks(one_block, (points, jnp.arange(n)), _BLOCK_ROWS)
