"""Scores against the number of training rows (the SAVH paper's Table 6)."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from pydantic import PositiveInt

from savh_jax.studies.experiment import Bits, Experiment, NonEmpty, Source
from savh_jax.studies.findings import Figure, Table
from savh_jax.studies.plotting import mean_series, panel_over
from savh_jax.studies.summaries import format_interval, sweep_notes

__all__ = ["TrainingSize"]


class TrainingSize(Experiment):
    """Each split keeps its queries, and a larger training set contains the smaller ones.

    Sizes that the database cannot supply are left out, and the report says so.
    """

    n_bits: Bits = 128
    sizes: NonEmpty[PositiveInt]

    def run(self, source: Source) -> Iterator[Table | Figure]:
        if self.protocol in ("unseen", "stored"):
            raise ValueError(
                f"training rows come from the database, which {self.protocol!r} forbids"
            )
        first = source.splits[0]
        sizes = [size for size in self.sizes if size <= len(first.database)]
        if not sizes:
            raise ValueError(f"{source.config.title} has too few rows for any of {self.sizes}")
        orders = [
            np.random.default_rng(self.seed + repeat).permutation(split.database)
            for repeat, split in enumerate(source.splits)
        ]
        splits = [
            dataclasses.replace(split, train=order[:size])
            for split, order in zip(source.splits, orders, strict=True)
            for size in sizes
        ]
        notes = [source.note(train=False)]
        if len(sizes) < len(self.sizes):
            notes.append("Sizes above that of the database are left out.")

        rows, series = [], []
        for variant in self.methods:
            settings = self.settings(variant, source.config)
            result = source.sweep(
                variant.name, {}, splits, n_bits=self.n_bits, k=self.k, seed=self.seed, **settings
            )
            scores = result.scores["map"].reshape(-1, len(sizes))
            cells = {f"{size:,}": format_interval(scores[:, i]) for i, size in enumerate(sizes)}
            rows.append({"method": variant.name} | cells)
            series.append(mean_series(variant.name, sizes, scores))
            notes += [f"{variant.name}: {note}" for note in sweep_notes(result)]

        title = f"mAP@{self.k} by training rows, {self.n_bits} bits"
        panel = panel_over(sizes, x_label="training rows", y_label=f"mAP@{self.k}", series=series)
        yield Table(name="training-size", title=title, rows=rows, notes=notes)
        yield Figure(name="training-size", title=title, panels=[panel], notes=notes)
