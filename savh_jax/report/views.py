"""The tables and figures of each kind of experiment, as views of its tidy table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from savh_jax.report.findings import EXACT, RANDOM, Findings, column_of
from savh_jax.report.markup import spell, symbol
from savh_jax.report.plots import Plot, curves, heat_map, label, line, style_of
from savh_jax.report.tables import Table, highest, means, paired, summarise

__all__ = ["views_of"]

Views = Iterator[Table | Plot]

_LEAST_ANSWERED = 0.5
_CONVERGENCE = ("objective", "start", "optimum", "Z − YU′ − A", "Y − B")
_PAIRED = "Differences are paired by repeat; p is a paired t-test's, with Holm's correction."


@dataclass(frozen=True)
class _Part:
    """One data set's share of a run. `methods` are the config's, in its order."""

    scores: pd.DataFrame
    published: pd.DataFrame
    methods: list[str]
    selected: list[str]
    config: dict[str, Any]
    notes: list[str]

    def rows(self, metric: str, **where: Any) -> pd.DataFrame:
        return _where(self.scores, metric=metric, **where)

    @property
    def map_at_k(self) -> str:
        return f"mAP@{self.config['k'] or 'all'}"


def _where(frame: pd.DataFrame, **where: Any) -> pd.DataFrame:
    for name, value in where.items():
        frame = frame[frame[name].isna() if value is None else frame[name].isin([value])]
    return frame


def views_of(findings: Findings, digits: int | None = None) -> list[Table | Plot]:
    """Every table and figure of a run, named and titled after its data set."""
    config = findings.record["config"] | ({"digits": digits} if digits else {})
    methods, selected = findings.record["methods"], findings.record["selected"]
    views = []
    for key, about in findings.datasets.items():
        published = pd.DataFrame(
            about["published"], columns=["method", "bits", "task", "metric", "published"]
        )
        scores = _where(findings.scores, dataset=key)
        part = _Part(scores, published, methods, selected, config, about["notes"])
        views += [
            view._replace(name=f"{key}-{view.name}", title=f"{about['title']}: {view.title}")
            for view in _KINDS[config["kind"]](part)
        ]
    return views


def _side_by_side(
    part: _Part,
    name: str,
    title: str,
    scores: pd.DataFrame,
    heading: Callable[[pd.Series], str],
    published: pd.DataFrame | None = None,
) -> Views:
    """A row a method and a column a `heading`; then the same less the baseline, if there is one."""
    if scores.empty:
        return
    digits, baseline, notes = part.config["digits"], part.config["baseline"], part.notes
    scores = scores.assign(column=scores.apply(heading, axis=1))
    methods = list(dict.fromkeys([*part.methods, *scores["method"]]))
    summary = summarise(scores, ["method", "column", "bits"], digits)
    if published is not None and len(published):
        summary = summary.merge(published[["method", "bits", "published"]], how="left")
        summary["text"] += [
            "" if np.isnan(value) else f" [{value:.{digits}f}]" for value in summary["published"]
        ]
        notes = [*notes, "The published figure is in brackets."]
    bold = highest(summary, "column", methods, digits)
    yield Table(name, title, means(summary, "column", methods), notes, bold, summary)

    rivals = [method for method in part.methods if method != baseline]
    base, others = _where(scores, method=baseline), scores[scores["method"].isin(rivals)]
    if len(gains := paired(others, base, ["column"], ["method", "column"], digits)):
        cells, notes = means(gains, "column", rivals), [*part.notes, _PAIRED]
        yield Table(f"{name}-paired", f"{title}, less {baseline}", cells, notes, numbers=gains)


def _bits(row: pd.Series) -> str:
    return f"{row['bits']} bits"


def _comparison(part: _Part) -> Views:
    show, k = part.config["show"], part.config["k"]
    tables = {
        "map": (part.map_at_k, "map", k),
        "map-all": ("mAP@all", "map", None),
        "map-tie-aware": (f"tie-aware {part.map_at_k}", "map_tie_aware", k),
    }
    for task in part.config["tasks"]:
        for what in show:
            name = f"{what}-{task}"
            if what in tables:
                title, metric, cut_off = tables[what]
                scores = part.rows(metric, task=task, k=cut_off)
                published = _where(part.published, task=task, metric=what)
                yield from _side_by_side(part, name, f"{title}, {task}", scores, _bits, published)
            elif what == "scopes":
                yield from _by_length(part, name, "precision against scope", task, _scope_panel)
            elif what == "radius":
                note = (
                    "Precision is that of the queries that find anything within a radius. A radius "
                    "at which fewer than half do is left out."
                )
                title = "precision and recall by radius"
                yield from _by_length(part, name, title, task, _radius_panel, note)
    if "time" in show:
        yield _times(part, "time", "encode_ms", "milliseconds to encode the queries")
    if "fit-time" in show:
        yield _times(part, "fit-time", "fit_ms", "milliseconds to fit, without compilation")
    if len(selected := _selected(part)):
        yield Table("selected", "the parameters that were selected", selected, part.notes)


def _by_length(
    part: _Part, name: str, title: str, task: str, panel: Callable[..., None], *notes: str
) -> Views:
    order = [*part.methods, RANDOM, EXACT]
    panels = [
        partial(panel, scores=scores, order=order, title=f"{bits} bits")
        for bits, scores in _where(part.scores, task=task).groupby("bits")
    ]
    yield Plot(name, f"{title}, {task}", panels, [*part.notes, *notes], share_y=True)


def _scope_panel(axes: Axes, scores: pd.DataFrame, order: Sequence[str], title: str) -> None:
    labels = "results retrieved", "precision", title
    curves(axes, _where(scores, metric="precision"), "k", "method", order, labels)


def _radius_panel(axes: Axes, scores: pd.DataFrame, order: Sequence[str], title: str) -> None:
    for number, method in enumerate(order):
        if len(rows := _where(scores, method=method).dropna(subset="radius")):
            curve = rows.pivot_table("value", index="radius", columns="metric")
            curve = curve[curve["answered"] >= _LEAST_ANSWERED]
            line(axes, number, method, curve["radius_recall"], curve["radius_precision"])
    label(axes, "recall", "precision", title)


def _times(part: _Part, name: str, metric: str, title: str) -> Table:
    times = part.rows(metric).merge(
        _where(part.published, metric=name)[["method", "bits", "published"]], how="left"
    )
    times["column"] = [f"{bits} bits" for bits in times["bits"]]
    times["text"] = [
        f"{ours:.2f}" + ("" if pd.isna(theirs) else f" [{theirs:.1f}]")
        for ours, theirs in zip(times["value"], times["published"], strict=True)
    ]
    notes = [*part.notes, "Each time is the best of five calls, on the first split."]
    notes += ["The published time is in brackets."] * bool(times["published"].notna().any())
    cells = means(times, "column", part.methods)
    return Table(name, title, cells, notes)


def _selected(part: _Part) -> pd.DataFrame:
    def values(row: pd.Series) -> str:
        chosen = row[[name for name in part.selected if name in row]].dropna()
        return ", ".join(f"{symbol(name)} = {spell(v, 4)}" for name, v in chosen.items())

    rows = part.rows("validation")
    cells = rows[["method", "bits", "seed"]].astype(str)
    return cells.assign(
        validation=[f"{value:.{part.config['digits']}f}" for value in rows["value"]],
        parameters=[values(row) for _, row in rows.iterrows()],
    )


def _text_ablation(part: _Part) -> Views:
    scores, by, digits = part.rows("map"), ["method", "bits"], part.config["digits"]
    scores = scores.assign(text=scores["use_text"].map({True: "text on", False: "text off"}))
    on, off = (_where(scores, text=name) for name in ("text on", "text off"))
    gains = paired(on, off, by, by, digits)
    cells = gains[by].astype(str)
    for name, rows in (("text on", on), ("text off", off)):
        cells[name] = gains[by].merge(summarise(rows, by, digits))["text"]
    cells["gain"] = gains["text"]
    title, notes = f"{part.map_at_k} with and without text", [*part.notes, _PAIRED]
    yield Table("text", title, cells, notes, numbers=gains)
    draw = partial(curves, x="bits", series="text", order=["text on", "text off"])
    panels = [
        partial(draw, scores=rows, labels=("bits", part.map_at_k, method))
        for method, rows in scores.groupby("method", sort=False)
    ]
    yield Plot("text", title, panels, part.notes, share_y=True)


def _training_size(part: _Part) -> Views:
    scores, name = part.rows("map"), "training-size"
    title = f"{part.map_at_k} by training rows, {part.config['n_bits']} bits"
    yield from _side_by_side(part, name, title, scores, lambda row: f"{row['n_train']:,}")
    draw = partial(curves, scores=scores, x="n_train", series="method", order=part.methods)
    yield Plot(name, title, [partial(draw, labels=("training rows", part.map_at_k))], part.notes)


def _sensitivity(part: _Part) -> Views:
    for number, method in enumerate(part.methods, 1):
        if len(scores := part.rows("map", method=method)):
            name = "sensitivity" + (f"-{number}" if len(part.methods) > 1 else "")
            yield from _slices(part, name, method, scores)


def _slices(part: _Part, name: str, method: str, scores: pd.DataFrame) -> Views:
    """One method's curves and heat maps through the base point."""
    config, metric, base = part.config, part.map_at_k, part.config["base"]
    spelled = pd.DataFrame({key: scores[column_of(key)].map(spell) for key in base})

    def along(*keys: str) -> pd.DataFrame:
        held = [key for key in base if key not in keys]
        return scores[(spelled[held] == [spell(base[key]) for key in held]).all(axis=1)]

    def table_of(x: str, y: str) -> pd.DataFrame:
        rows = along(x, y)
        cells = rows["value"].groupby([spelled[y], spelled[x]]).agg(lambda v: v.mean(skipna=False))
        ticks = [pd.Index(map(spell, config["grid"][key]), name=key).unique() for key in (y, x)]
        return cells.unstack().reindex(index=ticks[0], columns=ticks[1])

    rows = []
    for key in base:
        summary = summarise(along(key).assign(at=spelled[key]), ["at"], config["digits"])
        texts = summary.set_index("at")["text"]
        values = map(spell, config["grid"][key])
        rows += [{"parameter": symbol(key), "value": v, metric: texts.get(v, "-")} for v in values]
    by_point = summarise(scores.assign(at=spelled.agg(" ".join, axis=1)), ["at"])["mean"]
    notes = [
        *part.notes,
        "Held at " + ", ".join(f"{symbol(key)} = {spell(v)}" for key, v in base.items()) + ".",
        f"{len(by_point):,} points, {by_point.isna().sum():,} without a score. The scores run "
        f"from {by_point.min():.3f} to {by_point.max():.3f}; the highest is an oracle, chosen by "
        "the queries.",
    ]
    title = f"sensitivity of {method}, {config['task']}, {config['n_bits']} bits"
    yield Table(name, title, pd.DataFrame(rows), notes)
    draw = partial(curves, series="method", order=[method])
    panels = [partial(draw, scores=along(x), x=column_of(x), labels=(x, metric)) for x in base]
    yield Plot(name, title, panels, notes, share_y=True)
    if maps := [table_of(x, y) for x, y in config["pairs"]]:
        limits = pd.concat([values.stack() for values in maps]).agg(["min", "max"])
        panels = [partial(heat_map, values=v, limits=limits, title=metric) for v in maps]
        yield Plot(f"{name}-pairs", title, panels, notes)


def _convergence(part: _Part) -> Views:
    def panel(axes: Axes, y: str, series: dict[str, Any], title: str, scale: str) -> None:
        for name, values in series.items():
            steps = values.index if np.ndim(values) else None
            line(axes, _CONVERGENCE.index(name), name, steps, values)
        axes.set_yscale(scale)
        axes.locator_params("x", nbins=4, integer=True)
        label(axes, "step", y, title)

    rows, panels = [], []
    for method, scores in part.scores.groupby("method", sort=False):
        history = scores.pivot_table("value", index="step", columns="metric", dropna=False)
        history = history[history.index.notna()]
        last = _where(scores, step=None).set_index("metric")["value"]
        start, end, best = (last[f"{name}objective"] for name in ("start_", "", "optimal_"))
        closed = "ended worse" if last["gap_closed"] < 0 else f"{last['gap_closed']:.1%}"
        numbers = (f"{value:,.8g}" for value in (start, end, best))
        rows.append((method, str(len(history)), *numbers, closed))
        series = {
            "Eq. 10": {"objective": history["objective"], "start": start, "optimum": best},
            "|Eq. 12 − optimum|": {"objective": (history["augmented_objective"] - best).abs()},
            "residual (RMS)": {
                "Z − YU′ − A": history["factor_residual"],
                "Y − B": history["split_residual"],
            },
        }
        panels += [
            partial(panel, y=y, series=lines, title=method, scale=scale)
            for (y, lines), scale in zip(series.items(), ("linear", "log", "log"), strict=True)
        ]
    cells = pd.DataFrame(rows, columns=["method", "steps", "start", "end", "optimum", "gap closed"])
    title = f"convergence at {part.config['n_bits']} bits"
    notes = [*part.notes, "Objectives leave out their constant terms."]
    yield Table("convergence", title, cells, notes)
    yield Plot("convergence", title, [*panels[::3], *panels[1::3], *panels[2::3]], notes)


def _tsne(part: _Part) -> Views:
    def panel(axes: Axes, scores: pd.DataFrame, title: str) -> None:
        points = scores.pivot(index=["class", "row"], columns="metric", values="value")
        for number, (name, rows) in enumerate(points.groupby("class")):
            style = style_of(number, f"class {spell(name)}")
            axes.scatter(rows["tsne_1"], rows["tsne_2"], s=5, linewidths=0, alpha=0.8, **style)
        axes.set(xticks=[], yticks=[])
        label(axes, "", "", title)

    drawn = part.scores[part.scores["metric"].str.startswith("tsne")]
    panels = [
        partial(panel, scores=scores, title=method)
        for method, scores in drawn.groupby("method", sort=False)
    ]
    title = f"t-SNE of the pictures' {part.config['n_bits']}-bit codes"
    yield Plot("tsne", title, panels, part.notes)


_KINDS = {
    "comparison": _comparison,
    "convergence": _convergence,
    "sensitivity": _sensitivity,
    "text-ablation": _text_ablation,
    "training-size": _training_size,
    "tsne": _tsne,
}
