"""The ALM's course, against the exact optimum (the SAVH paper's Fig. 10)."""

import functools
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from savh_jax.methods.fitting import fit_split
from savh_jax.studies.experiment import Bits, Experiment, Source, Variant
from savh_jax.studies.findings import Figure, Panel, Series, Table
from savh_jax.studies.trials import describe_split

__all__ = ["Convergence"]


class Convergence(Experiment):
    """One run of each variant, on the first split. Every method must be one that has an ALM."""

    n_bits: Bits = 128

    def run(self, source: Source) -> Iterator[Table | Figure]:
        rows, panels = [], []
        for variant in self.methods:
            info = self._fit(source, variant)
            start, end, best = (info[f"{name}objective"] for name in ("start_", "", "optimal_"))
            closed = info["gap_closed"]
            rows.append(
                {
                    "method": variant.name,
                    "steps": str(len(info["history"]["objective"])),
                    "start": f"{start:,.8g}",
                    "end": f"{end:,.8g}",
                    "optimum": f"{best:,.8g}",
                    "gap closed": "ended worse" if closed < 0 else f"{closed:.1%}",
                }
            )
            panels += _panels(variant.name, info)
        notes = [
            f"Protocol {source.protocol}, first split: {describe_split(source.splits[0])}.",
            "Objectives leave out their constant terms.",
        ]
        title = f"convergence at {self.n_bits} bits"
        yield Table(name="convergence", title=title, rows=rows, notes=notes)
        yield Figure(name="convergence", title=title, panels=panels, notes=notes)

    def _fit(self, source: Source, variant: Variant) -> dict[str, Any]:
        settings = self.settings(variant, source.config)
        settings |= {"n_bits": self.n_bits, "seed": self.seed}
        train = source.splits[0]

        def compute() -> dict[str, Any]:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # it is plotted
                return fit_split(source.data, train, history=True, certify=True, **settings).info

        return source.remember([settings, source.sizes.model_dump()], compute)


def _panels(title: str, info: dict[str, Any]) -> list[Panel]:
    history = info["history"]

    def curve(label: str, values: Any) -> Series:
        return Series(label=label, x=[*range(1, len(values) + 1)], y=np.asarray(values).tolist())

    def level(label: str, name: str) -> Series:
        return Series(label=label, x=[], y=[float(info[name])], style="level")

    objectives = [
        curve("Eq. 10", history["objective"]),
        level("start", "start_objective"),
        level("exact optimum", "optimal_objective"),
    ]
    augmented = np.abs(history["augmented_objective"] - info["optimal_objective"])
    residuals = [
        curve("Z − YUᵀ − A", history["factor_residual"]),
        curve("Y − B", history["split_residual"]),
    ]
    panel = functools.partial(Panel, title=title, x_label="step")
    return [
        panel(y_label="Eq. 10", series=objectives),
        panel(y_label="|Eq. 12 − optimum|", y_scale="log", series=[curve("Eq. 12", augmented)]),
        panel(y_label="residual (RMS)", y_scale="log", series=residuals),
    ]
