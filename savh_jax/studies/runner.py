"""Running jobs as checkpointed sweeps, and noting what was reused, refused or doubtful."""

import dataclasses
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from savh_jax.data.dataset import Dataset, Split
from savh_jax.data.splits import make_folds
from savh_jax.hosts import on_first_host
from savh_jax.linalg.basics import float_dtype
from savh_jax.methods.inputs import training_inputs
from savh_jax.methods.params import is_static, make_params, plain_values
from savh_jax.provenance import data_checksum
from savh_jax.report.findings import column_of
from savh_jax.retrieval.evaluation import has_collapsed
from savh_jax.storage.checksums import checksum
from savh_jax.storage.files import as_json
from savh_jax.studies.experiment import Benchmark, Experiment, Job, Rows
from savh_jax.sweeps.results import SweepResult
from savh_jax.sweeps.scoring import COLLAPSED
from savh_jax.sweeps.sweeping import cross_validate, sweep
from savh_jax.tracing.precision import FULL

__all__ = ["Runner", "arguments_of", "refusal", "shapes_of", "split_of"]


def split_of(job: Job) -> Split:
    """The job's split, or for a selection its first fold."""
    if "n_folds" not in job.scoring:
        return job.split
    return make_folds(job.split.train, job.scoring["n_folds"], job.params["seed"])[0]


def shapes_of(job: Job, point: dict[str, Any]) -> tuple[Any, ...]:
    """The values at a point that need a program of their own."""
    cls = job.variant.method.params
    return tuple(
        (n, v) for n, v in point.items() if v is None or is_static(cls, n) or n == "use_text"
    )


def refusal(data: Dataset, job: Job, point: dict[str, Any]) -> str | None:
    """Why the method's checks refuse a point. An error in its own work is never a refusal."""
    method = job.variant.method
    params, rows = make_params(method.params, job.params | point), split_of(job).train
    try:
        training_inputs(method, params, data, rows)
    except ValueError as error:
        return str(error)
    return None


def arguments_of(job: Job) -> dict[str, Any]:
    """The grid and the other arguments of `sweep` or `cross_validate`."""
    names = tuple(job.points[0])
    grid: dict[Any, Any] = {names: [tuple(point.values()) for point in job.points]} if names else {}
    fixed = {name: value for name, value in job.params.items() if name not in names}
    return {"grid": grid, "method": job.variant.method, **fixed, **job.scoring}


class Runner:
    """Runs the jobs of one data set, whose `key` starts the names of their files in `run`."""

    def __init__(self, experiment: Experiment, benchmark: Benchmark, key: str, run: Path) -> None:
        self._experiment, self._benchmark, self._key, self._run = experiment, benchmark, key, run
        self.checksum = data_checksum(benchmark.data)
        self.counts: Counter[str] = Counter()
        self.selected: dict[str, None] = {}
        self._choices: dict[Job, dict[str, Any] | None] = {}
        self._messages: dict[tuple[str, str], Counter[int]] = defaultdict(Counter)

    def rows(self, job: Job) -> Rows:
        """Select, fit and score, and give the rows of the tidy table."""
        chosen: dict[str, Any] = {}
        if job.selection is not None:
            if job.selection not in self._choices:
                yield from self._select(job.selection)
            if (choice := self._choices[job.selection]) is None:
                return
            job, chosen = dataclasses.replace(job, params=job.params | choice), choice
        job = self._allowed(job, "were refused")
        if not job.points:
            return
        result = self._sweep(job, sweep, job.split)
        self._note_doubts(job, result)
        for number, point in enumerate(job.points):
            for row in self._experiment.rows(self._benchmark, job, result, number):
                yield self._columns(job, chosen | point) | row

    def notes(self) -> list[str]:
        """A sentence for each method and each reason for a refusal, a failure or doubt."""
        return [
            f"{name}: {counts.total():,} of its fits at {', '.join(map(str, counts))} bits {text}."
            for (name, text), counts in self._messages.items()
        ]

    def _select(self, selection: Job) -> Rows:
        self._choices[selection] = None
        job = self._allowed(selection, "for selection were refused")
        if not job.points:
            return
        result = self._sweep(job, cross_validate, rows=job.split.train, metric="map")
        for message, flags in result.errors.items():
            self._note(job, f"for selection failed: {message}", flags.sum())
        if not result.failed.any(axis=0).all():
            self._choices[selection] = choice = result.best()
            self.selected |= dict.fromkeys(map(column_of, choice))
            value = np.nanmax(result.scores["validation"].mean(axis=0))
            row = {"task": job.scoring["task"], "metric": "validation", "k": result.record["k"]}
            yield self._columns(job, choice) | row | {"value": value}

    def _columns(self, job: Job, values: dict[str, Any]) -> dict[str, Any]:
        columns = {"method": job.variant.name, "bits": values.get("n_bits", job.params["n_bits"])}
        columns |= self._benchmark.columns(job.params["seed"]) | job.columns
        return columns | {column_of(n): "None" if v is None else v for n, v in values.items()}

    def _allowed(self, job: Job, verb: str) -> Job:
        """The job without its refused points: one method's limit must not cost the whole table."""
        examples = {shapes_of(job, point): point for point in job.points}
        reasons = {key: refusal(self._benchmark.data, job, p) for key, p in examples.items()}
        points = []
        for point in job.points:
            if reason := reasons[shapes_of(job, point)]:
                self._note(job, f"{verb}: {reason}", 1)
            else:
                points.append(point)
        return dataclasses.replace(job, points=points)

    def _sweep(self, job: Job, function: Any, *split: Split, **options: Any) -> SweepResult:
        """The folder is named by the data and parameters; the engine checks the traced program."""
        method, varied = job.variant.method, job.points[0]
        params = plain_values(make_params(method.params, job.params))
        fixed = {name: "varied" if name in varied else value for name, value in params.items()}
        if fixed["matmul_precision"] == FULL:  # as in folders from before there was a choice
            del fixed["matmul_precision"]
        scoring = {name: value for name, value in job.scoring.items() if name != "measures"}
        data = [self.checksum, checksum(vars(job.split)), float_dtype().name]
        identity = as_json([method.name, fixed, job.params["seed"], scoring, data])
        folder = f"sweep-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
        options["checkpoint_dir"] = self._run / "checkpoint" / folder
        result = function(self._benchmark.data, *split, **arguments_of(job), **options)

        self.counts["n_fits"] += result.failed.size
        self.counts["n_reused"] += result.failed.size - result.record["n_computed"]
        number = self._experiment.methods.index(job.variant) + 1
        words = [
            self._key,
            number,
            *re.findall(r"\w+", job.variant.name)[:6],
            *job.columns.values(),
        ]
        words += [f"{job.params['n_bits']}bits", f"seed{job.params['seed']}"]
        stem = self._run / "sweeps" / "-".join(map(str, words + ["selection"] * (not split)))
        on_first_host(result.to_json, f"{stem}.json")
        on_first_host(result.to_csv, f"{stem}.csv")
        return result

    def _note_doubts(self, job: Job, result: SweepResult) -> None:
        doubts = dict(result.warnings)
        for codes in _statistics_of(result):  # each task has its own database
            sizes = len(job.split.database), job.params["n_bits"]
            doubts[COLLAPSED] = doubts.get(COLLAPSED, False) | has_collapsed(*codes, *sizes)
        for verb, messages in (("failed", result.errors), ("are in doubt", doubts)):
            for message, flags in messages.items():
                self._note(job, f"{verb}: {message}", np.sum(flags))

    def _note(self, job: Job, text: str, count: Any) -> None:
        if count:
            self._messages[job.variant.name, text][job.params["n_bits"]] += int(count)


def _statistics_of(result: SweepResult) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for name, values in result.scores.items():
        if name.endswith(".distinct_codes"):
            yield values, result.scores[name.replace("distinct_codes", "bit_balance")]
