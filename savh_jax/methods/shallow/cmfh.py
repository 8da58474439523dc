"""Collective matrix factorisation hashing.

Both views share one factor `V`, and each has a linear map onto it:

    minimise  λ ‖X − V U₁‖² + (1 − λ) ‖T − V U₂‖² + μ (‖V − X P₁‖² + ‖V − T P₂‖²)
              + γ (‖U₁‖² + ‖U₂‖² + ‖P₁‖² + ‖P₂‖² + ‖V‖²)

`U`, `V` and `P` take turns from a uniformly random start. The updates are those of the authors' code,
which uses the ridge γ for `U` and `P` where the exact minimisers would divide it by their weights, so
the objective need not fall. `V` drifts towards the few directions that the views share, which makes
the number of rounds a parameter, not a tolerance.

Departure: the rounds are fixed at 25, as in one public copy. Another stops on an absolute fall of the
objective, which depends on the features' scale.

Ding, Guo and Zhou, "Collective matrix factorization hashing for multimodal data", CVPR 2014.
"""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from savh_jax.encoders.linear import factor_ridge, mean_threshold
from savh_jax.methods.method import Method
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import Params, count, weight
from savh_jax.methods.shallow.views import Views, views
from savh_jax.methods.stages import stage
from savh_jax.records import record

__all__ = ["CMFH", "CmfhParams", "init", "step"]

State = tuple[Float[Array, "n n_bits"], Float[Array, "d n_bits"], Float[Array, "e n_bits"]]
"""`V`, `P₁` and `P₂`."""


@record
class CmfhParams(Params):
    lam: float = weight(0.5, "λ: the pictures' share of the factorisation", maximum=1.0)
    mu: float = weight(100.0, "μ: weight of the linear maps", positive=True)
    gamma: float = weight(0.01, "γ: ridge penalty", positive=True)
    n_iterations: int = count(25, "rounds of updates")


def init(params: CmfhParams, views: Views) -> State:
    """The random start."""
    (n, d), e = views.image.rows.shape, views.text.rows.shape[1]
    noise = jax.random.uniform(params.key(), (n + d + e, params.n_bits), jnp.float32)
    noise = noise.astype(views.image.rows.dtype)
    return noise[:n], noise[n : n + d], noise[n + d :]


def step(params: CmfhParams, views: Views, state: State) -> State:
    """One round."""
    latent, *maps = state
    by_latent = factor_ridge(latent)
    normal = (2 * params.mu + params.gamma) * jnp.eye(params.n_bits, dtype=latent.dtype)
    pull = jnp.zeros_like(latent)
    for view, share, linear in zip(views, (params.lam, 1 - params.lam), maps, strict=True):
        basis = by_latent.solve(view.rows, params.gamma)
        normal += share * basis @ basis.T
        pull += view.rows @ (share * basis.T + params.mu * linear)
    latent = pull @ jnp.linalg.inv(normal)
    image_map, text_map = (view.ridge.solve(latent, params.gamma) for view in views)
    return latent, image_map, text_map


@stage(uses=["seed", "lam", "mu", "gamma"])
def fitted(params: CmfhParams, views: Views) -> Fitted:
    _, image_map, text_map = lax.fori_loop(
        0, params.n_iterations, lambda _, state: step(params, views, state), init(params, views)
    )
    return Fitted(
        {
            "image": mean_threshold(image_map, views.image.mean),
            "text": mean_threshold(text_map, views.text.mean),
        },
        errors=views.errors,
    )


CMFH = Method(
    name="cmfh",
    summary="collective matrix factorisation hashing (Ding et al., 2014)",
    params=CmfhParams,
    stages=lambda params: [views, fitted],
    text="required",
    encodes_text=True,
    search_space=(("gamma", (0.0001, 0.001, 0.01, 0.1, 1.0)),),
)
