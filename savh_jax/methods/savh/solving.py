"""SAVH's stages from joined features to relaxed codes (Algorithm 2, lines 2 to 4)."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from savh_jax.graphs.hypergraph import HypergraphLaplacian, topic_hypergraph
from savh_jax.graphs.kmeans import kmeans
from savh_jax.graphs.laplacian import Laplacian, make_laplacian
from savh_jax.graphs.neighbors import heat_kernel_graph
from savh_jax.methods.savh import alm, spectral
from savh_jax.methods.savh.params import SavhParams
from savh_jax.methods.savh.problem import Problem, factorization
from savh_jax.methods.stages import Loop, Run, Stage, stage

__all__ = ["Solution", "solving_stages"]

WORSE_THAN_START = (
    "the ALM ended with a higher objective than it began with, so the codes may be close to "
    "random; leave mu and rho at their defaults, or use solver='spectral'"
)
NOT_CONVERGED = "the eigensolver stopped short of full accuracy, so the optimum is approximate"

_TOPIC_STREAM = 0


class Solution(NamedTuple):
    """Relaxed codes, with the diagnostics and warnings of the solver that found them."""

    codes: Float[Array, "n n_bits"]
    info: dict[str, Any]
    warnings: dict[str, Bool[Array, ""]]


@stage()
def visual_graph(params: SavhParams, image: Array) -> Laplacian:
    return make_laplacian(
        heat_kernel_graph(image, params.neighbors_among(len(image))), params.laplacian
    )


@stage("visual_graph")
def fused_graph(params: SavhParams, image: Array, text: Array | None) -> Laplacian:
    """SGEH's graph of pictures and text together, in place of the visual graph."""
    from savh_jax.graphs.adaptive import paired_candidates  # these import Optax, which is slow
    from savh_jax.graphs.fusion import fuse_graphs

    fusion = fuse_graphs(
        paired_candidates(image, text, params.neighbors_among(len(image))), params.n_clusters
    )
    return make_laplacian(fusion.graph, params.laplacian)


@stage(uses=["seed"])
def topic_graph(params: SavhParams, text: Array | None) -> HypergraphLaplacian | None:
    if text is None:
        return None
    return topic_hypergraph(text, kmeans(text, params.n_bits, params.key(_TOPIC_STREAM)))


@stage()
def start(params: SavhParams, features: Array) -> Array:
    return factorization(features, params.n_bits)


@stage(uses=["lam", "alpha"])
def problem(
    params: SavhParams,
    features: Array,
    visual_graph: Laplacian,
    topic_graph: HypergraphLaplacian | None,
) -> Problem:
    alpha = jnp.where(params.use_text, params.alpha, 0)
    return Problem(features, visual_graph, topic_graph, params.lam, alpha)


def _alm_init(params: SavhParams, problem: Problem, start: Array) -> alm.State:
    return alm.init(problem, start, params.mu)


def _alm_step(params: SavhParams, state: alm.State, problem: Problem) -> tuple[alm.State, Any]:
    return alm.step(problem, state, params.rho, history=params.history)


iterations = Loop(
    name="iterations",
    function=_alm_init,
    step=_alm_step,
    length=lambda params: params.n_iterations,
    segment=200,
    uses=("mu", "rho"),
)


@stage("solution")
def alm_solution(params: SavhParams, problem: Problem, start: Array, iterations: Run) -> Solution:
    codes = iterations.state.codes
    info = _objectives(problem, start, codes)
    before, after = info["start_objective"], info["objective"]
    # A rise that rounding could explain is no rise. Each term is rounded before they cancel.
    size = jnp.abs(before) + problem.visual_norm_bound * codes.size / 100
    rounding = 300 * jnp.finfo(codes.dtype).eps * size
    warnings = {WORSE_THAN_START: after > before + rounding}
    if params.history:
        info["history"] = iterations.history._asdict()
    if params.certify:
        optimum = spectral.solve(problem, start)
        best = problem.objective(optimum.codes)
        gap = jnp.maximum(before - best, rounding)  # the start can be the optimum
        closed = jnp.where(after - best > rounding, (before - after) / gap, 1)
        info |= {"optimal_objective": best, "gap_closed": closed}
        warnings[NOT_CONVERGED] = ~optimum.converged
    return Solution(codes, info, warnings)


@stage("solution")
def spectral_solution(params: SavhParams, problem: Problem, start: Array) -> Solution:
    codes, converged = spectral.solve(problem, start)
    return Solution(codes, _objectives(problem, start, codes), {NOT_CONVERGED: ~converged})


def _objectives(problem: Problem, start: Array, codes: Array) -> dict[str, Any]:
    return {
        "start_objective": problem.objective(start),
        "objective": problem.objective(codes),
        "objective_offset": problem.offset(codes.shape[1]),
    }


def solving_stages(params: SavhParams) -> list[Stage]:
    """The stages from `features` to `solution`, for the paper's relaxed problem."""
    solver = [iterations, alm_solution] if params.solver == "alm" else [spectral_solution]
    graph = fused_graph if params.graph == "fused" else visual_graph
    return [graph, topic_graph, start, problem, *solver]
