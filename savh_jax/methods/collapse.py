"""Refusing a fit whose codes cannot tell the training pictures apart, with the cause."""

import warnings
from typing import Any

import numpy as np

from savh_jax.checks import dense_rows, is_sparse
from savh_jax.linalg.rows import sample_rows
from savh_jax.methods.encoding import encode
from savh_jax.methods.model import Model
from savh_jax.retrieval.evaluation import CollapseWarning

__all__ = ["check_codes_differ", "check_rows_differ"]

_SAMPLE = 256
_DOMINANT_SHARE = 0.99


def check_rows_differ(image: Any) -> None:
    """Refuse training pictures that are all the same."""
    if _all_equal(image[:_SAMPLE]) and _all_equal(image):
        raise ValueError(
            f"all {image.shape[0]:,} training rows have the same picture features, so no code can "
            "tell them apart; check how the features were made"
        )


def _all_equal(rows: Any) -> bool:
    extremes = rows.min(axis=0), rows.max(axis=0)
    return np.array_equal(*(x.toarray() if is_sparse(x) else x for x in extremes))


def check_codes_differ(model: Model, image: Any, labels: Any) -> None:
    """If rows that differ get few codes, raise. Only warn if they may truly be a few groups."""
    rows = sample_rows(image.shape[0], _SAMPLE)
    n_codes = len(np.unique(encode(model, image[rows]), axis=0))
    sample = image[rows][:, getattr(model.scalers["image"], "columns", slice(None))]
    sample = dense_rows(sample, dtype=np.float64)
    # Supervised codes may rightly be a function of the labels.
    kinds = [sample] if labels is None else [sample, dense_rows(labels, rows)]
    possible = min(2**model.n_bits, *(len({row.tobytes() for row in kind}) for kind in kinds))
    if n_codes >= min(possible, max(possible**0.5, 2)):
        return
    found = f"the codes have collapsed: {len(sample):,} training rows share {n_codes} of them"
    if (cause := _cause(model, sample)) or (n_codes == 1 and possible >= 8):
        raise ValueError(f"{found}, because {cause or 'of the settings; try the defaults'}")
    warnings.warn(found, CollapseWarning, stacklevel=3)


def _cause(model: Model, sample: np.ndarray) -> str | None:
    energy, lengths = (sample**2).sum(axis=0), np.linalg.norm(sample, axis=1, keepdims=True)
    is_scaled = model.params.preprocess == "auto"
    if len(energy) > 1 and energy.max() > _DOMINANT_SHARE * energy.sum():
        column = np.arange(model.scalers["image"].n_features)
        column = np.asarray(getattr(model.scalers["image"], "columns", column))[energy.argmax()]
        fix = "standardise or drop it" if is_scaled else "use preprocess='auto'"
        return f"column {column} of the picture features dwarfs the others; {fix}"
    directions = sample / np.where(lengths > 0, lengths, 1)
    cosines = np.abs(directions @ directions[lengths.argmax()])[lengths[:, 0] > 0]
    if cosines.min(initial=1) > 1 - 1e-9:
        fix = "use preprocess='none'" if is_scaled else "subtract their mean"
        return f"the picture features all point the same way; {fix}"
    return None
