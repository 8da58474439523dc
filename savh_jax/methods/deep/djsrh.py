"""Deep joint-semantics reconstructing hashing (Su, Zhong and Zhang, 2019).

S̃ = β C_image + (1 − β) C_text,      S = μ ((1 − η) S̃ + η S̃ S̃ᵀ / n),      C = 2 cos − 1
"""

from jaxtyping import Array

from savh_jax.methods.deep.params import SimilarityParams, deep_method, share
from savh_jax.methods.deep.towers import Towers, relaxed_codes, train_on_pairs
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import weight
from savh_jax.records import record
from savh_jax.training.losses import code_cosines, joint_similarities, reconstruction_loss
from savh_jax.training.pairs import hold_out
from savh_jax.training.trainer import Context

__all__ = ["DJSRH", "DjsrhParams"]


@record
class DjsrhParams(SimilarityParams):
    beta: float = share(0.3, "β: the pictures' share of the target")
    eta: float = share(0.4, "η: share of the second-order similarities")
    mu: float = weight(1.5, "μ: scale of the target")
    kappa: float = weight(0.3, "κ: weight of the losses within each modality")


def learn(params: DjsrhParams, image: Array, text: Array) -> Fitted:
    pairs, held_out = hold_out(image, text, params.n_validation)

    def loss(towers: Towers, rows: Array, context: Context) -> Array:
        joint = joint_similarities(pairs.take(rows), params.beta)
        target = params.mu * ((1 - params.eta) * joint + params.eta * joint @ joint.T / len(joint))
        cosines = code_cosines(relaxed_codes(params, towers, pairs.take(rows), context.epoch))
        return reconstruction_loss(cosines, params.centered(target), params.kappa)

    return train_on_pairs(params, pairs, held_out, loss)


DJSRH = deep_method(
    name="djsrh",
    summary="deep joint-semantics reconstructing hashing (Su et al., 2019)",
    params=DjsrhParams,
    learn=learn,
)
