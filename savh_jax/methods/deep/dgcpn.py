"""The deep graph-neighbour coherence preserving network (Yu, Zhou, Zhan and Tao, 2021).

    S = 2 ((1 − γ) Ĉ + γ ρ P Pᵀ) − 1

`Ĉ` mixes the modalities' cosines, and `P` holds each row's `k` largest. Each batch updates the
networks twice: on the relaxed codes, and then each against the other's signs.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from savh_jax.encoders.bits import signs
from savh_jax.graphs.coherence import neighbor_shares
from savh_jax.methods.deep.definition import deep_method
from savh_jax.methods.deep.pairs import Pairs
from savh_jax.methods.deep.params import SimilarityParams, check_dense, share
from savh_jax.methods.deep.similarity import (
    centered,
    code_cosines,
    joint_directions,
    mse,
    reconstruction_loss,
    relax,
    signed_similarities,
    with_coherence,
)
from savh_jax.methods.deep.towers import Towers, forward, make_towers, tower_recipe
from savh_jax.methods.params import default, weight
from savh_jax.methods.stages import stage
from savh_jax.records import record
from savh_jax.training.trainer import Context, Recipe

__all__ = ["DGCPN", "DgcpnParams", "code_loss", "recipe", "target"]

_PAIRED_COSINE = 1.5


@record
class DgcpnParams(SimilarityParams):
    n_epochs: int = default(SimilarityParams, "n_epochs", 15)
    learning_rate: float = default(SimilarityParams, "learning_rate", 3e-3)
    beta: float = share(0.3, "1 − a: the pictures' share of the target")
    gamma: float = share(0.3, "γ: share of the neighbour coherence")
    neighborhood: float = weight(
        0.02, "k, as a share of the training rows", positive=True, maximum=1.0
    )
    coherence_scale: float = weight(0.5, "ρ / k: scale of the neighbour coherence")
    lam1: float = weight(1.0, "λ1: weight of the cosines' fit to the target")
    lam2: float = weight(1.0, "λ2: weight of the cosines' agreement with each other")
    pairing: float = weight(0.05, "weight of the agreement between a picture and its text")


@stage(uses=["beta", "neighborhood"])
def guide(params: DgcpnParams, pairs: Pairs) -> Float[Array, "m m"]:
    # The authors' k counts the row itself.
    count = jnp.maximum(jnp.round(params.neighborhood * pairs.n_rows) - 1, 1)
    return neighbor_shares(joint_directions(pairs, params.beta), count)


def target(params: DgcpnParams, features: Pairs, shares: Float[Array, "n m"]) -> Array:
    image, text = signed_similarities(features)
    rho = params.coherence_scale * params.neighborhood * shares.shape[1]
    joint = params.beta * image + (1 - params.beta) * text
    wanted = with_coherence(joint, shares, params.gamma, rho)
    return centered(wanted) if params.center_target else wanted


def code_loss(params: DgcpnParams, codes: Pairs, wanted: Float[Array, "n n"]) -> Array:
    image, cross, text = cosines = code_cosines(codes)
    n = len(wanted)
    fit = reconstruction_loss(cosines, wanted, 1.0, ~jnp.eye(n, dtype=bool)) * (n - 1) / n
    agreement = mse(cross, image) + mse(cross, text) + mse(image, text) + mse(cross, cross.T)
    pairing = mse(jnp.diag(cross), _PAIRED_COSINE)
    return params.pairing * pairing + params.lam1 * fit + params.lam2 * agreement


def recipe(params: DgcpnParams, pairs: Pairs, guide: Float[Array, "m m"]) -> Recipe:
    def prepare(towers: Towers, rows: Array, context: Context) -> tuple[Pairs, Array]:
        features = pairs.take(rows)
        codes = relax(forward(params, towers, features, context.key))
        return codes, target(params, features, guide[rows])

    def relaxed_loss(towers: Towers, rows: Array, context: Context) -> Array:
        return code_loss(params, *prepare(towers, rows, context))

    def half_binary_loss(towers: Towers, rows: Array, context: Context) -> Array:
        (image, text), wanted = prepare(towers, rows, context)
        halves = Pairs(image, signs(text)), Pairs(signs(image), text)
        return code_loss(params, halves[0], wanted) + code_loss(params, halves[1], wanted)

    return tower_recipe(
        params,
        pairs,
        relaxed_loss,
        half_binary_loss,
        network=lambda key: make_towers(params, pairs, key, text_deviation=0.3),
    )


DGCPN = deep_method(
    name="dgcpn",
    summary="deep graph-neighbour coherence preserving network (Yu et al., 2021)",
    params=DgcpnParams,
    recipe=recipe,
    guide=lambda params: [guide],
    check=check_dense,
)
