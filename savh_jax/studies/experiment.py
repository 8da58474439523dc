"""What every kind of experiment shares: its common keys, and a data set that is ready to run on."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, model_validator

from savh_jax.checks import check_choice
from savh_jax.data.dataset import Dataset, Split
from savh_jax.data.splits import PROTOCOLS
from savh_jax.encoders.bits import MAX_BITS
from savh_jax.methods.params import make_params
from savh_jax.methods.scoring import TASKS
from savh_jax.methods.table import get_method
from savh_jax.storage.journal import Journal
from savh_jax.studies.config import Section
from savh_jax.studies.datasets import DatasetConfig, SplitConfig
from savh_jax.studies.findings import Figure, Table
from savh_jax.studies.trials import describe_split
from savh_jax.sweeps.results import SweepResult
from savh_jax.sweeps.sweeping import sweep

__all__ = ["Bits", "Experiment", "NonEmpty", "Source", "Task", "Variant"]

T = TypeVar("T")

NonEmpty = Annotated[list[T], Field(min_length=1)]
Bits = Annotated[int, Field(ge=1, le=MAX_BITS)]
Task = Annotated[str, AfterValidator(lambda task: check_choice(task, TASKS, "task"))]


class Variant(Section):
    """A method with some settings. A bare name stands for the method with its defaults.

    Attributes:
        label: its name in reports; by default the method's.
        published: start from the settings that the data set's config gives for the method.
        params: further settings.
    """

    method: str
    label: str | None = None
    published: bool = False
    params: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"method": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        make_params(get_method(self.method).params, self.params)
        if shared := {"n_bits", "seed"} & set(self.params):
            raise ValueError(f"the experiment sets {min(shared)}, so params must not")
        return self

    @property
    def name(self) -> str:
        marks = ["published settings"] * (self.published and self.label is None)
        marks += ["reconstructed"] * get_method(self.method).reconstructed
        return (self.label or self.method) + (f" ({', '.join(marks)})" if marks else "")


class Experiment(Section):
    """The keys of every config. A kind adds its own, and `run`.

    Attributes:
        datasets: names in the `datasets` folder beside the config, or paths.
        n_splits: how many times to repeat, with the seeds `seed`, `seed + 1` and so on.
        preprocess: the feature scaling of every method, except where its settings name another.
    """

    kind: str
    title: str
    datasets: NonEmpty[str]
    methods: NonEmpty[Variant]
    protocol: Annotated[str, AfterValidator(lambda p: check_choice(p, PROTOCOLS, "protocol"))] = (
        "paper"
    )
    n_splits: Annotated[int, Field(ge=1, le=1000)] = 10
    seed: NonNegativeInt = 0
    k: PositiveInt = 100
    preprocess: Annotated[
        str, AfterValidator(lambda p: check_choice(p, ("auto", "none"), "scaling"))
    ] = "auto"

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        names = [variant.name for variant in self.methods]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two methods are called {repeated[0]!r}; give one a label")
        return self

    def settings(self, variant: Variant, config: DatasetConfig) -> dict[str, Any]:
        """The keyword arguments of `fit` or `sweep` for a variant on one data set."""
        if variant.published and variant.method not in config.published:
            raise ValueError(
                f"{config.title} has no published settings for {variant.method!r}; add a table "
                f"[published.{variant.method}] to its config, or drop published = true"
            )
        published = config.published[variant.method] if variant.published else {}
        return {
            "method": variant.method,
            "preprocess": self.preprocess,
            **published,
            **variant.params,
        }

    def run(self, source: "Source") -> Iterator[Table | Figure]:
        """Run on one data set. The set's name is put before each name and title."""
        raise NotImplementedError


@dataclass(frozen=True)
class Source:
    """A loaded data set, its splits, and the run's folder and checkpoint."""

    key: str
    config: DatasetConfig
    data: Dataset
    checksum: str
    protocol: str
    sizes: SplitConfig
    splits: list[Split]
    folder: Path
    journal: Journal

    def note(self, *, train: bool = True) -> str:
        """The protocol, in a sentence."""
        n = len(self.splits)
        repeats = "One split." if n == 1 else f"Mean of {n} splits, with 95% intervals."
        return f"Protocol {self.protocol}: {describe_split(self.splits[0], train=train)}. {repeats}"

    def remember(self, key: Any, compute: Callable[[], T]) -> T:
        """Compute a tree of plain values once, however often the run is stopped and resumed.

        `key` is JSON that holds all that the result depends on, apart from the data.
        """
        entry = json.dumps([self.checksum, key], sort_keys=True)
        if self.journal.get(entry) is None:
            self.journal.put(entry, compute())
        return self.journal.get(entry)

    def sweep(
        self, name: str, grid: Mapping[Any, Any], splits: list[Split] | None = None, **options: Any
    ) -> SweepResult:
        """Run a checkpointed sweep over the splits, and keep its result as JSON and CSV."""
        stem = "-".join([self.key, *"".join(c if c.isalnum() else " " for c in name).split()])
        folder = self.folder / "sweeps"
        result = sweep(
            self.data, splits or self.splits, grid, checkpoint_dir=folder / stem, **options
        )
        result.to_json(folder / f"{stem}.json")
        result.to_csv(folder / f"{stem}.csv")
        return result
