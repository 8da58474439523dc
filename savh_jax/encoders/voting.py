"""A hash function in which the likeliest neighbours vote on each bit.

Bits that are predicted one at a time can add up to a code that no neighbour has. In a short code,
or with weak features, such bits are enough to land among strangers.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from savh_jax.encoders.kernel import KernelEncoder
from savh_jax.linalg.basics import dot, unit_rows
from savh_jax.linalg.rows import map_row_blocks
from savh_jax.records import record, stored

__all__ = ["VotingEncoder"]

_SHARPNESS = 20.0
_BLOCK_ROWS = 1024


def _vote(
    points: Float[Array, "n r"], voters: Float[Array, "m r"], codes: Float[Array, "m n_bits"]
) -> Float[Array, "n n_bits"]:
    """The mean of the voters' codes, weighted by nearness. Points and voters have length 1."""

    def tally(block: Array) -> Array:
        weights = jnp.exp(_SHARPNESS * dot(block, voters.T))
        return dot(weights, codes) / weights.sum(axis=1, keepdims=True)

    return map_row_blocks(tally, points, _BLOCK_ROWS)


@stored("voting")
@record
class VotingEncoder:
    """Adds the vote to a direct prediction of the bits.

    Attributes:
        predictor: gives the `n_bits` bits, then a position among the voters.
        voters: the anchors' positions.
        codes: the anchors' bits, as ±1 times the weight of the vote.
    """

    predictor: KernelEncoder
    voters: Float[Array, "m r"]
    codes: Float[Array, "m n_bits"]

    def __call__(self, features: Float[Array, "n d"]) -> Float[Array, "n n_bits"]:
        n_bits = self.codes.shape[1]
        bits, position = jnp.split(self.predictor(features), [n_bits], axis=1)
        return n_bits**0.5 * unit_rows(bits) + _vote(unit_rows(position), self.voters, self.codes)
