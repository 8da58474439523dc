"""Feature scaling, learned from the training rows and kept in the model."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from savh_jax.encoders.outsized import outsized_columns
from savh_jax.linalg.basics import signed_root, unit_rows
from savh_jax.linalg.rows import map_row_blocks, sum_row_blocks
from savh_jax.records import record, static, stored

__all__ = ["Scaler", "UnitScaler", "Unscaled", "fit_scaler"]

_BLOCK_ROWS = 8192


@stored("unscaled")
@record
class Unscaled:
    """Leaves features as they are."""

    n_features: int = static()

    def __call__(self, features: Float[Array, "n d"]) -> Float[Array, "n d"]:
        return features


@stored("unit-scaler")
@record
class UnitScaler:
    """`unit(unit(weights · x) − mean)` of `x = features − offset`, or of its root if `take_root`.

    A row of zeros stays zero: it is a missing value, not a point that all such rows share. So does
    a row that has only columns of weight 0.
    """

    take_root: Bool[Array, ""]
    weights: Float[Array, " d"]
    mean: Float[Array, " d"]
    offset: Float[Array, " d"] | None = None

    @property
    def n_features(self) -> int:
        return self.mean.shape[-1]

    def directions(self, features: Float[Array, "n d"]) -> Float[Array, "n d"]:
        """The rows at unit length, before centring."""
        x = _shifted(features, self.offset)
        return unit_rows(jnp.where(self.take_root, signed_root(x), x) * self.weights[None, :])

    def __call__(self, features: Float[Array, "n d"]) -> Float[Array, "n d"]:
        def scale(block: Array) -> Array:
            counts = (_shifted(block, self.offset) != 0) & (self.weights[None, :] != 0)
            present = jnp.any(counts, axis=1, keepdims=True)
            return unit_rows(jnp.where(present, self.directions(block) - self.mean[None, :], 0))

        return map_row_blocks(scale, features, _BLOCK_ROWS)


Scaler = Unscaled | UnitScaler


def _shifted(features: Float[Array, "n d"], offset: Float[Array, " d"] | None) -> Array:
    if offset is None:
        return features
    return jnp.where(jnp.any(features != 0, axis=1, keepdims=True), features - offset[None, :], 0)


def fit_scaler(
    features: Float[Array, "n d"], preprocess: str, *, words: bool, ordinary: bool = False
) -> Scaler:
    """Learn the scaling of one modality.

    With `preprocess="auto"`, pictures with no negative entry are taken as histograms and get a
    square root. `words` get the weight `log((1 + n) / (1 + df) + 0.5)` instead, where `df` counts
    the rows that use the word; dense text, such as topics, thus gets equal weights. A word that no
    row uses gets 0, so that it cannot dilute the known words of a query. Before either, columns
    that would drown the others are brought into line: see `outsized_columns`. Features
    that are known to be `ordinary` are not searched for them.
    """
    if preprocess == "none":
        return Unscaled(features.shape[1])
    non_negative = features.min(axis=0) >= 0
    offset, gains = None, jnp.ones(features.shape[1], features.dtype)
    if not ordinary:
        offset, gains = outsized_columns(
            jnp.asarray(features), histograms=non_negative.all() & (not words)
        )

    def count(block: Array, fresh: Array) -> tuple[Array, Array]:
        used = (_shifted(block, offset) != 0) & fresh[:, None]
        return used.any(axis=1).sum(dtype=block.dtype), used.sum(axis=0, dtype=block.dtype)

    n_present, n_using = sum_row_blocks(count, features, _BLOCK_ROWS)
    if words:
        take_root = jnp.array(False)
        weights = gains * jnp.log((1 + n_present) / (1 + n_using) + 0.5) * (n_using > 0)
    else:
        take_root = jnp.all(non_negative | (gains < 1))
        weights = jnp.where(take_root, signed_root(gains), gains)
    uncentred = UnitScaler(take_root, weights, jnp.zeros_like(weights), offset)
    total = sum_row_blocks(
        lambda block, fresh: jnp.where(fresh[:, None], uncentred.directions(block), 0).sum(axis=0),
        features,
        _BLOCK_ROWS,
    )
    return UnitScaler(take_root, weights, total / jnp.maximum(n_present, 1), offset)
