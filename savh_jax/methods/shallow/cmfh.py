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

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.numpy.linalg import norm
from jaxtyping import Array, Float

from savh_jax.encoders.linear import Ridge, factor_ridge, mean_threshold
from savh_jax.linalg import lapack
from savh_jax.methods.method import Method
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import Params, count, weight
from savh_jax.methods.shallow.views import center, uninformative
from savh_jax.methods.stages import stage
from savh_jax.records import record

__all__ = ["CMFH", "CmfhParams"]


@record
class CmfhParams(Params):
    lam: float = weight(0.5, "λ: the pictures' share of the factorisation", maximum=1.0)
    mu: float = weight(100.0, "μ: weight of the linear maps", positive=True)
    gamma: float = weight(0.01, "γ: ridge penalty", positive=True)
    tolerance: float = weight(0.01, "the least fall of the objective that is worth another round")
    n_iterations: int = count(1000, "most rounds of updates")


class _State(NamedTuple):
    n_rounds: Array
    fall: Array
    objective: Array
    latent: Float[Array, "n n_bits"]
    maps: list[Float[Array, "_ n_bits"]]


def _step(params: CmfhParams, views: Sequence[tuple[Array, Ridge]], state: _State) -> _State:
    shares = params.lam, 1 - params.lam
    by_latent = factor_ridge(state.latent)
    bases = [by_latent.solve(rows, params.gamma) for rows, _ in views]

    normal = (2 * params.mu + params.gamma) * jnp.eye(params.n_bits, dtype=state.latent.dtype)
    pull = jnp.zeros_like(state.latent)
    for (rows, _), share, basis, linear in zip(views, shares, bases, state.maps, strict=True):
        normal += share * basis @ basis.T
        pull += rows @ (share * basis.T + params.mu * linear)
    latent = pull @ lapack.inv(normal)
    maps = [ridge.solve(latent, params.gamma) for _, ridge in views]

    objective = params.gamma * sum(map(norm, [*bases, *maps]), start=norm(latent))
    for (rows, _), share, basis, linear in zip(views, shares, bases, maps, strict=True):
        objective += share * norm(rows - latent @ basis) + params.mu * norm(latent - rows @ linear)
    return _State(state.n_rounds + 1, state.objective - objective, objective, latent, maps)


@stage(uses=["seed", "lam", "mu", "gamma", "tolerance"])
def fitted(params: CmfhParams, image: Array, text: Array) -> Fitted:
    (image_mean, image), (text_mean, text) = center(image), center(text, words=True)
    errors = uninformative(image, text)
    (n, d), e = image.shape, text.shape[1]
    noise = jax.random.uniform(params.key(), (n + d + e, params.n_bits), jnp.float32)
    latent, *maps = jnp.split(noise.astype(image.dtype), [n, n + d])
    if n > d + e + params.n_bits:
        # Every `V` stays in the span of these columns, so its coordinates there are enough.
        triangle = lapack.qr(jnp.hstack([image, text, latent]), mode="r")
        image, text, latent = jnp.split(triangle, [d, d + e], axis=1)

    views = [(rows, factor_ridge(rows)) for rows in (image, text)]
    infinity = jnp.array(jnp.inf, image.dtype)
    end = lax.while_loop(
        lambda state: (state.n_rounds < params.n_iterations) & (state.fall >= params.tolerance),
        lambda state: _step(params, views, state),
        _State(jnp.array(0), infinity, infinity, latent, maps),
    )
    encoders = map(mean_threshold, end.maps, (image_mean, text_mean))
    info = {"objective": end.objective, "n_rounds": end.n_rounds}
    return Fitted(dict(zip(("image", "text"), encoders, strict=True)), info, errors)


CMFH = Method(
    name="cmfh",
    summary="collective matrix factorisation hashing (Ding et al., 2014)",
    params=CmfhParams,
    stages=lambda params: [fitted],
    text="required",
    encodes_text=True,
    search_space=(("mu", (0.01, 0.1, 1.0, 10.0, 100.0)),),
)
