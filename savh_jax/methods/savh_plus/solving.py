"""`solver="contrastive"`: from the joined features to a code for every training row."""

from collections.abc import Sequence

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from savh_jax.encoders.bits import signs
from savh_jax.iteration import iterate
from savh_jax.linalg.basics import unit_rows
from savh_jax.methods.savh.algorithm import rotate
from savh_jax.methods.savh.solving import Solution
from savh_jax.methods.savh_plus import contrastive
from savh_jax.methods.savh_plus.neighborhoods import neighborhoods
from savh_jax.methods.savh_plus.params import SwitchedParams
from savh_jax.methods.savh_plus.subjects import View, centred_directions, find_subjects

__all__ = ["solve_contrastive"]

_NEGATIVES_STREAM, _SCORING_STREAM = 2, 4
_SUBJECT_WIDTH = 64
_LOOSE_FINE_WEIGHT = 0.1
_STEPS_BETWEEN_SAVES = 10


def solve_contrastive(
    params: SwitchedParams, parts: Sequence[Array], views: Sequence[View]
) -> Solution:
    """Find codes of ±1 for the joined features, given in `parts`. The cost is linear in rows."""
    n, n_bits = len(parts[0]), params.n_bits
    k = params.neighbors_among(min(n, params.n_anchors))
    graph = neighborhoods(centred_directions(*parts), k, params.n_anchors)
    subjects, looseness = find_subjects(graph, views, max(n_bits, _SUBJECT_WIDTH))

    # Bits past the subjects' rank start at zero, for the rotation to fill.
    start = unit_rows(subjects[:, :n_bits])
    start = rotate(params, jnp.pad(start, ((0, 0), (0, n_bits - start.shape[1]))))

    # Eq. 10's graph term sums over bits and neighbours, so this keeps λ on the paper's scale.
    weight = params.lam * k * n_bits
    fine = 1 - (1 - _LOOSE_FINE_WEIGHT) * looseness
    problem = contrastive.Problem(start, graph, subjects, weight * fine, weight * params.alpha)

    def step(state: contrastive.State) -> tuple[contrastive.State, contrastive.Info | None]:
        state, info = contrastive.step(problem, state, params.n_iterations)
        return state, info if params.history else None

    first = contrastive.init(problem, params.key(_NEGATIVES_STREAM))
    last, history = iterate(first, step, params.n_iterations, segment=_STEPS_BETWEEN_SAVES)
    codes = contrastive.codes(problem, last)

    negatives = contrastive.draw_negatives(params.key(_SCORING_STREAM), n)
    before, after = lax.map(
        lambda bits: contrastive.costs(problem, bits, negatives)[0].objective,
        jnp.stack([signs(start), codes]),
    )
    info = {"start_objective": before, "objective": after, "looseness": looseness}
    return Solution(codes, info | ({"history": history._asdict()} if params.history else {}), {})
