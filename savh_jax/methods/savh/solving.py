"""Minimising Eq. 10, by the ALM or exactly, with the diagnostics that say how well it went."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from savh_jax.iteration import iterate
from savh_jax.methods.savh import alm, spectral
from savh_jax.methods.savh.params import SavhParams
from savh_jax.methods.savh.problem import Problem, factorization

__all__ = ["Solution", "solve_savh"]

WORSE_THAN_START = (
    "the ALM ended with a higher objective than it began with, so the codes may be close to "
    "random; leave mu and rho at their defaults, or use solver='spectral'"
)
NOT_CONVERGED = "the eigensolver stopped short of full accuracy, so the optimum is approximate"


class Solution(NamedTuple):
    """Relaxed codes, with the diagnostics and warnings of the solver that found them."""

    codes: Float[Array, "n n_bits"]
    info: dict[str, Any]
    warnings: dict[str, Bool[Array, ""]]


def solve_savh(params: SavhParams, problem: Problem) -> Solution:
    """Find the relaxed codes of a `Problem`, from the optimum without its graphs."""
    start = factorization(problem.features, params.n_bits)
    if params.solver == "spectral":
        codes, converged = spectral.solve(problem, start)
        return Solution(codes, _objectives(problem, start, codes), {NOT_CONVERGED: ~converged})

    state, history = iterate(
        alm.init(problem, start, params.mu),
        lambda state: alm.step(problem, state, params.rho, history=params.history),
        params.n_iterations,
    )
    info = _objectives(problem, start, state.codes)
    before, after = info["start_objective"], info["objective"]
    # A rise that rounding could explain is no rise. Each term is rounded before they cancel.
    size = jnp.abs(before) + problem.visual_norm_bound * start.size / 100
    rounding = 300 * jnp.finfo(start.dtype).eps * size
    warnings = {WORSE_THAN_START: after > before + rounding}
    if params.history:
        info["history"] = history._asdict()
    if params.certify:
        optimum = spectral.solve(problem, start)
        best = problem.objective(optimum.codes)
        gap = jnp.maximum(before - best, rounding)  # the start can be the optimum
        closed = jnp.where(after - best > rounding, (before - after) / gap, 1)
        info |= {"optimal_objective": best, "gap_closed": closed}
        warnings[NOT_CONVERGED] = ~optimum.converged
    return Solution(state.codes, info, warnings)


def _objectives(problem: Problem, start: Array, codes: Array) -> dict[str, Any]:
    return {
        "start_objective": problem.objective(start),
        "objective": problem.objective(codes),
        "objective_offset": problem.offset(codes.shape[1]),
    }
