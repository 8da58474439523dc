"""How a sweep's points are scored, and the scores that the host takes from each point's codes."""

import functools
import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from savh_jax.checks import check_choice, check_count
from savh_jax.data.dataset import Dataset, Split
from savh_jax.methods.method import Method
from savh_jax.methods.scoring import searched
from savh_jax.retrieval.evaluation import CollapseWarning, evaluate

__all__ = ["METRICS", "Measure", "Scoring", "metric_name"]

METRICS = ("map", "agreement")

Measure = Callable[..., Any]
"""Takes the first four arguments of `evaluate`. Returns a number, a vector, or a dict of them."""


def metric_name(metric: str | Measure) -> str:
    """The key of a metric's scores in a result."""
    if not callable(metric):
        return check_choice(metric, METRICS, "metric")
    name = getattr(metric, "__name__", "")
    return name if name.isidentifier() else "metric"


@dataclass(frozen=True)
class Scoring:
    """The arguments of `sweep` that say what to measure."""

    k: int | None
    task: str
    metric: str | Measure
    tie_aware: bool = False
    measures: Mapping[str, Measure | tuple[Measure, str]] = field(default_factory=dict)

    @property
    def compiled_metric(self) -> str | None:
        """What the program scores itself. The host ranks a whole database several times faster."""
        by_host = self.metric == "map" and (self.k is None or self.tie_aware)
        return None if callable(self.metric) or by_host else self.metric

    @property
    def on_host(self) -> dict[str, tuple[Measure, str]]:
        """Each measure of the codes, with its task. The scores of `""` keep their own names."""
        found = dict(self.measures)
        if callable(self.metric):
            found[metric_name(self.metric)] = self.metric
        if self.tie_aware or (self.metric == "map" and self.k is None):
            found[""] = functools.partial(_ranking_scores, k=self.k, tie_aware=self.tie_aware)
        return {name: m if isinstance(m, tuple) else (m, self.task) for name, m in found.items()}

    @property
    def tasks(self) -> set[str]:
        return {self.task, *(task for _, task in self.on_host.values())}

    def check(self, data: Dataset, method: Method, *, use_text: bool) -> None:
        """Check that all this can be scored on this data."""
        check_count(1 if self.k is None else self.k, "k (None scores the whole ranking)")
        if (metric_name(self.metric) == "map" or self.tie_aware) and data.labels is None:
            raise ValueError(
                "mAP needs labels, and the data has none; metric='agreement' needs none"
            )
        for task in self.tasks:
            searched(task, data)
            if "text" in task and method.is_built_in and not method.encodes_text:
                raise ValueError(
                    f"the task {task!r} encodes text, which the method {method.name!r} cannot"
                )
            if "text" in task and not use_text:
                raise ValueError(f"the task {task!r} needs text in the data, and use_text=True")

    def measure(
        self, codes: Mapping[Any, np.ndarray], data: Dataset, split: Split, n_bits: int
    ) -> dict[str, np.ndarray]:
        """Apply each measure to one point's codes."""
        labels = [
            None if data.labels is None else data.labels[r] for r in (split.query, split.database)
        ]
        found = {}
        for name, (function, task) in self.on_host.items():
            extra = {"n_bits": n_bits} if "n_bits" in inspect.signature(function).parameters else {}
            # The program has noted a collapse against its point already.
            with warnings.catch_warnings(action="ignore", category=CollapseWarning):
                value = function(*(codes[pair] for pair in searched(task, data)), *labels, **extra)
            for key, part in value.items() if isinstance(value, Mapping) else [("", value)]:
                found[".".join(filter(None, (name, key)))] = np.asarray(part, float)
        if matrices := [name for name, value in found.items() if value.ndim > 1]:
            raise ValueError(f"the measure {matrices[0]} must be a number or a vector")
        return found

    def code(self) -> list[Any]:
        """What the host's scores depend on, for a fingerprint: each measure's code and settings."""
        return [[name, task, *_code_of(f)] for name, (f, task) in sorted(self.on_host.items())]


def _ranking_scores(*arguments: Any, k: Any, n_bits: int, tie_aware: bool) -> dict[str, float]:
    scores = evaluate(*(*arguments, k, n_bits), tie_aware=tie_aware)
    return {name: scores[name] for name in ("map", "precision", "map_tie_aware") if name in scores}


def _code_of(value: Any, depth: int = 4) -> Iterator[Any]:
    """A function's instructions and the values bound into it, but not what it finds in modules."""
    if isinstance(value, functools.partial):
        parts = [value.func, value.args, value.keywords]
    elif inspect.isfunction(value):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = [value.__code__, value.__defaults__, value.__kwdefaults__, *cells]
    elif inspect.iscode(value):
        parts = [value.co_code, value.co_names, *value.co_consts]
    else:
        yield sorted(map(repr, value)) if isinstance(value, frozenset) else value
        return
    for part in parts if depth else ():
        yield from _code_of(part, depth - 1)
