"""Cross-view hashing.

With the pairing of pictures and text as the only affinity, the method is canonical correlation
analysis with `C = XᵀT`. `encoders.cca` gives the rule for bits past the rank of `C`.

    maximise  tr(Wᵀ XᵀT V)   subject to  Wᵀ (XᵀX + ε I) W = I,  Vᵀ (TᵀT + ε I) V = I

Departure: ε is `ridge` times the view's mean squared row length, which is about 1 after scaling,
and `ridge` defaults to 0.01, not 1e-6. With fewer rows than features every correlation is
`1 − O(ε)`, and float32 cannot put them in order unless ε is well above its rounding.

Kumar and Udupa, "Learning hash functions for cross-view similarity search", IJCAI 2011.
"""

import jax.numpy as jnp
from jaxtyping import Array

from savh_jax.encoders.cca import Directions, Whitened, correlate, whiten
from savh_jax.encoders.linear import mean_threshold
from savh_jax.methods.limits import check_bits_fit_features, uninformative
from savh_jax.methods.method import Method
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import Params, weight
from savh_jax.records import record

__all__ = ["CVH", "CcaParams", "as_fitted"]

CONSTANT_BITS = "some bits are constant, because the pictures span fewer dimensions than n_bits"


@record
class CcaParams(Params):
    ridge: float = weight(0.01, "ε: added to each Gram matrix, in mean squared row lengths")


def learn(params: CcaParams, image: Array, text: Array) -> Fitted:
    x, t = whiten(image, params.ridge), whiten(text, params.ridge, words=True)
    return as_fitted(x, t, correlate(x, t, x.rows.T @ t.rows, params.n_bits))


def as_fitted(
    x: Whitened, t: Whitened, found: Directions, labels: Array | None = None, **info: Array
) -> Fitted:
    """The two hash functions, each cut at its view's mean."""
    return Fitted(
        {"image": mean_threshold(found.image, x.mean), "text": mean_threshold(found.text, t.mean)},
        {"n_paired": found.n_paired, **info},
        uninformative(x.rows, t.rows, labels),
        {CONSTANT_BITS: jnp.all(found.image == 0, axis=0).any()},
    )


CVH = Method(
    name="cvh",
    summary="cross-view hashing (Kumar and Udupa, 2011)",
    params=CcaParams,
    learn=learn,
    check=check_bits_fit_features,
    text="required",
    encodes_text=True,
    search_space=(("ridge", (0.001, 0.01, 0.1, 1.0, 10.0)),),
)
