"""Iterative quantisation.

With `V` the rows along their top `L` principal axes,

    minimise  ‖B − V R‖²   over  B ∈ {±1}^(n×L)  and rotations  R

by turns, from a random rotation. If `X` has rank below `L`, the rotation spreads the axes that
exist over all the bits. More bits than features are refused.

Gong, Lazebnik, Gordo and Perronnin, "Iterative quantization: a Procrustean approach to learning
binary codes for large-scale image retrieval", IEEE TPAMI 35(12), 2013.
"""

from jaxtyping import Array

from savh_jax.encoders.linear import mean_threshold
from savh_jax.encoders.rotation import itq_rotation, random_rotation
from savh_jax.linalg.principal import principal_axes
from savh_jax.methods.limits import check_bits_fit_features, uninformative
from savh_jax.methods.method import Method
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import Params, count
from savh_jax.records import record

__all__ = ["ITQ", "ItqParams"]


@record
class ItqParams(Params):
    n_iterations: int = count(50, "updates of the rotation", minimum=0)


def learn(params: ItqParams, image: Array, text: None) -> Fitted:
    mean, axes, coordinates = principal_axes(image, params.n_bits)
    start = random_rotation(coordinates, params.key())
    rotation, losses = itq_rotation(coordinates, start, params.n_iterations)
    encoder = mean_threshold(axes @ rotation, mean)
    return Fitted({"image": encoder}, {"history": losses}, uninformative(image))


ITQ = Method(
    name="itq",
    summary="iterative quantisation (Gong et al., 2013)",
    params=ItqParams,
    learn=learn,
    text="unused",
    check=check_bits_fit_features,
)
