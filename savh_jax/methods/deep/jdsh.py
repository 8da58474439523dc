"""Joint-modal distribution-based similarity hashing (Liu, Qian, Guan, Zhan and Ying, 2020).

Its target stresses the similarities that lie far from their mode. The authors' five constants for
that distribution belong to their features, so here they are measured on the training rows.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from savh_jax.linalg.basics import safe_inverse, unit_rows
from savh_jax.methods.deep.params import SimilarityParams, deep_method
from savh_jax.methods.deep.towers import Towers, make_towers, relaxed_codes, train_on_pairs
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import count, weight
from savh_jax.records import record
from savh_jax.training.batches import shuffled_rows
from savh_jax.training.losses import code_cosines, mse, reconstruction_loss, signed_similarities
from savh_jax.training.pairs import hold_out
from savh_jax.training.trainer import Context

__all__ = ["JDSH", "JdshParams", "describe"]

_SAMPLED_SIMILARITIES = 200_000
_BINS = 100
_TAIL = 0.001


@record
class JdshParams(SimilarityParams):
    n_image_layers: int = count(1, "hidden layers of the picture network", minimum=0, maximum=8)
    image_weight: float = weight(0.4, "a: weight of the pictures' similarities")
    text_weight: float = weight(0.3, "b: weight of the texts' similarities")
    fusion_weight: float = weight(0.3, "l: weight of the agreement between those two")
    low_stress: float = weight(0.2, "L1: stress on unusually low similarities")
    high_stress: float = weight(0.2, "L2: stress on unusually high similarities")
    mu: float = weight(1.4, "μ: scale of the target")
    kappa: float = weight(0.1, "κ: weight of the losses within each modality")
    pairing: float = weight(1.0, "weight of the agreement between a picture and its text")


def learn(params: JdshParams, image: Array, text: Array) -> Fitted:
    pairs, held_out = hold_out(image, text, params.n_validation)

    def fused_similarities(rows: Array) -> Float[Array, "n n"]:
        image, text = signed_similarities(pairs.take(rows))
        fused = unit_rows(image) @ unit_rows(text).T
        own = params.image_weight * image + params.text_weight * text
        return own + params.fusion_weight * (fused + fused.T) / 2

    batches = shuffled_rows(jax.random.key(0), pairs.n_rows, params.batch_size)
    above = jnp.triu_indices(batches.shape[1], 1)
    batches = batches[: -(-_SAMPLED_SIMILARITIES // len(above[0]))]
    sample = lax.map(lambda rows: fused_similarities(rows)[above], batches)
    mode, left, right, lowest, highest = describe(sample.ravel())

    def loss(towers: Towers, rows: Array, context: Context) -> Array:
        joint = fused_similarities(rows)
        low = params.low_stress * jnp.exp(lowest - joint)
        high = params.high_stress * jnp.exp(joint - highest)
        stress = jnp.select([joint < mode - 2 * left, joint > mode + 4 * right], [low, high])
        target = params.centered(params.mu * joint * (1 + stress))
        cosines = code_cosines(relaxed_codes(params, towers, pairs.take(rows), context.epoch))
        return (
            reconstruction_loss(cosines, target, params.kappa)
            + mse(cosines.cross.T, target)
            - params.pairing * jnp.diag(cosines.cross).mean()
        )

    network = partial(make_towers, n_image_layers=params.n_image_layers)
    return train_on_pairs(params, pairs, held_out, loss, network=network)


def describe(values: Float[Array, " n"]) -> tuple[Array, ...]:
    """The mode, the root mean square spread on each side, and the 0.1 and 99.9 percentiles."""
    counts, edges = jnp.histogram(values, _BINS)
    mode = (edges[counts.argmax()] + edges[counts.argmax() + 1]) / 2
    left, right = (
        jnp.sqrt(jnp.sum((values - mode) ** 2, where=side) * safe_inverse(side.sum()))
        for side in (values < mode, values > mode)
    )
    return mode, left, right, *jnp.quantile(values, jnp.array([_TAIL, 1 - _TAIL]))


JDSH = deep_method(
    name="jdsh",
    summary="joint-modal distribution-based similarity hashing (Liu et al., 2020)",
    params=JdshParams,
    learn=learn,
)
