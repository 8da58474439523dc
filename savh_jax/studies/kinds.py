"""The kinds of experiment. Each says which sweeps to run, and which of their numbers to keep."""

import dataclasses
import itertools
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, field_serializer, model_validator

from savh_jax.checks import check_known
from savh_jax.data.dataset import Dataset
from savh_jax.data.labels import as_label_matrix
from savh_jax.encoders.bits import unpack_bits
from savh_jax.methods.params import check_value
from savh_jax.studies.comparison import Comparison
from savh_jax.studies.datasets import DatasetConfig
from savh_jax.studies.experiment import Benchmark, Bits, Experiment, Job, NonEmpty, Rows, Task
from savh_jax.studies.trials import describe_repeats, describe_split
from savh_jax.studies.variants import Variant
from savh_jax.sweeps.grid import check_grid
from savh_jax.sweeps.results import SweepResult

__all__ = ["KEYS", "KINDS"]

_PERPLEXITY = 30


class TextAblation(Experiment):
    """Text on against text off. The gain is paired, so the variation between splits cancels."""

    bits: NonEmpty[Bits] = [16, 32, 64, 128]

    def jobs(self, benchmark: Benchmark, variant: Variant) -> Iterator[Job]:
        if benchmark.data.text is None:
            raise ValueError(f"{benchmark.config.title} has no text to switch off")
        if variant.method.text != "optional":
            raise ValueError(f"text is {variant.method.text} in {variant.name}, not optional")
        points = [{"use_text": True}, {"use_text": False}]
        for n_bits in self.bits:
            yield from self.repeats(benchmark, variant, n_bits, points=points)


class TrainingSize(Experiment):
    """Each repeat keeps its queries, and a larger training set contains the smaller ones.

    Sizes that the database cannot supply are left out, and the report says so.
    """

    n_bits: Bits = 128
    sizes: NonEmpty[PositiveInt]
    baseline: str | None = None

    def jobs(self, benchmark: Benchmark, variant: Variant) -> Iterator[Job]:
        for size in self._sizes(benchmark):
            for job in self.repeats(benchmark, variant, self.n_bits, columns={"n_train": size}):
                # The protocol's own training rows come first, so its size gives its score.
                others = np.setdiff1d(job.split.database, job.split.train)
                others = np.random.default_rng(job.params["seed"]).permutation(others)
                train = np.concatenate([job.split.train, others])[:size]
                yield dataclasses.replace(job, split=dataclasses.replace(job.split, train=train))

    def _sizes(self, benchmark: Benchmark) -> list[int]:
        if self.protocol in ("unseen", "stored"):
            raise ValueError(
                f"training rows come from the database, which {self.protocol!r} forbids"
            )
        most = len(benchmark.splits[self.seed].database)
        if not (sizes := [size for size in self.sizes if size <= most]):
            raise ValueError(f"{benchmark.config.title} has too few rows for any of {self.sizes}")
        return sizes

    def notes(self, benchmark: Benchmark) -> list[str]:
        splits = list(benchmark.splits.values())
        sizes = describe_split(splits[0], train=False)
        notes = [f"Protocol {self.protocol}: {sizes}. {describe_repeats(splits)}"]
        if self._sizes(benchmark) != self.sizes:
            notes.append("Sizes above that of the database are left out.")
        return notes


class Sensitivity(Experiment):
    """Slices of a grid through one base point.

    Attributes:
        grid: the values of each parameter.
        base: where the other parameters are held in a slice; by default at their middle values.
        pairs: the pairs of parameters to show as heat maps. Each parameter also gets a curve.
        whole_grid: run every combination, and not only those that are shown.
    """

    n_bits: Bits = 128
    task: Task = "image-to-image"
    grid: Annotated[dict[str, NonEmpty[Any]], Field(min_length=1)]
    base: dict[str, Any] = {}
    pairs: list[Annotated[NonEmpty[str], Field(min_length=2, max_length=2)]] = []
    whole_grid: bool = False

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        check_known([*self.base, *itertools.chain(*self.pairs)], self.grid, "axis")
        for variant, names in itertools.product(self.methods, self._slices):
            check_grid({name: self.grid[name] for name in names}, variant.method.params)
        for name, value in self.base.items():
            if value not in self.grid[name]:
                raise ValueError(f"base.{name} is {value!r}, which is not in grid.{name}")
        return self

    @property
    def _slices(self) -> list[list[str]]:
        return [list(self.grid)] if self.whole_grid else [*([n] for n in self.grid), *self.pairs]

    @field_serializer("base")
    def _whole(self, base: dict[str, Any]) -> dict[str, Any]:
        return {name: base.get(name, v[len(v) // 2]) for name, v in self.grid.items()}

    def jobs(self, benchmark: Benchmark, variant: Variant) -> Iterator[Job]:
        check = partial(check_value, variant.method.params)
        points = [
            self._whole(self.base) | dict(zip(names, values, strict=True))
            for names in self._slices
            for values in itertools.product(*(self.grid[name] for name in names))
        ]
        distinct = {tuple(p.values()): {n: check(n, v) for n, v in p.items()} for p in points}
        fields: Any = {"points": list(distinct.values()), "scoring": {"task": self.task}}
        return self.repeats(benchmark, variant, self.n_bits, **fields)


class _FirstRepeat(Experiment):
    def prepare(self, config: DatasetConfig, data: Dataset) -> Benchmark:
        return Experiment.prepare(self.model_copy(update={"n_splits": 1}), config, data)


class Convergence(_FirstRepeat):
    """The ALM's course against the exact optimum. Every method must be one that has an ALM."""

    n_bits: Bits = 128

    def jobs(self, benchmark: Benchmark, variant: Variant) -> Iterator[Job]:
        if not hasattr(variant.method.params(), "certify"):
            raise ValueError(f"{variant.name} has no ALM whose convergence could be shown")
        params = {"history": True, "certify": True}
        return self.repeats(benchmark, variant, self.n_bits, params=params)

    def rows(self, benchmark: Benchmark, job: Job, result: SweepResult, point: int) -> Rows:
        yield from super().rows(benchmark, job, result, point)
        for metric in ("start_objective", "objective", "optimal_objective", "gap_closed"):
            yield {"metric": metric, "value": result.info[metric][()]}
        for key, values in result.curves.items():
            for step, value in enumerate(values, 1):
                yield {"metric": key.removeprefix("history."), "value": value, "step": step}


class Tsne(_FirstRepeat):
    """The codes of the same pictures under each method, laid out in a plane.

    Attributes:
        rows: where the pictures come from. Database rows may have been trained on; queries never.
        n_classes: only pictures of this many of the largest classes are drawn. One that is in
            several is marked with the smallest of them.
        n_points: the most pictures to draw.
    """

    n_splits: Literal[1] = 1
    n_bits: Bits = 32
    drawn_from: Literal["database", "query"] = Field("database", alias="rows")
    n_classes: Annotated[int, Field(ge=1, le=12)] = 10
    n_points: Annotated[int, Field(ge=4, le=20_000)] = 1000

    def jobs(self, benchmark: Benchmark, variant: Variant) -> Iterator[Job]:
        places = self._sample(benchmark)[0].tolist()
        measure = partial(_lay_out, part=self.drawn_from, places=places, seed=self.seed)
        return self.repeats(
            benchmark, variant, self.n_bits, scoring={"measures": {"tsne": measure}}
        )

    def rows(self, benchmark: Benchmark, job: Job, result: SweepResult, point: int) -> Rows:
        yield from super().rows(benchmark, job, result, point)
        _, rows, classes = self._sample(benchmark)
        for key in ("tsne.1", "tsne.2") if not result.failed.any() else ():
            for value, row, number in zip(result.curves[key], rows, classes + 1, strict=True):
                yield {"metric": key.replace(".", "_"), "value": value, "row": row, "class": number}

    def notes(self, benchmark: Benchmark) -> list[str]:
        rows = self._sample(benchmark)[1]
        n_seen = np.isin(rows, benchmark.splits[self.seed].train).sum()
        return [
            *super().notes(benchmark),
            f"{len(rows):,} {self.drawn_from} pictures, of which {n_seen:,} were training rows. "
            "Classes are numbered from 1 in the order of the labels.",
        ]

    def _sample(self, benchmark: Benchmark) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pictures to draw: their places in their part of the split, rows, and classes."""
        rows = getattr(benchmark.splits[self.seed], self.drawn_from)
        places = np.random.default_rng(self.seed).permutation(len(rows))
        labels = as_label_matrix(benchmark.data.labels)[rows[places]]
        shown = np.argsort(-labels.sum(axis=0), kind="stable")[: self.n_classes][::-1]
        kept = np.flatnonzero(labels[:, shown].any(axis=1))[: self.n_points]
        if len(kept) < 4:
            raise ValueError(f"t-SNE needs 4 labelled {self.drawn_from} rows, not {len(kept)}")
        return places[kept], rows[places[kept]], shown[labels[kept][:, shown].argmax(axis=1)]


def _lay_out(
    query: Any, database: Any, *labels: Any, n_bits: int, part: str, places: list[int], seed: int
) -> dict[str, np.ndarray]:
    from sklearn.manifold import TSNE  # slow to import, and only this kind needs it

    bits = unpack_bits(np.asarray(query if part == "query" else database)[places], n_bits)
    # Between bits the squared distance is the Hamming distance. A start from principal
    # components would fail on codes that have collapsed.
    perplexity = min(_PERPLEXITY, (len(places) - 1) / 3)
    layout = TSNE(perplexity=perplexity, init="random", random_state=seed)
    return dict(zip("12", layout.fit_transform(np.asarray(bits, np.float32)).T, strict=True))


KINDS: dict[str, type[Experiment]] = {
    "comparison": Comparison,
    "convergence": Convergence,
    "sensitivity": Sensitivity,
    "text-ablation": TextAblation,
    "training-size": TrainingSize,
    "tsne": Tsne,
}
KEYS = {field.alias or key for kind in KINDS.values() for key, field in kind.model_fields.items()}
"""The keys that some kind has."""
