"""Deep semantic-alignment hashing (Yang, Wu, Zhang, Zhang, Li and Wang, 2020).

The authors' loss also rebuilds each modality's features from the other's signs. No gradient passes
a sign, so that term trains the decoders alone, cannot change a code, and is left out.
"""

import jax.numpy as jnp
from jaxtyping import Array

from savh_jax.methods.deep.params import SimilarityParams, deep_method, share
from savh_jax.methods.deep.towers import Towers, relaxed_codes, train_on_pairs
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import weight
from savh_jax.records import record
from savh_jax.training.losses import code_cosines, mse, reconstruction_loss, signed_similarities
from savh_jax.training.pairs import hold_out
from savh_jax.training.trainer import Context

__all__ = ["DSAH", "DsahParams"]


@record
class DsahParams(SimilarityParams):
    beta: float = share(0.3, "β: the pictures' share of the target")
    mu: float = weight(1.5, "μ: scale of the target")
    kappa: float = weight(0.1, "κ: weight of each modality's alignment with its own features")
    pairing: float = weight(1.0, "weight of the agreement between a picture and its text")
    symmetry: float = weight(2.0, "weight of the symmetry of the cross-modal cosines")


def learn(params: DsahParams, image: Array, text: Array) -> Fitted:
    pairs, held_out = hold_out(image, text, params.n_validation)

    def loss(towers: Towers, rows: Array, context: Context) -> Array:
        features = pairs.take(rows)
        image, text = (params.centered(params.mu * own) for own in signed_similarities(features))
        cosines = code_cosines(relaxed_codes(params, towers, features, context.epoch))
        return (
            reconstruction_loss(cosines, params.beta * image + (1 - params.beta) * text, 1.0)
            + params.kappa * (mse(cosines.image, image) + mse(cosines.text, text))
            + params.pairing * mse(jnp.diag(cosines.cross), params.mu)
            + params.symmetry * mse(cosines.cross, cosines.cross.T)
        )

    return train_on_pairs(params, pairs, held_out, loss)


DSAH = deep_method(
    name="dsah",
    summary="deep semantic-alignment hashing (Yang et al., 2020)",
    params=DsahParams,
    learn=learn,
)
