"""PCA, a random rotation, and the sign. It is where iterative quantisation starts.

The rotation gives every bit an equal share of the top `L` axes' variance, in expectation.

Moummad, Zaher, Rauch and Joly, "Hashing-Baseline: rethinking hashing in the age of pretrained
models", arXiv:2509.14427, 2025.
"""

from jaxtyping import Array

from savh_jax.methods.limits import check_bits_fit_features
from savh_jax.methods.method import Method
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import Params
from savh_jax.methods.shallow import itq

__all__ = ["PCA_RR"]


def learn(params: Params, image: Array, text: None) -> Fitted:
    start = itq.learn(itq.ItqParams(**vars(params), n_iterations=0), image, text)
    return Fitted(start.encoders, errors=start.errors)


PCA_RR = Method(
    name="pca-rr",
    summary="principal components under a random rotation (Moummad et al., 2025)",
    learn=learn,
    text="unused",
    check=check_bits_fit_features,
)
