"""Refusing a fit whose codes cannot tell the training pictures apart, with the cause."""

import warnings
from typing import Any

import numpy as np

from savh_jax.checks import dense_rows
from savh_jax.linalg.basics import float_dtype
from savh_jax.linalg.rows import sample_rows
from savh_jax.methods.encoding import encode
from savh_jax.methods.model import Model
from savh_jax.retrieval.evaluation import CollapseWarning

__all__ = ["check_codes_differ", "check_rows_differ"]

_SAMPLE = 256
_DOMINANT_SHARE = 0.99


def check_rows_differ(image: Any, preprocess: str) -> None:
    """Refuse training pictures that are all the same, or that the fit would see as the same."""
    first, causes = dense_rows(image, slice(1), np.float64), set()
    for start in range(0, image.shape[0], _SAMPLE):
        rows = dense_rows(image, slice(start, start + _SAMPLE), np.float64)
        scaled = first * (rows @ first.T) / max((first**2).sum(), 1e-300)
        if (rows == first).all():
            causes.add("have the same picture features; check how those were made")
        elif (rows.astype(float_dtype()) == first.astype(float_dtype())).all():
            causes.add("differ by less than float32 can hold; subtract the features' mean")
        elif preprocess == "auto" and np.allclose(rows, scaled, rtol=3e-7, atol=0):
            causes.add("differ only in length, which scaling removes; use preprocess='none'")
        else:
            return
    raise ValueError(
        f"no code can tell the {image.shape[0]:,} training rows apart: they {min(causes)}"
    )


def check_codes_differ(model: Model, image: Any, labels: Any) -> None:
    """If rows that differ get few codes, raise. Only warn if they may truly be a few groups."""
    rows = sample_rows(image.shape[0], _SAMPLE)
    n_codes = len(np.unique(encode(model, image[rows]), axis=0))
    columns = getattr(model.scalers["image"], "columns", np.arange(image.shape[1]))
    sample = dense_rows(image[rows][:, np.asarray(columns)], dtype=np.float64)
    # Supervised codes may rightly be a function of the labels.
    kinds = [sample] if labels is None else [sample, dense_rows(labels, rows)]
    possible = min(2**model.n_bits, *(len({row.tobytes() for row in kind}) for kind in kinds))
    if n_codes >= min(possible, max(possible**0.5, 2)):
        return
    found = f"the codes have collapsed: {len(sample):,} training rows share {n_codes} of them"
    if (energy := (sample**2).sum(axis=0)).max() > _DOMINANT_SHARE * energy.sum():
        fix = "standardise it" if model.params.preprocess == "auto" else "use preprocess='auto'"
        column = columns[energy.argmax()]
        raise ValueError(f"{found}, because picture feature {column} dwarfs the others; {fix}")
    if n_codes == 1 and possible >= 8:
        raise ValueError(f"{found}; these settings do not suit the data, so try the defaults")
    warnings.warn(found, CollapseWarning, stacklevel=3)
