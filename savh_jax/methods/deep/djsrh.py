"""Deep joint-semantics reconstructing hashing (Su, Zhong and Zhang, 2019).

S̃ = β C_image + (1 − β) C_text,      S = μ ((1 − η) S̃ + η S̃ S̃ᵀ / n),      C = 2 cos − 1
"""

from jaxtyping import Array, Float

from savh_jax.linalg.basics import dot
from savh_jax.methods.deep.definition import deep_method
from savh_jax.methods.deep.pairs import Pairs
from savh_jax.methods.deep.params import SimilarityParams, share
from savh_jax.methods.deep.similarity import (
    centered,
    code_cosines,
    reconstruction_loss,
    relax,
    signed_similarities,
)
from savh_jax.methods.deep.towers import Towers, forward, tower_recipe
from savh_jax.methods.params import weight
from savh_jax.records import record
from savh_jax.training.trainer import Context, Recipe

__all__ = ["DJSRH", "DjsrhParams", "recipe", "target"]


@record
class DjsrhParams(SimilarityParams):
    beta: float = share(0.3, "β: the pictures' share of the target")
    eta: float = share(0.4, "η: share of the second-order similarities")
    mu: float = weight(1.5, "μ: scale of the target")
    kappa: float = weight(0.3, "κ: weight of the losses within each modality")


def target(params: DjsrhParams, features: Pairs) -> Float[Array, "n n"]:
    image, text = signed_similarities(features)
    joint = params.beta * image + (1 - params.beta) * text
    wanted = params.mu * ((1 - params.eta) * joint + params.eta * dot(joint, joint.T) / len(joint))
    return centered(wanted) if params.center_target else wanted


def recipe(params: DjsrhParams, pairs: Pairs, guide: None) -> Recipe:
    def loss(towers: Towers, rows: Array, context: Context) -> Array:
        features = pairs.take(rows)
        codes = relax(forward(params, towers, features), context.epoch)
        return reconstruction_loss(code_cosines(codes), target(params, features), params.kappa)

    return tower_recipe(params, pairs, loss)


DJSRH = deep_method(
    name="djsrh",
    summary="deep joint-semantics reconstructing hashing (Su et al., 2019)",
    params=DjsrhParams,
    recipe=recipe,
)
