"""SAVH's stages from scaled inputs to `features`, the matrix that the codes must explain."""

from typing import Any

from jaxtyping import Array

from savh_jax.linalg.basics import unit_rows
from savh_jax.methods.savh.params import SavhParams
from savh_jax.methods.savh.problem import join_features
from savh_jax.methods.savh.weighing import Weighed, fuse, reduce, weigh
from savh_jax.methods.stages import Stage, stage

__all__ = ["joining_stages"]


@stage("features", uses=["eta"])
def stacked_features(
    params: SavhParams, image: Array, text: Array | None, side: dict[str, Array]
) -> Array:
    features = join_features(image, text, params.eta)
    for other in side.values():
        features = join_features(features, other, params.eta)
    return features


@stage("worths")
def no_worths(params: SavhParams) -> dict[str, Any]:
    return {}


@stage()
def reduced_image(params: SavhParams, image: Array) -> Array:
    return unit_rows(reduce(image))


@stage()
def reduced_others(
    params: SavhParams, text: Array | None, side: dict[str, Array]
) -> dict[str, Array]:
    others = {f"side_{name}": matrix for name, matrix in side.items()} | {"text": text}
    return {name: reduce(matrix) for name, matrix in others.items() if matrix is not None}


@stage()
def weighed(
    params: SavhParams, reduced_image: Array, reduced_others: dict[str, Array]
) -> dict[str, Weighed]:
    return {name: weigh(reduced_image, matrix) for name, matrix in reduced_others.items()}


@stage()
def worths(params: SavhParams, weighed: dict[str, Weighed]) -> dict[str, Any]:
    return {f"{name}_worth": other.worth for name, other in weighed.items()}


@stage("features", uses=["eta"])
def fused_features(params: SavhParams, reduced_image: Array, weighed: dict[str, Weighed]) -> Array:
    return fuse(reduced_image, weighed, params.eta)


def joining_stages(params: SavhParams) -> list[Stage]:
    """The stages that give `features`, and `worths` for the model's diagnostics."""
    if params.weighting == "fixed":
        return [no_worths, stacked_features]
    return [reduced_image, reduced_others, weighed, worths, fused_features]
