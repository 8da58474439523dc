"""`run_experiment`: from a config to a run's folder."""

import contextlib
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from savh_jax.checks import check_choice
from savh_jax.hosts import in_step, on_first_host
from savh_jax.progress import track
from savh_jax.provenance import environment
from savh_jax.report.findings import Findings, read_findings
from savh_jax.storage.outputs import Output, StrPath, check_output, local_path
from savh_jax.studies.config import read_toml, validated
from savh_jax.studies.datasets import DatasetConfig, find_dataset
from savh_jax.studies.earlier_runs import check_same_experiment, forget_fits, forget_other_revisions
from savh_jax.studies.estimate import estimate
from savh_jax.studies.experiment import Benchmark, Experiment
from savh_jax.studies.kinds import KINDS
from savh_jax.studies.runner import Runner

__all__ = ["estimate_experiment", "load_experiment", "run_experiment"]


def _is_run(folder: Path) -> bool:
    """A run has findings, or until then a `checkpoint` folder and nothing else but `sweeps`."""
    with contextlib.suppress(OSError, ValueError):
        return bool(read_findings(folder))
    names = {entry.name for entry in folder.iterdir() if not entry.name.startswith(".")}
    return "checkpoint" in names and names <= {"checkpoint", "sweeps", "scores.csv"}


_RUN = Output("run's folder", recognises=_is_run, is_folder=True)


def load_experiment(
    config: StrPath, data_dir: StrPath = "data", **changes: Any
) -> tuple[Experiment, dict[str, DatasetConfig]]:
    """Read and check a config, with `changes` in place of its keys, and its data sets' configs."""
    path, data_dir = Path(config).expanduser(), Path(data_dir).expanduser()
    values = read_toml(path) | changes
    if "kind" not in values:
        raise ValueError(f"{path}: the key kind is missing (choose from {', '.join(KINDS)})")
    kind = KINDS[check_choice(values["kind"], KINDS, "kind of experiment")]
    experiment = validated(kind, values, path)
    datasets = dict(find_dataset(name, path.parent, data_dir) for name in experiment.datasets)
    if len(datasets) < len(experiment.datasets):
        raise ValueError(f"{path}: two of the data sets {experiment.datasets} have the same name")
    for dataset in datasets.values():
        for variant in experiment.methods:
            experiment.settings(variant, dataset)
    return experiment, datasets


def _benchmarks(
    experiment: Experiment, datasets: dict[str, DatasetConfig], data_dir: StrPath
) -> Iterator[tuple[str, Benchmark]]:
    """Each data set in turn, once all are known to be there."""
    folder = Path(data_dir).expanduser()
    with in_step():  # a file may be missing on one host alone
        for dataset in datasets.values():
            dataset.locate(folder)
    for key, dataset in datasets.items():
        with in_step():
            benchmark = experiment.prepare(dataset, dataset.load(folder))
        yield key, benchmark


def estimate_experiment(
    config: StrPath, *, data_dir: StrPath = "data", **changes: Any
) -> list[dict[str, Any]]:
    """The `fits` and the rough `seconds` of each `dataset` and `method`. It writes nothing."""
    experiment, datasets = load_experiment(config, data_dir, **changes)
    return [
        {"dataset": key, "method": variant.name}
        | estimate(benchmark.data, list(experiment.jobs(benchmark, variant)))
        for key, benchmark in _benchmarks(experiment, datasets, data_dir)
        for variant in experiment.methods
    ]


def run_experiment(
    config: StrPath,
    out: StrPath,
    *,
    data_dir: StrPath = "data",
    fresh: bool = False,
    overwrite: bool = False,
    **changes: Any,
) -> Findings:
    """Run the experiment that a TOML file describes. The same call resumes it.

    A fit is reused only for the same data, parameters, revision and traced program. Under
    `jax.distributed`, every process makes the same call, and the first one writes.

    Args:
        config: the file.
        out: the run's folder. It gets `scores.csv` and `findings.json`, which `write_report`
            draws, the result of each sweep, and checkpoints.
        data_dir: the folder that holds the data sets.
        fresh: reuse no fit.
        overwrite: replace the findings of another experiment, or of another revision of a method.
        **changes: values to use in place of the file's, as in `methods=[MINE, "itq"]`.
    """
    started = time.monotonic()
    with in_step():
        experiment, datasets = load_experiment(config, data_dir, **changes)
    settings = {"name": Path(config).stem} | experiment.model_dump(by_alias=True)
    on_first_host(check_output, out, _RUN, renew=True)
    folder = local_path(out)
    methods = {variant.method.name: variant.method for variant in experiment.methods}
    if not overwrite:
        on_first_host(check_same_experiment, folder, settings, methods)

    rows: list[dict[str, Any]] = []
    about: dict[str, dict[str, Any]] = {}
    checksums: dict[str, str] = {}
    counts, selected = Counter(n_fits=0, n_reused=0), []
    for key, benchmark in _benchmarks(experiment, datasets, data_dir):
        jobs = [job for v in experiment.methods for job in experiment.jobs(benchmark, v)]
        if fresh and not about:
            on_first_host(forget_fits, folder)
        if overwrite and not about:
            on_first_host(forget_other_revisions, folder, methods)
        runner = Runner(experiment, benchmark, key, folder)
        found: list[dict[str, Any]] = []
        with track(benchmark.config.title, len(jobs)) as advance:
            for job in jobs:
                found += runner.rows(job)
                advance(1)
        notes = _notes(experiment, benchmark) + runner.notes()
        if not found:
            raise ValueError(f"no method could run on {benchmark.config.title}. {notes[-1]}")
        for note in runner.notes():
            warnings.warn(f"{benchmark.config.title}: {note}", RuntimeWarning, stacklevel=2)
        rows += [_plain(row, key) for row in (*found, *experiment.references(benchmark))]
        about[key] = {"title": benchmark.config.heading, "notes": notes}
        about[key]["published"] = experiment.published(benchmark.config)
        checksums[key] = runner.checksum
        counts.update(runner.counts)
        selected += list(runner.selected)

    record = {
        "config": settings,
        "methods": [variant.name for variant in experiment.methods],
        "revisions": {name: method.revision for name, method in methods.items()},
        "selected": list(dict.fromkeys(selected)),
        **counts,
        "seconds": round(time.monotonic() - started, 1),
        "datasets": {key: dataset.model_dump() for key, dataset in datasets.items()},
        "data": checksums,
        **environment(),
    }
    fields = {"title": experiment.title, "datasets": about, "record": record}
    return on_first_host(Findings.write, folder, rows, **fields) or Findings.load(folder)


def _plain(row: dict[str, Any], key: str) -> dict[str, Any]:
    return (
        {"dataset": key} | row | {"value": np.nan if row["value"] is None else float(row["value"])}
    )


def _notes(experiment: Experiment, benchmark: Benchmark) -> list[str]:
    notes = [*experiment.notes(benchmark), *filter(None, [benchmark.config.note])]
    if rebuilt := [variant.name for variant in experiment.methods if variant.method.reconstructed]:
        notes.append(f"Reconstructed, without a paper to check against: {', '.join(rebuilt)}.")
    return notes
