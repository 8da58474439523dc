"""The pictures' codes laid out in a plane by t-SNE, and marked by class (SGEH's Fig. 2)."""

import functools
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from savh_jax.data.labels import as_label_matrix
from savh_jax.encoders.bits import unpack_bits
from savh_jax.methods.encoding import encode
from savh_jax.methods.fitting import fit_split
from savh_jax.storage.checksums import checksum
from savh_jax.studies.experiment import Bits, Experiment, Source
from savh_jax.studies.findings import Figure, Panel, Series

__all__ = ["Tsne"]

_PERPLEXITY = 30


class Tsne(Experiment):
    """One panel for each method, of the same pictures.

    Attributes:
        rows: where the pictures come from. Database rows may have been trained on; queries never.
        n_classes: only pictures of this many of the largest classes are drawn. One that is in
            several is marked with the smallest of them.
        n_points: the most pictures to draw.
    """

    n_splits: Literal[1] = 1
    n_bits: Bits = 32
    rows: Literal["database", "query"] = "database"
    n_classes: Annotated[int, Field(ge=1, le=12)] = 10
    n_points: Annotated[int, Field(ge=4, le=20_000)] = 1000

    def run(self, source: Source) -> Iterator[Figure]:
        rows, classes = self._sample(source)
        panels = []
        for variant in self.methods:
            settings = self.settings(variant, source.config)
            settings |= {"n_bits": self.n_bits, "seed": self.seed}
            points = source.remember(
                [settings, checksum(vars(source.splits[0]) | {"drawn": rows})],
                functools.partial(self._lay_out, source, rows, settings),
            )
            x, y = np.transpose(points)
            series = [
                Series(
                    label=f"class {number + 1}",
                    x=x[classes == number].tolist(),
                    y=y[classes == number].tolist(),
                    style="points",
                )
                for number in np.unique(classes)
            ]
            panels.append(
                Panel(title=variant.name, x_label="t-SNE 1", y_label="t-SNE 2", series=series)
            )
        n_seen = np.isin(rows, source.splits[0].train).sum()
        notes = [
            source.note(),
            f"{len(rows):,} {self.rows} pictures, of which {n_seen:,} were training rows. "
            "Classes are numbered from 1 in the order of the labels.",
        ]
        title = f"t-SNE of the pictures' {self.n_bits}-bit codes"
        yield Figure(name="tsne", title=title, panels=panels, notes=notes)

    def _sample(self, source: Source) -> tuple[np.ndarray, np.ndarray]:
        """The rows to draw, and the class of each."""
        rows = np.random.default_rng(self.seed).permutation(getattr(source.splits[0], self.rows))
        labels = as_label_matrix(source.data.labels)[rows]
        shown = np.argsort(-labels.sum(axis=0), kind="stable")[: self.n_classes][::-1]
        kept = np.flatnonzero(labels[:, shown].any(axis=1))[: self.n_points]
        if len(kept) < 4:
            raise ValueError(f"t-SNE needs at least 4 labelled {self.rows} rows, not {len(kept)}")
        return rows[kept], shown[labels[kept][:, shown].argmax(axis=1)]

    def _lay_out(self, source: Source, rows: np.ndarray, settings: dict[str, Any]) -> list:
        from sklearn.manifold import TSNE  # slow to import, and only this kind needs it

        model = fit_split(source.data, source.splits[0], **settings)
        bits = unpack_bits(encode(model, source.data.image[rows]), self.n_bits)
        # Between bits the squared distance is the Hamming distance. A start from principal
        # components would fail on codes that have collapsed.
        perplexity = min(_PERPLEXITY, (len(rows) - 1) / 3)
        layout = TSNE(perplexity=perplexity, init="random", random_state=self.seed)
        return layout.fit_transform(np.asarray(bits, np.float32)).tolist()
