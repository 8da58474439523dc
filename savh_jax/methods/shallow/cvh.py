"""Cross-view hashing.

With the pairing of pictures and text as the only affinity, the method is canonical correlation
analysis with `C = XᵀT`:

    maximise  tr(Wᵀ XᵀT V)   subject to  Wᵀ (XᵀX + ε I) W = I,  Vᵀ (TᵀT + ε I) V = I

`cca` gives the rule for bits past the rank of `C`, and the departure in ε.

Kumar and Udupa, "Learning hash functions for cross-view similarity search", IJCAI 2011.
"""

from savh_jax.methods.method import Method
from savh_jax.methods.model import Fitted
from savh_jax.methods.shallow.cca import RIDGES, CcaParams, as_fitted, correlate, whiten
from savh_jax.methods.shallow.limits import check_bits_fit_features
from savh_jax.methods.shallow.views import Views, views
from savh_jax.methods.stages import stage

__all__ = ["CVH"]


@stage(uses=["ridge"])
def fitted(params: CcaParams, views: Views) -> Fitted:
    image, text = whiten(views, params.ridge)
    return as_fitted(views, correlate(image, text, image.rows.T @ text.rows, params.n_bits))


CVH = Method(
    name="cvh",
    summary="cross-view hashing (Kumar and Udupa, 2011)",
    params=CcaParams,
    stages=lambda params: [views, fitted],
    check=check_bits_fit_features,
    text="required",
    encodes_text=True,
    search_space=RIDGES,
)
