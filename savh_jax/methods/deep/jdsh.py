"""Joint-modal distribution-based similarity hashing (Liu, Qian, Guan, Zhan and Ying, 2020).

Its target stresses the similarities that lie far from their mode. The authors' five constants for
that distribution belong to their features, so here they are measured on the training rows.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from savh_jax.linalg.basics import dot, safe_inverse, unit_rows
from savh_jax.methods.deep.definition import deep_method
from savh_jax.methods.deep.pairs import Pairs
from savh_jax.methods.deep.params import SimilarityParams
from savh_jax.methods.deep.similarity import (
    centered,
    code_cosines,
    mse,
    reconstruction_loss,
    relax,
    signed_similarities,
)
from savh_jax.methods.deep.towers import Towers, forward, make_towers, tower_recipe
from savh_jax.methods.params import count, weight
from savh_jax.methods.stages import stage
from savh_jax.records import record
from savh_jax.training.batches import shuffled_rows
from savh_jax.training.trainer import Context, Recipe

__all__ = ["JDSH", "Distribution", "JdshParams", "describe", "recipe", "target"]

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


class Distribution(NamedTuple):
    """Of the joint similarities: the mode, the spread on each side of it, and the extremes."""

    mode: Array
    left: Array
    right: Array
    lowest: Array
    highest: Array


def describe(values: Float[Array, " n"]) -> Distribution:
    """The extremes are the 0.1 and 99.9 percentiles, and a spread is a root mean square."""
    counts, edges = jnp.histogram(values, _BINS)
    mode = (edges[counts.argmax()] + edges[counts.argmax() + 1]) / 2
    left, right = (
        jnp.sqrt(jnp.sum((values - mode) ** 2, where=side) * safe_inverse(side.sum()))
        for side in (values < mode, values > mode)
    )
    return Distribution(mode, left, right, *jnp.quantile(values, jnp.array([_TAIL, 1 - _TAIL])))


def _joint(params: JdshParams, features: Pairs) -> Float[Array, "n n"]:
    image, text = signed_similarities(features)
    fused = dot(unit_rows(image), unit_rows(text).T)
    own = params.image_weight * image + params.text_weight * text
    return own + params.fusion_weight * (fused + fused.T) / 2


@stage(uses=["image_weight", "text_weight", "fusion_weight"])
def guide(params: JdshParams, pairs: Pairs) -> Distribution:
    batches = shuffled_rows(jax.random.key(0), pairs.n_rows, params.batch_size)
    above = jnp.triu_indices(batches.shape[1], 1)
    batches = batches[: -(-_SAMPLED_SIMILARITIES // len(above[0]))]
    return describe(lax.map(lambda rows: _joint(params, pairs.take(rows))[above], batches).ravel())


def target(params: JdshParams, features: Pairs, shape: Distribution) -> Float[Array, "n n"]:
    joint = _joint(params, features)
    low = params.low_stress * jnp.exp(shape.lowest - joint)
    high = params.high_stress * jnp.exp(joint - shape.highest)
    stress = jnp.select(
        [joint < shape.mode - 2 * shape.left, joint > shape.mode + 4 * shape.right], [low, high]
    )
    wanted = params.mu * joint * (1 + stress)
    return centered(wanted) if params.center_target else wanted


def recipe(params: JdshParams, pairs: Pairs, guide: Distribution) -> Recipe:
    def loss(towers: Towers, rows: Array, context: Context) -> Array:
        features = pairs.take(rows)
        wanted = target(params, features, guide)
        cosines = code_cosines(relax(forward(params, towers, features), context.epoch))
        return (
            reconstruction_loss(cosines, wanted, params.kappa)
            + mse(cosines.cross.T, wanted)
            - params.pairing * jnp.diag(cosines.cross).mean()
        )

    return tower_recipe(
        params,
        pairs,
        loss,
        network=lambda key: make_towers(params, pairs, key, n_image_layers=params.n_image_layers),
    )


JDSH = deep_method(
    name="jdsh",
    summary="joint-modal distribution-based similarity hashing (Liu et al., 2020)",
    params=JdshParams,
    recipe=recipe,
    guide=lambda params: [guide],
)
