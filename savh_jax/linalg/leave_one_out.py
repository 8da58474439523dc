"""A ridge regression's prediction of each row from all the others, without refitting."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from savh_jax.linalg import lapack
from savh_jax.linalg.basics import Scalar, dot, safe_inverse
from savh_jax.linalg.rows import sum_row_blocks

__all__ = ["leave_one_out"]

_BLOCK_ROWS = 8192


def leave_one_out(
    inputs: Float[Array, "n d"],
    targets: Float[Array, "n k"],
    present: Bool[Array, "n 1"],
    penalty: Scalar,
) -> Callable[[Array, Array, Array], Array]:
    """Regress on the `present` rows, with an intercept.

    Returns:
        A function of any of those rows' inputs, targets and presence, which predicts each with
        itself left out. It takes and gives targets less their mean over the present rows.
    """
    count = jnp.maximum(present.sum(dtype=inputs.dtype), 2)
    mean = dot(present.T.astype(inputs.dtype), inputs) / count

    def products(block: tuple[Array, Array, Array], fresh: Array) -> tuple[Array, Array]:
        centred = jnp.where(fresh[:, None] & block[2], block[0] - mean, 0)
        return dot(centred.T, centred), dot(centred.T, block[1])

    gram, cross = sum_row_blocks(products, (inputs, targets, present), _BLOCK_ROWS)
    inverse = lapack.inv(gram + penalty * jnp.eye(len(gram), dtype=gram.dtype))

    def predict(inputs: Array, targets: Array, present: Array) -> Array:
        influence = dot(inputs - mean, inverse)
        leverage = jnp.sum(influence * (inputs - mean), axis=1, keepdims=True) + 1 / count
        leverage = jnp.where(present, leverage, 0)
        return (dot(influence, cross) - leverage * targets) * safe_inverse(1 - leverage)

    return predict
