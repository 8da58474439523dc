"""Text on against text off, on the same splits and seeds (the SAVH paper's Fig. 9)."""

from collections.abc import Iterator

from savh_jax.studies.experiment import Bits, Experiment, NonEmpty, Source
from savh_jax.studies.findings import Figure, Table
from savh_jax.studies.plotting import mean_series, panel_over
from savh_jax.studies.summaries import format_interval, sweep_notes

__all__ = ["TextAblation"]


class TextAblation(Experiment):
    """The gain from text is a paired difference, so the variation between splits cancels."""

    bits: NonEmpty[Bits] = [16, 32, 64, 128]

    def run(self, source: Source) -> Iterator[Table | Figure]:
        rows, panels, notes = [], [], [source.note(), "The gain's interval is paired by split."]
        metric = f"mAP@{self.k}"
        for variant in self.methods:
            grid = {"n_bits": self.bits, "use_text": [True, False]}
            settings = self.settings(variant, source.config)
            result = source.sweep(variant.name, grid, k=self.k, seed=self.seed, **settings)
            on, off = result.scores["map"].transpose(2, 0, 1)
            rows += [
                {
                    "method": variant.name,
                    "bits": str(n_bits),
                    "text on": format_interval(on[:, column]),
                    "text off": format_interval(off[:, column]),
                    "gain": format_interval((on - off)[:, column], signed=True),
                }
                for column, n_bits in enumerate(self.bits)
            ]
            series = [
                mean_series("text on", self.bits, on),
                mean_series("text off", self.bits, off),
            ]
            panels.append(
                panel_over(
                    self.bits, title=variant.name, x_label="bits", y_label=metric, series=series
                )
            )
            notes += [f"{variant.name}: {note}" for note in sweep_notes(result)]
        title = f"{metric} with and without text"
        yield Table(name="text", title=title, rows=rows, notes=notes)
        yield Figure(name="text", title=title, panels=panels, same_scale=True, notes=notes)
