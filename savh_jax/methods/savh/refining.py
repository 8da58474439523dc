"""The stages of `solver="contrastive"`: the anchors get codes, and lend them to the rest."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from savh_jax.encoders.bits import signs
from savh_jax.encoders.voting import vote
from savh_jax.linalg.basics import map_row_blocks, unit_rows
from savh_jax.linalg.principal import principal_components
from savh_jax.linalg.rows import sample_rows
from savh_jax.methods.savh import contrastive
from savh_jax.methods.savh.contrastive import Neighborhoods
from savh_jax.methods.savh.hashing import rotate
from savh_jax.methods.savh.params import SavhParams
from savh_jax.methods.savh.solving import Solution
from savh_jax.methods.stages import Stage, stage

__all__ = ["refining_stages"]

_NEGATIVES_STREAM = 2
_BLOCK_ROWS = 1024


@stage()
def anchor_points(params: SavhParams, features: Array) -> Array:
    anchors = features[sample_rows(len(features), params.n_anchors)]
    return unit_rows(anchors - anchors.mean(axis=0, keepdims=True))


@stage()
def neighborhoods(params: SavhParams, anchor_points: Array) -> Neighborhoods:
    return contrastive.neighborhoods(anchor_points, params.neighbors_among(len(anchor_points)))


@stage()
def components(params: SavhParams, anchor_points: Array) -> Array:
    """The factorisation's optimum. Bits past the rank start at zero, for the rotation to fill."""
    found = unit_rows(principal_components(anchor_points, params.n_bits))
    return jnp.pad(found, ((0, 0), (0, params.n_bits - found.shape[1])))


@stage(uses=["seed"])
def rotated(params: SavhParams, components: Array) -> Array:
    return rotate(params, components)


@stage(uses=["lam", "seed"])
def anchor_solution(params: SavhParams, rotated: Array, neighborhoods: Neighborhoods) -> Solution:
    # Eq. 10's graph term sums over bits and neighbours, so this keeps λ on the paper's scale.
    weight = params.lam * neighborhoods.ids.shape[1] * params.n_bits
    key = params.key(_NEGATIVES_STREAM)
    negatives = contrastive.draw_negatives(key, len(rotated), params.n_iterations + 1)
    codes = contrastive.refine(rotated, neighborhoods, weight, negatives[1:])
    before, after = lax.map(
        lambda bits: contrastive.objective(bits, rotated, neighborhoods, weight, negatives[0]),
        jnp.stack([signs(rotated), codes]),
    )
    return Solution(codes, {"start_objective": before, "objective": after}, {})


@stage()
def solution(
    params: SavhParams, features: Array, anchor_points: Array, anchor_solution: Solution
) -> Solution:
    if len(features) == len(anchor_points):
        return anchor_solution
    rows = sample_rows(len(features), params.n_anchors)
    mean = features[rows].mean(axis=0, keepdims=True)

    def borrow(block: Array) -> Array:
        return signs(vote(unit_rows(block - mean), anchor_points, anchor_solution.codes))

    codes = map_row_blocks(borrow, features, _BLOCK_ROWS)
    return anchor_solution._replace(codes=codes.at[rows].set(anchor_solution.codes))


@stage()
def targets(params: SavhParams, solution: Solution) -> Array:
    return solution.codes


def refining_stages() -> list[Stage]:
    """The stages from `features` to `solution` and `targets`."""
    return [anchor_points, neighborhoods, components, rotated, anchor_solution, solution, targets]
