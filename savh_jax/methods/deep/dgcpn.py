"""The deep graph-neighbour coherence preserving network (Yu, Zhou, Zhan and Tao, 2021).

    S = 2 ((1 − γ) Ĉ + γ ρ P Pᵀ) − 1

`Ĉ` mixes the modalities' cosines, and `P` holds each row's `k` largest. Each batch updates the
networks twice: on the relaxed codes, and then each against the other's signs.
"""

from functools import partial

import jax.numpy as jnp
from jaxtyping import Array

from savh_jax.encoders.bits import signs
from savh_jax.graphs.coherence import neighbor_shares
from savh_jax.methods.deep.params import MAX_DENSE_ROWS, SimilarityParams, deep_method, share
from savh_jax.methods.deep.towers import Towers, make_towers, relaxed_codes, train_on_pairs
from savh_jax.methods.limits import check_all_pairs
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import default, weight
from savh_jax.records import record
from savh_jax.training.losses import (
    code_cosines,
    joint_directions,
    joint_similarities,
    mse,
    reconstruction_loss,
    with_coherence,
)
from savh_jax.training.pairs import Pairs, hold_out
from savh_jax.training.trainer import Context

__all__ = ["DGCPN", "DgcpnParams"]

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


def learn(params: DgcpnParams, image: Array, text: Array) -> Fitted:
    pairs, held_out = hold_out(image, text, params.n_validation)
    k = params.neighborhood * pairs.n_rows  # the authors' k counts the row itself
    shares = neighbor_shares(joint_directions(pairs, params.beta), jnp.maximum(jnp.round(k) - 1, 1))

    def code_loss(codes: Pairs, rows: Array) -> Array:
        joint, n = joint_similarities(pairs.take(rows), params.beta), len(rows)
        target = with_coherence(joint, shares[rows], params.gamma, params.coherence_scale * k)
        image, cross, text = cosines = code_cosines(codes)
        fit = reconstruction_loss(cosines, params.centered(target), 1.0, ~jnp.eye(n, dtype=bool))
        agreement = mse(cross, image) + mse(cross, text) + mse(image, text) + mse(cross, cross.T)
        pairing = mse(jnp.diag(cross), _PAIRED_COSINE)
        return params.pairing * pairing + params.lam1 * fit * (n - 1) / n + params.lam2 * agreement

    def relaxed_loss(towers: Towers, rows: Array, context: Context) -> Array:
        return code_loss(relaxed_codes(params, towers, pairs.take(rows), dropout=context.key), rows)

    def half_binary_loss(towers: Towers, rows: Array, context: Context) -> Array:
        x, t = relaxed_codes(params, towers, pairs.take(rows), dropout=context.key)
        return code_loss(Pairs(x, signs(t)), rows) + code_loss(Pairs(signs(x), t), rows)

    network = partial(make_towers, text_deviation=0.3)
    return train_on_pairs(params, pairs, held_out, relaxed_loss, half_binary_loss, network=network)


DGCPN = deep_method(
    name="dgcpn",
    summary="deep graph-neighbour coherence preserving network (Yu et al., 2021)",
    params=DgcpnParams,
    learn=learn,
    check=lambda params, n_rows: check_all_pairs(n_rows, MAX_DENSE_ROWS),
)
