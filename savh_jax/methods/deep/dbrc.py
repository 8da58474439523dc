"""Deep binary reconstruction (Hu, Nie and Li, 2017), reconstructed without its paper or code.

One network rebuilds both modalities from a shared `tanh(a u)`, and a penalty drives each `a` up.
In training a pair loses its picture, its text or neither, so that either alone gives the code.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from savh_jax.methods.deep.params import DeepParams, deep_method
from savh_jax.methods.deep.towers import amplified, input_gain, train_on_pairs
from savh_jax.methods.model import Encoder, Fitted
from savh_jax.methods.params import default, flag, weight
from savh_jax.records import record
from savh_jax.training.losses import mse
from savh_jax.training.pairs import Pairs, hold_out
from savh_jax.training.trainer import Context

__all__ = ["DBRC", "DbrcParams", "encoders"]

_ROWS_FOR_STATISTICS = 2048


@record
class DbrcParams(DeepParams):
    n_hidden: int = default(DeepParams, "n_hidden", 256)
    lam: float = weight(1e-3, "λ: weight of the penalty that sharpens the tanh")
    dropout: bool = flag(True, "drop half the units of the outer hidden layers")


def learn(params: DbrcParams, image: Array, text: Array) -> Fitted:
    from savh_jax.training.autoencoder import Autoencoder  # here, as it imports Flax

    pairs, held_out = hold_out(image, text, params.n_validation)

    def make(params: DbrcParams, pairs: Pairs, key: PRNGKeyArray) -> Autoencoder:
        return Autoencoder([x.shape[1] for x in pairs], params.n_hidden, params.n_bits, key)

    def loss(network: Autoencoder, rows: Array, context: Context) -> Array:
        case_key, dropout = jax.random.split(context.key)
        inputs = amplified(params, pairs.take(rows))
        cases = jax.random.randint(case_key, rows.shape, 0, 3)
        image, text = network(_silenced(inputs, cases), dropout if params.dropout else None)
        penalty = params.lam * jnp.sum(network.sharpness**-2)
        return mse(image, inputs.image) + mse(text, inputs.text) + penalty

    optimizer = params.make_optimizer(params.learning_rate)
    return train_on_pairs(
        params, pairs, held_out, loss, network=make, optimizer=optimizer, encoders=encoders
    )


def _silenced(inputs: Pairs, cases: Int[Array, " n"]) -> Pairs:
    """Zero the picture in case 0, the text in case 1, and neither in case 2."""
    return Pairs(*(jnp.where(cases[:, None] == side, 0, x) for side, x in enumerate(inputs)))


def encoders(params: DbrcParams, network: Any, pairs: Pairs) -> dict[str, Encoder]:
    """Fix the batch normalisation by evenly spaced training rows, each in all three cases."""
    rows = jnp.arange(0, pairs.n_rows, -(-pairs.n_rows // _ROWS_FOR_STATISTICS))
    inputs = amplified(params, pairs.take(jnp.tile(rows, 3)))
    sample = _silenced(inputs, jnp.repeat(jnp.arange(3), len(rows)))
    return network.to_encoders(sample, [input_gain(params, x) for x in pairs])


def _check(params: DbrcParams, n_rows: int) -> None:
    if params.text_learning_rate is not None:
        raise ValueError("'dbrc' has one network, so it takes no text_learning_rate")


DBRC = deep_method(
    name="dbrc",
    summary="deep binary reconstruction (Hu et al., 2017)",
    params=DbrcParams,
    learn=learn,
    check=_check,
    reconstructed=True,
)
