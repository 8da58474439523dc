"""Making a method from a recipe: the stages that every deep method shares."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from jaxtyping import Array

from savh_jax.methods.deep.pairs import Pairs, hold_out, pairing_score
from savh_jax.methods.deep.params import DeepParams, check_sizes
from savh_jax.methods.deep.towers import tower_encoders
from savh_jax.methods.method import Method, Sizes
from savh_jax.methods.model import Fitted
from savh_jax.methods.stages import Loop, Run, Stage, stage
from savh_jax.training import trainer
from savh_jax.training.trainer import Recipe

__all__ = ["deep_method"]

_EPOCHS_BETWEEN_SAVES = 5


@stage()
def divided(params: DeepParams, image: Array, text: Array) -> tuple[Pairs, Pairs | None]:
    return hold_out(Pairs(image, text), params.n_validation)


@stage()
def pairs(params: DeepParams, divided: tuple[Pairs, Pairs | None]) -> Pairs:
    return divided[0]


@stage("guide")
def no_guide(params: DeepParams) -> None:
    return None


def deep_method(
    *,
    params: type[DeepParams],
    recipe: Callable[[Any, Pairs, Any], Recipe],
    guide: Callable[[Any], Sequence[Stage]] = lambda params: [no_guide],
    encoders: Callable[[Any, Any, Pairs], dict[str, Any]] = tower_encoders,
    review: Callable[[Any, Any], tuple[dict, dict]] = lambda params, guide: ({}, {}),
    check: Callable[[Any, Sizes], None] = lambda params, sizes: None,
    **description: Any,
) -> Method:
    """Define a method that trains a picture and a text hash function on pairs.

    Args:
        params: its parameter record.
        recipe: `(params, pairs, guide)` to its network, batches, loss and optimiser.
        guide: the stages from `pairs` to `guide`, which is whatever it works out before training.
        encoders: `(params, network, pairs)` to the hash functions.
        review: `(params, guide)` to further `info` and `warnings`.
        check: its own limits on the data's sizes.
        **description: `name`, `summary` and perhaps `reconstructed`, as in `Method`.
    """

    def whole_recipe(params: DeepParams, divided: tuple[Pairs, Pairs | None], guide: Any) -> Recipe:
        pairs, held_out = divided
        if held_out is None:
            return recipe(params, pairs, guide)
        return dataclasses.replace(
            recipe(params, pairs, guide),
            validate=lambda network: pairing_score(encoders(params, network, pairs), held_out),
        )

    training = Loop(
        name="training",
        function=lambda params, divided, guide: trainer.init(
            whole_recipe(params, divided, guide), params.key()
        ),
        step=lambda params, state, divided, guide: trainer.step(
            whole_recipe(params, divided, guide), state
        ),
        length=lambda params: params.n_epochs,
        segment=_EPOCHS_BETWEEN_SAVES,
        uses=tuple(f.name for f in dataclasses.fields(params) if not f.metadata["static"]),
    )

    @stage()
    def fitted(params: DeepParams, training: Run, pairs: Pairs, guide: Any) -> Fitted:
        state, (losses, scores) = training.state, training.history
        info, warnings = review(params, guide)
        epoch = state.epoch if state.best is None else state.best.epoch
        info = info | {"epoch": epoch, "loss": losses[epoch - 1], "history": {"loss": losses}}
        if state.best is not None:
            info["pairing_score"], info["history"]["pairing_score"] = state.best.score, scores
        return Fitted(encoders(params, state.chosen, pairs), info, state.errors, warnings)

    def check_all(params: DeepParams, sizes: Sizes) -> None:
        check_sizes(params, sizes)
        check(params, sizes)

    return Method(
        params=params,
        stages=lambda params: [divided, pairs, *guide(params), training, fitted],
        check=check_all,
        text="required",
        encodes_text=True,
        search_space=(("learning_rate", (5e-4, 1e-3, 2e-3, 4e-3, 8e-3)),),
        **description,
    )
