"""Means over repeated splits, with their intervals."""

from typing import Any

import numpy as np

from savh_jax.sweeps.grid import list_points
from savh_jax.sweeps.results import SweepResult

__all__ = ["format_interval", "interval", "summarise_sweep", "sweep_notes"]


def interval(values: Any) -> tuple[Any, Any]:
    """The mean along the first axis, and half the width of its 95% Student interval.

    For a paired comparison, pass the differences. With one repeat the half-width is NaN.
    """
    from scipy.special import stdtrit

    values = np.asarray(values, float)
    n, mean = len(values), values.mean(axis=0)
    if n == 1:
        return mean, mean * np.nan
    return mean, stdtrit(n - 1, 0.975) * values.std(axis=0, ddof=1) / n**0.5


def format_interval(values: Any, *, signed: bool = False) -> str:
    """`mean ± half-width`, or the value alone if there is one, or "failed" if any is NaN."""
    mean, half = interval(values)
    if np.isnan(mean):
        return "failed"
    return f"{mean:{'+' if signed else ''}.3f}" + ("" if np.isnan(half) else f" ± {half:.3f}")


def sweep_notes(result: SweepResult) -> list[str]:
    """A sentence for each error and warning that arose in a sweep."""
    return [
        f"{flags.sum():,} of {flags.size:,} fits {verb}: {message}."
        for verb, messages in (("failed", result.errors), ("warned", result.warnings))
        for message, flags in messages.items()
    ]


def summarise_sweep(result: SweepResult) -> tuple[list[dict[str, Any]], list[str]]:
    """A row for each setting, averaged over the splits, and notes on the best and the failed."""
    points = list_points({key: values for key, values in result.axes.items() if key != "split"})
    scores = {name: array.reshape(-1, len(points)) for name, array in result.scores.items()}
    metric = result.record["metric"]
    rows = []
    for point in range(len(points)):
        row = points.at(point) | {metric: format_interval(scores[metric][:, point])}
        others = ("validation", "precision", "chance", "distinct_codes", "bit_balance")
        rows.append(row | {n: float(scores[n][:, point].mean()) for n in others if n in scores})

    notes = sweep_notes(result)
    if len(result.splits) > 1:
        notes.append(f"Means over {len(result.splits)} splits, with 95% intervals.")
    if len(points) > 1 and not result.failed.reshape(-1, len(points)).any(axis=0).all():
        if "validation" in scores:
            notes.append(f"Best by validation on the training rows: {_spell(result.best())}")
        notes.append(f"Oracle, chosen by the queries' own scores: {_spell(result.oracle())}")
    return rows, notes


def _spell(values: dict[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())
