"""Unsupervised contrastive cross-modal hashing (Hu, Zhu, Lin, Peng, Zhao and Peng, 2023).

Each pair has a key, the signs of a running mean of its codes. A contrastive loss draws both codes
towards that key, and a ranking loss puts each picture's own text first. The authors draw negative
keys for each pair; here a batch shares them, which has the same mean and is one matrix product.
"""

from functools import partial

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from savh_jax.encoders.bits import signs
from savh_jax.methods.deep.params import DeepParams, deep_method, share
from savh_jax.methods.deep.towers import (
    Towers,
    make_towers,
    relaxed_codes,
    tower_optimizer,
    train_on_pairs,
)
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import count, default, weight
from savh_jax.records import record
from savh_jax.training.losses import unit_codes
from savh_jax.training.optimizers import tenfold_falls
from savh_jax.training.pairs import hold_out
from savh_jax.training.trainer import Context

__all__ = ["UCCH", "UcchParams"]

_LARGEST_GRADIENT = 1.0


@record
class UcchParams(DeepParams):
    learning_rate: float = default(DeepParams, "learning_rate", 1e-3)
    weight_decay: float = default(DeepParams, "weight_decay", 2e-3)
    beta: float = share(0.3, "β: the contrastive loss's share, beside the ranking loss")
    temperature: float = weight(0.2, "τ: of the contrastive loss", positive=True)
    delta: float = share(0.4, "δ: how much of a key's memory each visit keeps")
    margin: float = weight(0.2, "of the ranking loss")
    shift: float = weight(1.0, "ξ: discount on the items that already rank below the margin")
    n_negatives: int = count(512, "keys drawn for each batch", maximum=65_536)
    decay_epochs: int = count(20, "epochs between tenfold falls of the learning rate")


def learn(params: UcchParams, image: Array, text: Array) -> Fitted:
    pairs, held_out = hold_out(image, text, params.n_validation)

    def first_memory(key: PRNGKeyArray) -> Array:
        shape = (pairs.n_rows, params.n_bits)
        return jax.random.rademacher(key, shape, image.dtype) / params.n_bits**0.5

    def loss(towers: Towers, rows: Array, context: Context) -> tuple[Array, Array]:
        image, text = map(unit_codes, relaxed_codes(params, towers, pairs.take(rows)))
        memory, warming_up = context.memory, context.epoch == 0
        joint = lax.stop_gradient(unit_codes(image + text))
        old = jnp.where(warming_up, joint, memory[rows])
        drawn = jax.random.randint(context.key, (params.n_negatives,), 0, pairs.n_rows)
        keys = signs(jnp.concatenate([old, memory[drawn]]))
        contrast = sum(_contrastive_loss(params, x, keys, warming_up) for x in (image, text))
        cosines = image @ text.T
        ranking = _ranking_loss(params, cosines) + _ranking_loss(params, cosines.T)
        memory = memory.at[rows].set(unit_codes(params.delta * old + (1 - params.delta) * joint))
        return params.beta * contrast + (1 - params.beta) * ranking, memory

    period = params.decay_epochs * max(1, pairs.n_rows // params.batch_size)
    optimizer = tower_optimizer(params, partial(tenfold_falls, period=period))
    clipped = optax.chain(optax.clip_by_global_norm(_LARGEST_GRADIENT), optimizer)
    network = partial(make_towers, n_image_layers=2)
    return train_on_pairs(
        params, pairs, held_out, loss, network=network, optimizer=clipped, memory=first_memory
    )


def _contrastive_loss(params: UcchParams, codes: Array, keys: Array, warming_up: Array) -> Array:
    """The cross-entropy of each code's own key: among the batch's at first, then the negatives."""
    n, n_bits = codes.shape
    logits = codes @ keys.T / (params.temperature * n_bits**0.5)
    columns = jnp.arange(len(keys))[None, :]
    rivals = (columns == jnp.arange(n)[:, None]) | ((columns < n) == warming_up)
    return jnp.mean(jax.nn.logsumexp(logits, axis=1, where=rivals) - jnp.diag(logits))


def _ranking_loss(params: UcchParams, cosines: Float[Array, "n n"]) -> Array:
    """A smooth bound on how far each row's best rival comes within the margin of its partner."""
    own = jnp.diag(cosines)
    rivals = jnp.where(cosines >= own[:, None] - params.margin, cosines, cosines - params.shift)
    return jnp.mean(params.margin + jax.nn.logsumexp(rivals, axis=1) - own)


UCCH = deep_method(
    name="ucch",
    summary="unsupervised contrastive cross-modal hashing (Hu et al., 2023)",
    params=UcchParams,
    learn=learn,
)
