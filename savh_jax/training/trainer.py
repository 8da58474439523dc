"""The network trainer, as pure `init` and `step`. One step is one epoch, and one `lax.scan`.

A `Recipe` is built inside the compiled program, so the rates, weights and data that its functions
close over may be traced: a new value compiles nothing, and a grid of them runs under `vmap`.

>>> recipe = Recipe(
...     network=lambda key: MLP((d, 512, n_bits), key),
...     batches=lambda key: shuffled_rows(key, len(x), 128),
...     losses=[lambda network, rows, _: jnp.mean((network(x[rows]) - y[rows]) ** 2)],
...     optimizer=optax.adam(learning_rate),
... )
>>> state, history = lax.scan(lambda s, _: step(recipe, s), init(recipe, key), length=30)
>>> encoder = state.chosen.to_encoder()
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from savh_jax.linalg.basics import float_dtype, unless

__all__ = ["LOSS_NOT_FINITE", "Best", "Context", "Info", "Loss", "Recipe", "State", "init", "step"]

LOSS_NOT_FINITE = (
    "training stopped because the loss became NaN or infinite; "
    "lower the learning rate, and use preprocess='auto'"
)


class Context(NamedTuple):
    """What a loss may read besides its batch: the epoch, from 0, a fresh key, and the memory."""

    epoch: Int[Array, ""]
    key: PRNGKeyArray
    memory: Any


Loss = Callable[[Any, Any, Context], Any]
"""`(network, batch, context) -> value`, or `-> (value, memory)` to change the memory."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What to train, and how.

    Attributes:
        network: `key -> network`, an NNX module or a pytree of them. Every leaf is trained.
        batches: `key -> batches` for one epoch, a pytree whose leading axis runs over the batches.
        losses: each batch makes one update for each of these, in turn.
        optimizer: an Optax transformation.
        memory: `key -> memory`, any arrays that last between batches and take no gradient.
        refresh: `(network, context) -> memory`, called before each epoch.
        validate: `network -> score` on held-out rows. If given, the highest-scoring epoch is kept.
    """

    network: Callable[[PRNGKeyArray], Any]
    batches: Callable[[PRNGKeyArray], Any]
    losses: Sequence[Loss]
    optimizer: optax.GradientTransformation
    memory: Callable[[PRNGKeyArray], Any] = lambda key: None
    refresh: Callable[[Any, Context], Any] = lambda network, context: context.memory
    validate: Callable[[Any], Float[Array, ""]] | None = None


class Best(NamedTuple):
    """The network with the highest validation score so far, and the epochs that it had run."""

    network: Any
    score: Float[Array, ""]
    epoch: Int[Array, ""]


class State(NamedTuple):
    """All that the next epoch needs. Once `failed`, it stays as the last finite epoch left it."""

    network: Any
    optimizer: optax.OptState
    memory: Any
    key: PRNGKeyArray
    epoch: Int[Array, ""]
    failed: Bool[Array, ""]
    best: Best | None

    @property
    def chosen(self) -> Any:
        """The network to report: the last, or the best on the validation rows."""
        return self.network if self.best is None else self.best.network

    @property
    def errors(self) -> dict[str, Bool[Array, ""]]:
        """For `Fitted.errors`."""
        return {LOSS_NOT_FINITE: self.failed}


class Info(NamedTuple):
    """An epoch's mean of the first loss, and its validation score. Both are NaN after a failure."""

    loss: Float[Array, ""]
    score: Float[Array, ""] | None


def init(recipe: Recipe, key: PRNGKeyArray) -> State:
    """Start from a new network. `key` decides every random choice of the whole run."""
    network_key, memory_key, key = jax.random.split(key, 3)
    network, epoch = recipe.network(network_key), jnp.array(0, jnp.int32)
    best = Best(network, jnp.array(-jnp.inf, float_dtype()), epoch) if recipe.validate else None
    optimizer, memory = recipe.optimizer.init(network), recipe.memory(memory_key)
    return State(network, optimizer, memory, key, epoch, jnp.array(False), best)


def step(recipe: Recipe, state: State) -> tuple[State, Info]:
    """Train for one epoch. After a loss that is not finite, do no more work."""
    nan = jnp.array(jnp.nan, float_dtype())
    stopped = state._replace(failed=jnp.array(True)), Info(nan, nan if recipe.validate else None)

    def attempt() -> tuple[State, Info]:
        after, losses = _train(recipe, state)
        after, score = _keep_best(recipe, after)
        # The epoch's last update has no loss after it, so the weights are checked as well.
        finite = [jnp.isfinite(x).all() for x in jax.tree.leaves((losses, after.network))]
        return _choose(jnp.stack(finite).all(), (after, Info(losses[0].mean(), score)), stopped)

    return unless(state.failed, stopped, attempt)


def _train(recipe: Recipe, state: State) -> tuple[State, list[Array]]:
    key = jax.random.fold_in(state.key, state.epoch)
    order_key, refresh_key, loss_key = jax.random.split(key, 3)
    batches = recipe.batches(order_key)
    keys = jax.random.split(loss_key, (len(jax.tree.leaves(batches)[0]), len(recipe.losses)))

    def train_on_batch(carry: tuple, inputs: tuple) -> tuple[tuple, list[Array]]:
        (network, optimizer, memory), (batch, keys) = carry, inputs
        values = []
        for loss, key in zip(recipe.losses, keys, strict=True):
            (value, memory), gradient = jax.value_and_grad(_with_memory(loss), has_aux=True)(
                network, batch, Context(state.epoch, key, memory)
            )
            updates, optimizer = recipe.optimizer.update(gradient, optimizer, network)
            network = optax.apply_updates(network, updates)
            values.append(value)
        return (network, optimizer, memory), values

    memory = recipe.refresh(state.network, Context(state.epoch, refresh_key, state.memory))
    (network, optimizer, memory), losses = lax.scan(
        train_on_batch, (state.network, state.optimizer, memory), (batches, keys)
    )
    after = state._replace(network=network, optimizer=optimizer, memory=memory)
    return after._replace(epoch=state.epoch + 1), losses


def _with_memory(loss: Loss) -> Loss:
    def both(network: Any, batch: Any, context: Context) -> tuple[Array, Any]:
        result = loss(network, batch, context)
        return result if isinstance(result, tuple) else (result, context.memory)

    return both


def _keep_best(recipe: Recipe, state: State) -> tuple[State, Array | None]:
    if recipe.validate is None or state.best is None:
        return state, None
    score = recipe.validate(state.network)
    best = _choose(score > state.best.score, Best(state.network, score, state.epoch), state.best)
    return state._replace(best=best), score


def _choose(condition: Array, first: Any, second: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), first, second)
