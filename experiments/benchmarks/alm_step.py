"""One ALM step beside its own matrix products, at 5,540 rows, 1,384 columns and 128 bits.

python -m experiments.benchmarks.alm_step
"""

import jax
import numpy as np
from jax import lax

from experiments.benchmarks.timing import compare, print_table
from savh_jax.compilation import jit
from savh_jax.graphs.hypergraph import topic_hypergraph
from savh_jax.graphs.laplacian import make_laplacian
from savh_jax.graphs.neighbors import heat_kernel_graph
from savh_jax.linalg.basics import dot, unit_rows
from savh_jax.methods.savh import alm
from savh_jax.methods.savh.problem import Problem, factorization

N_ROWS, N_COLUMNS, N_BITS, N_STEPS = 5540, 1384, 128, 20


@jit
def prepare(features: jax.Array) -> tuple[Problem, alm.State]:
    features = unit_rows(features)
    visual = make_laplacian(heat_kernel_graph(features, 8))
    problem = Problem(features, visual, topic_hypergraph(features, features[:N_BITS]), 1.0, 1.0)
    return problem, alm.init(problem, factorization(features, N_BITS))


@jit
def steps(problem: Problem, state: alm.State) -> jax.Array:
    return lax.scan(lambda state, _: alm.step(problem, state), state, length=N_STEPS)[0].codes


@jit
def products(factor: jax.Array, state: alm.State) -> jax.Array:
    """The dense products of as many steps: three with `T`, four with `G`, and two to normalise."""

    def step(codes: jax.Array, _: None) -> tuple[jax.Array, None]:
        target = dot(codes, state.basis.T)
        codes = dot(target, dot(target.T, state.codes))
        for _product in range(2):
            codes = dot(factor, dot(factor.T, codes))
        return lax.clamp(-1.0, dot(state.codes, dot(codes.T, state.codes)), 1.0), None

    return lax.scan(step, state.codes, length=N_STEPS)[0]


def main() -> None:
    problem, state = prepare(np.random.default_rng(0).standard_normal((N_ROWS, N_COLUMNS), "f"))
    times = compare(
        {
            "step": lambda: steps(problem, state),
            "products": lambda: products(problem.topics.factor, state),
        }
    )
    row = {f"{name}, ms": 1000 * timing.median / N_STEPS for name, timing in times.items()}
    row["ratio"] = times["step"].median / times["products"].median
    print_table("One ALM step", [row | {"compilation, s": times["step"].compilation}])


if __name__ == "__main__":
    main()
