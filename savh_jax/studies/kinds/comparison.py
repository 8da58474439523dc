"""Methods side by side, on the same splits, scaling and budget (Tables 4, 5, 7; Figs. 6 to 8)."""

import functools
import time
import warnings
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from pydantic import PositiveInt

from savh_jax.data.dataset import Split
from savh_jax.methods.encoding import encode
from savh_jax.methods.fitting import fit_split
from savh_jax.methods.model import Model
from savh_jax.methods.scoring import encode_split
from savh_jax.methods.table import get_method
from savh_jax.progress import track
from savh_jax.retrieval.curves import precision_at_scopes, precision_recall_by_radius
from savh_jax.retrieval.evaluation import evaluate
from savh_jax.retrieval.metrics import average_precision
from savh_jax.storage.checksums import checksum
from savh_jax.studies.experiment import Bits, Experiment, NonEmpty, Source, Task, Variant
from savh_jax.studies.findings import Figure, Table
from savh_jax.studies.kinds.comparison_views import EXACT, RANDOM, Trials, Views
from savh_jax.studies.references import exact_search_hits, random_codes
from savh_jax.sweeps.sweeping import cross_validate

__all__ = ["Comparison"]

_TIMED_CALLS = 5


class Comparison(Experiment):
    """Fit each method at each length on each split, with the split's number added to the seed.

    Attributes:
        show: `map` at `k`; `map-all` over the whole ranking; `scopes`, precision against the
            number retrieved; `radius`, precision against recall; `time`, to encode the queries.
        select: choose each method's `search_space` on each split by cross-validated mAP on the
            training rows. A parameter that the variant sets stays as set.
        reported: the key of the published scores, in a data set's config, to print beside ours.
    """

    bits: NonEmpty[Bits] = [16, 32, 64, 128]
    tasks: NonEmpty[Task] = ["image-to-image"]
    show: NonEmpty[Literal["map", "map-all", "scopes", "radius", "time"]] = ["map"]
    select: bool = False
    n_folds: PositiveInt = 5
    reported: str | None = None

    def run(self, source: Source) -> Iterator[Table | Figure]:
        trials: Trials = {}
        with track(source.config.title, len(self.methods) * len(self.bits)) as advance:
            for variant in self.methods:
                for n_bits in self.bits:
                    trials[variant.name, n_bits] = self._repeat(source, variant, n_bits)
                    advance(1)
        for n_bits in self.bits:
            trials[RANDOM, n_bits] = self._repeat(source, None, n_bits)
        if "image-to-image" in self.tasks:
            exact = [self._exact(source, split) for split in source.splits]
            trials |= {(EXACT, n_bits): exact for n_bits in self.bits}

        notes = [
            source.note(),
            f"Feature scaling: {self.preprocess}, unless a method's settings differ.",
        ]
        if self.select:
            notes.append(f"Parameters chosen by {self.n_folds}-fold validation on training rows.")
        reported = source.config.reported.get(self.reported or "", {})
        by_row = {v.name: reported[v.method] for v in self.methods if v.method in reported}
        views = Views(trials, self.bits, self.k, _scopes(source), notes, by_row)
        yield from views.draw(self.show, self.tasks)

    def _repeat(self, source: Source, variant: Variant | None, n_bits: int) -> list[dict[str, Any]]:
        """A trial on each split, of a variant or else of random codes."""
        settings = variant and self.settings(variant, source.config)
        shared = [
            n_bits,
            _scopes(source),
            self.model_dump(include={"tasks", "show", "select", "n_folds"}),
        ]
        return [
            source.remember(
                [settings, seed, checksum(vars(split)), shared],
                functools.partial(self._trial, source, split, settings, n_bits, seed),
            )
            for seed, split in enumerate(source.splits, self.seed)
        ]

    def _trial(
        self, source: Source, split: Split, settings: Any, n_bits: int, seed: int
    ) -> dict[str, Any]:
        data = source.data
        if settings is None:
            codes = random_codes(len(data), n_bits, seed)
            query, database = split.query, split.database
            parts = codes[query], codes[database], data.labels[query], data.labels[database]
            return {task: self._score(source, parts, n_bits) for task in self.tasks}

        settings = settings | {"n_bits": n_bits, "seed": seed}
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                chosen = self._choose(source, split, settings) if self.select else {}
                model = fit_split(data, split, **settings | chosen)
            except ValueError as refusal:  # one method's limit must not cost the whole table
                return {"messages": [f"refused: {refusal}"]}
            trial: dict[str, Any] = {
                task: self._score(source, encode_split(model, data, split, task), n_bits)
                for task in self.tasks
                if "text" not in task or "text" in model.encoders
            }
        if "time" in self.show:
            trial["seconds"] = _encoding_seconds(model, data.image[split.query])
        ours = [w for w in caught if w.category in (RuntimeWarning, UserWarning)]
        return trial | {
            "chosen": chosen,
            "messages": sorted({f"warned: {w.message}" for w in ours}),
        }

    def _choose(self, source: Source, split: Split, settings: dict[str, Any]) -> dict[str, Any]:
        space = get_method(settings["method"]).search_space
        if not (grid := {name: values for name, values in space if name not in settings}):
            return {}
        options = settings | self.model_dump(include={"n_folds", "k"})
        return cross_validate(
            source.data, grid, rows=split.train, metric="map", task=self.tasks[0], **options
        ).best()

    def _score(
        self, source: Source, parts: tuple[Any, Any, Any, Any], n_bits: int
    ) -> dict[str, Any]:
        scores = {}
        if "map" in self.show:
            scores["map"] = evaluate(*parts, k=self.k, n_bits=n_bits)["map"]
        if "map-all" in self.show:
            scores["map-all"] = evaluate(*parts, k=None, n_bits=n_bits)["map"]
        if "scopes" in self.show:
            scores["scopes"] = np.asarray(precision_at_scopes(*parts, _scopes(source))).tolist()
        if "radius" in self.show:
            curve = precision_recall_by_radius(*parts, n_bits=n_bits)
            scores["radius"] = [
                np.asarray(curve[name]).tolist() for name in ("recall", "precision")
            ]
        return scores

    def _exact(self, source: Source, split: Split) -> dict[str, Any]:
        scopes = _scopes(source) if "scopes" in self.show else []
        hits = exact_search_hits(source.data, split, max([self.k, *scopes]), self.preprocess)
        scores: dict[str, Any] = {"map": float(average_precision(hits[:, : self.k]).mean())}
        scores["scopes"] = [np.asarray(hits)[:, :n].mean() for n in scopes]
        return {"image-to-image": scores}


def _scopes(source: Source) -> list[int]:
    n_database = len(source.splits[0].database)
    return sorted({min(scope, n_database) for scope in source.sizes.scopes})


def _encoding_seconds(model: Model, features: Any) -> float:
    """The fastest of a few calls, so that compilation and a busy machine count for nothing."""
    times = []
    for _ in range(_TIMED_CALLS):
        start = time.perf_counter()
        encode(model, features)
        times.append(time.perf_counter() - start)
    return min(times)
