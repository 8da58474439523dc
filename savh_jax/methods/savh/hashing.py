"""SAVH's stages from relaxed codes to a hash function (Algorithm 2, line 5)."""

from jaxtyping import Array

from savh_jax.encoders.linear import Ridge, factor_ridge, mean_threshold
from savh_jax.encoders.rotation import itq_rotation, random_rotation
from savh_jax.linalg.basics import dot
from savh_jax.methods.model import Fitted
from savh_jax.methods.savh.params import SavhParams
from savh_jax.methods.savh.solving import Solution
from savh_jax.methods.stages import Stage, stage

__all__ = ["hashing_stages"]

_ROTATION_STREAM = 1
_ITQ_ITERATIONS = 20


@stage(uses=["seed"])
def targets(params: SavhParams, solution: Solution) -> Array:
    """The rotated codes. The ALM commutes with rotation, so this equals rotating its start."""
    if params.rotation == "none":
        return solution.codes
    rotation = random_rotation(solution.codes, params.key(_ROTATION_STREAM))
    if params.rotation == "itq":
        centred = solution.codes - solution.codes.mean(axis=0, keepdims=True)
        rotation, _ = itq_rotation(centred, rotation, _ITQ_ITERATIONS)
    return dot(solution.codes, rotation)


@stage()
def regression(params: SavhParams, image: Array) -> tuple[Ridge, Array]:
    return factor_ridge(image), image.mean(axis=0)


@stage(uses=["xi"])
def fitted(
    params: SavhParams, regression: tuple[Ridge, Array], targets: Array, solution: Solution
) -> Fitted:
    ridge, mean = regression
    encoder = mean_threshold(ridge.solve(targets, params.xi), mean)
    return Fitted({"image": encoder}, solution.info, warnings=solution.warnings)


def hashing_stages(params: SavhParams) -> list[Stage]:
    """The stages from `solution` to `fitted`."""
    return [targets, regression, fitted]
