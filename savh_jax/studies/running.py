"""`run_experiment`: from a config to a run's folder."""

import os
import pkgutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from savh_jax.checks import check_choice
from savh_jax.provenance import data_checksum, environment
from savh_jax.storage.journal import Journal, open_journal
from savh_jax.storage.outputs import Output, check_output
from savh_jax.studies.config import read_toml, validated
from savh_jax.studies.datasets import DatasetConfig, SplitConfig, find_dataset
from savh_jax.studies.experiment import Experiment, Source
from savh_jax.studies.findings import Figure, Findings, Table
from savh_jax.studies.trials import choose_split

__all__ = ["KINDS", "load_experiment", "run_experiment"]

KINDS = {
    "comparison": "comparison:Comparison",
    "convergence": "convergence:Convergence",
    "sensitivity": "sensitivity:Sensitivity",
    "text-ablation": "text_ablation:TextAblation",
    "training-size": "training_size:TrainingSize",
    "tsne": "tsne:Tsne",
}
"""Where each kind of experiment is defined, under `savh_jax.studies.kinds`."""

_IDENTITY = {"kind", "protocol", "seed", "k", "preprocess"}


def _is_run(folder: Path) -> bool:
    """A run has a `checkpoint` folder, and until it has findings nothing else but `sweeps`."""
    names = {entry.name for entry in folder.iterdir() if not entry.name.startswith(".")}
    return "checkpoint" in names and (
        names <= {"checkpoint", "sweeps"}
        or "findings.json" in names
        or any((folder / "checkpoint").glob("savh.*"))
    )


_RUN = Output("run's folder", recognises=_is_run, is_folder=True)


def load_experiment(
    config: str | os.PathLike[str], **changes: Any
) -> tuple[Experiment, dict[str, DatasetConfig]]:
    """Read and check a config, with `changes` in place of its keys, and its data sets' configs."""
    path = Path(config)
    values = read_toml(path) | changes
    if "kind" not in values:
        raise ValueError(f"{path}: the key kind is missing (choose from {', '.join(KINDS)})")
    kind = KINDS[check_choice(values["kind"], KINDS, "kind of experiment")]
    experiment = validated(pkgutil.resolve_name(f"savh_jax.studies.kinds.{kind}"), values, path)
    datasets = dict(find_dataset(name, path.parent) for name in experiment.datasets)
    if len(datasets) < len(experiment.datasets):
        raise ValueError(f"{path}: two of the data sets {experiment.datasets} have the same name")
    for dataset in datasets.values():
        for variant in experiment.methods:
            experiment.settings(variant, dataset)
    return experiment, datasets


def run_experiment(
    config: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    data_dir: str | os.PathLike[str] = "data",
    **changes: Any,
) -> Findings:
    """Run the experiment that a TOML file describes. The same call resumes it.

    Args:
        config: the file.
        out: the run's folder. It gets `findings.json`, which `write_report` draws, the result of
            each sweep, and checkpoints.
        data_dir: the folder that holds the data sets.
        **changes: values to use in place of the file's, as in `n_splits=3`.
    """
    experiment, datasets = load_experiment(config, **changes)
    folder, data_dir = check_output(out, _RUN, renew=True), Path(data_dir).expanduser()
    for dataset in datasets.values():
        dataset.locate(data_dir)

    found: list[Table | Figure] = []
    checksums = {}
    identity = experiment.model_dump(include=_IDENTITY) | {"config": Path(config).stem}
    with open_journal(folder / "checkpoint", identity) as journal:
        for key, dataset in datasets.items():
            source = _prepare(experiment, key, dataset, data_dir, folder, journal)
            checksums[key] = source.checksum
            found += _headed(experiment.run(source), source)
        findings = Findings(
            title=experiment.title,
            tables=[item for item in found if isinstance(item, Table)],
            figures=[item for item in found if isinstance(item, Figure)],
            record={
                "config": experiment.model_dump(),
                "datasets": {key: dataset.model_dump() for key, dataset in datasets.items()},
                "data": checksums,
                **environment(),
            },
        )
        findings.save(folder)
    return findings


def _prepare(
    experiment: Experiment,
    key: str,
    dataset: DatasetConfig,
    data_dir: Path,
    folder: Path,
    journal: Journal,
) -> Source:
    data, protocol = dataset.load(data_dir), experiment.protocol
    sizes = dataset.splits.get(protocol, SplitConfig())
    splits = [
        choose_split(data, sizes.protocol or protocol, sizes.n_queries, sizes.n_train, seed)
        for seed in range(experiment.seed, experiment.seed + experiment.n_splits)
    ]
    return Source(key, dataset, data, data_checksum(data), protocol, sizes, splits, folder, journal)


def _headed(items: Iterator[Table | Figure], source: Source) -> Iterator[Table | Figure]:
    for item in items:
        name, title = f"{source.key}-{item.name}", f"{source.config.heading}: {item.title}"
        yield item.model_copy(update={"name": name, "title": title})
