"""Collective matrix factorisation hashing.

Both views share one factor `V`, and each has a linear map onto it:

    minimise  λ ‖X − V U₁‖² + (1 − λ) ‖T − V U₂‖² + μ (‖V − X P₁‖² + ‖V − T P₂‖²)
              + γ (‖U₁‖² + ‖U₂‖² + ‖P₁‖² + ‖P₂‖² + ‖V‖²)

`U`, `V` and `P` take turns from a uniformly random start. Two quirks of the authors' code are kept.
It uses the ridge γ for `U` and `P`, where the exact minimisers would divide γ by their weights. And
it stops when the objective, with its norms not squared, falls by less than `tolerance`. `V` drifts
towards the directions that the views share, so where it stops changes the codes.

Departure: there are at most `n_iterations` rounds.

Ding, Guo and Zhou, "Collective matrix factorization hashing for multimodal data", CVPR 2014.
"""

import jax
import jax.numpy as jnp
from jax import lax
from jax.numpy.linalg import norm
from jaxtyping import Array

from savh_jax.encoders.linear import factor_ridge, mean_threshold
from savh_jax.linalg import lapack
from savh_jax.linalg.centering import center
from savh_jax.methods.limits import uninformative
from savh_jax.methods.method import Method
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import Params, count, weight
from savh_jax.records import record

__all__ = ["CMFH", "CmfhParams"]


@record
class CmfhParams(Params):
    lam: float = weight(0.5, "λ: the pictures' share of the factorisation", maximum=1.0)
    mu: float = weight(100.0, "μ: weight of the linear maps", positive=True)
    gamma: float = weight(0.01, "γ: ridge penalty", positive=True)
    tolerance: float = weight(0.01, "the least fall of the objective that is worth another round")
    n_iterations: int = count(1000, "most rounds of updates")


def learn(params: CmfhParams, image: Array, text: Array) -> Fitted:
    lam, mu, gamma = params.lam, params.mu, params.gamma
    (x_mean, x), (t_mean, t) = center(image), center(text, words=True)
    errors, (n, d), e = uninformative(x, t), x.shape, t.shape[1]
    noise = jax.random.uniform(params.key(), (n + d + e, params.n_bits), jnp.float32)
    v, p1, p2 = jnp.split(noise.astype(x.dtype), [n, n + d])
    if n > d + e + params.n_bits:
        # Every `V` stays in the span of these columns, so its coordinates there are enough.
        x, t, v = jnp.split(lapack.qr(jnp.hstack([x, t, v]), mode="r"), [d, d + e], axis=1)
    by_x, by_t, identity = factor_ridge(x), factor_ridge(t), jnp.eye(params.n_bits, dtype=x.dtype)

    def step(state: tuple) -> tuple:
        n_rounds, _, before, v, p1, p2 = state
        by_v = factor_ridge(v)
        u1, u2 = by_v.solve(x, gamma), by_v.solve(t, gamma)
        normal = (2 * mu + gamma) * identity + lam * u1 @ u1.T + (1 - lam) * u2 @ u2.T
        v = (x @ (lam * u1.T + mu * p1) + t @ ((1 - lam) * u2.T + mu * p2)) @ lapack.inv(normal)
        p1, p2 = by_x.solve(v, gamma), by_t.solve(v, gamma)
        objective = gamma * sum(map(norm, (v, u1, u2, p1, p2)))
        objective += lam * norm(x - v @ u1) + mu * norm(v - x @ p1)
        objective += (1 - lam) * norm(t - v @ u2) + mu * norm(v - t @ p2)
        return n_rounds + 1, before - objective >= params.tolerance, objective, v, p1, p2

    n_rounds, _, objective, _, p1, p2 = lax.while_loop(
        lambda state: (state[0] < params.n_iterations) & state[1],
        step,
        (0, True, jnp.array(jnp.inf, x.dtype), v, p1, p2),
    )
    return Fitted(
        {"image": mean_threshold(p1, x_mean), "text": mean_threshold(p2, t_mean)},
        {"objective": objective, "n_rounds": n_rounds},
        errors,
    )


CMFH = Method(
    name="cmfh",
    summary="collective matrix factorisation hashing (Ding et al., 2014)",
    params=CmfhParams,
    learn=learn,
    text="required",
    encodes_text=True,
    search_space=(("mu", (0.01, 0.1, 1.0, 10.0, 100.0)),),
)
