"""`solver="contrastive"`: a sample of rows, the anchors, gets codes, and lends them to the rest."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from savh_jax.encoders.bits import signs
from savh_jax.encoders.voting import vote
from savh_jax.linalg.basics import unit_rows
from savh_jax.linalg.principal import principal_components
from savh_jax.linalg.rows import map_row_blocks, sample_rows
from savh_jax.methods.savh.algorithm import rotate
from savh_jax.methods.savh.solving import Solution
from savh_jax.methods.savh_plus import contrastive
from savh_jax.methods.savh_plus.params import SwitchedParams

__all__ = ["contrastive_codes"]

_NEGATIVES_STREAM = 2
_BLOCK_ROWS = 1024


def contrastive_codes(params: SwitchedParams, features: Float[Array, "n d"]) -> Solution:
    """Find codes of ±1 for every row, at a cost that is linear in the rows."""
    rows = sample_rows(len(features), params.n_anchors)
    mean = features[rows].mean(axis=0, keepdims=True)
    anchors = unit_rows(features[rows] - mean)
    graph = contrastive.neighborhoods(anchors, params.neighbors_among(len(anchors)))

    # The factorisation's optimum. Bits past the rank start at zero, for the rotation to fill.
    start = unit_rows(principal_components(anchors, params.n_bits))
    start = rotate(params, jnp.pad(start, ((0, 0), (0, params.n_bits - start.shape[1]))))

    # Eq. 10's graph term sums over bits and neighbours, so this keeps λ on the paper's scale.
    weight = params.lam * graph.ids.shape[1] * params.n_bits
    key = params.key(_NEGATIVES_STREAM)
    negatives = contrastive.draw_negatives(key, len(anchors), params.n_iterations + 1)
    codes = contrastive.refine(start, graph, weight, negatives[1:])
    before, after = lax.map(
        lambda bits: contrastive.objective(bits, start, graph, weight, negatives[0]),
        jnp.stack([signs(start), codes]),
    )
    info = {"start_objective": before, "objective": after}
    if len(anchors) == len(features):
        return Solution(codes, info, {})
    borrowed = map_row_blocks(
        lambda block: signs(vote(unit_rows(block - mean), anchors, codes)), features, _BLOCK_ROWS
    )
    return Solution(borrowed.at[rows].set(codes), info, {})
