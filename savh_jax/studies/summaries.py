"""A sweep's result as the rows and notes that the command prints."""

from typing import Any

from savh_jax.report.statistics import format_interval
from savh_jax.sweeps.grid import list_points
from savh_jax.sweeps.results import SweepResult

__all__ = ["summarise_sweep"]


def summarise_sweep(result: SweepResult, repeats: str) -> tuple[list[dict[str, Any]], list[str]]:
    """A row for each setting, averaged over a first axis `repeats`; and the best and the failed."""
    points = list_points({key: values for key, values in result.axes.items() if key != repeats})
    scores = {name: array.reshape(-1, len(points)) for name, array in result.scores.items()}
    metric = result.record["metric"]
    rows = []
    for point in range(len(points)):
        row = points.at(point) | {metric: format_interval(scores[metric][:, point])}
        others = ("validation", "precision", "chance", "distinct_codes", "bit_balance")
        rows.append(row | {n: float(scores[n][:, point].mean()) for n in others if n in scores})

    notes = [
        f"{flags.sum():,} of {flags.size:,} fits {verb}: {message}."
        for verb, messages in (("failed", result.errors), ("warned", result.warnings))
        for message, flags in messages.items()
    ]
    if len(points) > 1 and not result.failed.reshape(-1, len(points)).any(axis=0).all():
        if "validation" in scores:
            notes.append(f"Best by validation on the training rows: {_spell(result.best())}")
        notes.append(f"Oracle, chosen by the queries' own scores: {_spell(result.oracle())}")
    return rows, notes


def _spell(values: dict[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())
