"""What a method is: a parameter record and a list of stages, after the shared feature scaling."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from savh_jax.encoders.scaling import Scaler, fit_scaler
from savh_jax.methods import stages
from savh_jax.methods.model import DIVERGED, Fitted, Model, all_finite
from savh_jax.methods.params import Params
from savh_jax.methods.stages import Stage, stage

__all__ = ["Method", "Sizes", "raw_inputs"]


class Sizes(NamedTuple):
    """The training rows and the width of each input, or `None` for one that is absent."""

    n_rows: int
    n_image: int
    n_text: int | None
    n_classes: int | None


@stage()
def image_scaler(params: Params, raw_image: Array) -> Scaler:
    return fit_scaler(raw_image, params.preprocess, words=False)


@stage()
def text_scaler(params: Params, raw_text: Array | None) -> Scaler | None:
    return None if raw_text is None else fit_scaler(raw_text, params.preprocess, words=True)


@stage()
def image(params: Params, raw_image: Array, image_scaler: Scaler) -> Float[Array, "n d"]:
    return image_scaler(raw_image)


@stage(uses=["use_text"])
def text(params: Params, raw_text: Array | None, text_scaler: Scaler) -> Array | None:
    """The scaled text. It is `None` if there is none, and zeros where a sweep switches it off."""
    return None if raw_text is None else jnp.where(params.use_text, text_scaler(raw_text), 0)


@stage()
def side(params: Params, raw_side: Mapping[str, Array]) -> dict[str, Array]:
    return {name: fit_scaler(x, params.preprocess, words=True)(x) for name, x in raw_side.items()}


@stage()
def outcome(
    params: Params, fitted: Fitted, image_scaler: Scaler, text_scaler: Scaler | None
) -> dict[str, Any]:
    """The fields of the `Model` that come from the fit, with the check that every method gets."""
    scalers = {"image": image_scaler, "text": text_scaler}
    return vars(fitted) | {
        "scalers": {modality: scalers[modality] for modality in fitted.encoders},
        "errors": fitted.errors | {DIVERGED: ~all_finite(fitted.encoders)},
    }


def raw_inputs(image: Any, text: Any, labels: Any, side: Any) -> dict[str, Any]:
    """The results that exist before any stage has run."""
    return {"raw_image": image, "raw_text": text, "labels": labels, "raw_side": dict(side or {})}


@dataclass(frozen=True, kw_only=True)
class Method:
    """A hashing method.

    Attributes:
        name: its name in `fit`, `sweep` and the command line.
        summary: one line, with its source.
        params: its parameter record.
        stages: gives its stages, and may branch on static parameters. They may need `image`,
            `text` and `side` (scaled) and `labels` (a float 0/1 matrix). The last is named
            `fitted`, and returns a `Fitted`. A stage that nothing needs is never run.
        check: raises `ValueError` for static parameters that the data's sizes do not allow.
        text: whether it learns from text. Where text is `"unused"`, its stages get `None`.
        supervised: whether it needs labels. No other method is ever given them.
        takes_side: whether it learns from side information.
        encodes_text: whether, given text, it learns a hash function for text.
        reconstructed: whether it was rebuilt without its paper or code to check against.
        search_space: the values worth trying when its parameters are selected, by name.
    """

    name: str
    summary: str
    params: type[Params]
    stages: Any = None
    learn: Any = None
    check: Callable[[Any, Sizes], None] = lambda params, sizes: None
    text: Literal["unused", "optional", "required"] = "unused"
    supervised: bool = False
    takes_side: bool = False
    encodes_text: bool = False
    reconstructed: bool = False
    search_space: tuple[tuple[str, tuple[Any, ...]], ...] = ()

    def describe(self) -> dict[str, Any]:
        """What it needs, what it encodes, and its parameters, as plain values."""
        text = {"unused": [], "optional": ["text if there is any"], "required": ["text"]}
        return {
            "name": self.name,
            "summary": self.summary,
            "reconstructed": self.reconstructed,
            "needs": ["pictures", *text[self.text], *["labels"] * self.supervised],
            "encodes": ["pictures", *["text"] * self.encodes_text],
            "parameters": [
                {
                    "name": field.name,
                    "default": field.default,
                    "static": field.metadata["static"],
                    "meaning": field.metadata["doc"],
                }
                for field in fields(self.params)
            ],
        }

    def pipeline(self, params: Params) -> tuple[Stage, ...]:
        """Every stage from the raw inputs to `outcome`, linked."""
        scaling = (image_scaler, text_scaler, image, text, side)
        if self.learn is None:
            return stages.link([*scaling, *self.stages(params), outcome])

        def fitted(params: Params, image: Array, text: Any, labels: Any, side: Any) -> Fitted:
            extra = {"labels": labels} if self.supervised else {}
            return self.learn(params, image, text, **extra, **{"side": side} if side else {})

        traced = [field.name for field in fields(params) if not field.metadata["static"]]
        return stages.link([*scaling, stage(uses=traced)(fitted), outcome])

    def fit(
        self,
        params: Params,
        image: Float[Array, "n d"],
        text: Float[Array, "n e"] | None = None,
        *,
        labels: Float[Array, "n c"] | None = None,
        side: Mapping[str, Array] | None = None,
    ) -> Model:
        """Fit as one pure function, to `jit` or `vmap`. Unlike `savh.fit`, it checks nothing."""
        results = stages.run(self.pipeline(params), params, raw_inputs(image, text, labels, side))
        return Model(self.name, params, **results["outcome"])
