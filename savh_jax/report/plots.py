"""A figure as PNG and PDF. Markers and dashes tell the series apart, so it reads in grey."""

import io
from typing import Any

import matplotlib
import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter

from savh_jax.studies.findings import Figure, Heatmap, Panel, Series

__all__ = ["render"]

_COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "os^vDPX*<>hp"
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,  # a label with two dollar signs is not a formula
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "pdf.fonttype": 42,
}


def render(figure: Figure) -> dict[str, bytes]:
    """Draw a figure, and return it by file extension."""
    with matplotlib.rc_context(_STYLE):
        drawing = _draw(figure)
        files = {}
        for extension in ("png", "pdf"):
            buffer = io.BytesIO()
            drawing.savefig(buffer, format=extension, dpi=130, bbox_inches="tight")
            files[extension] = buffer.getvalue()
    return files


def _draw(figure: Figure) -> matplotlib.figure.Figure:
    n = len(figure.panels)
    n_columns = 2 if n == 4 else min(n, 3)
    n_rows = -(-n // n_columns)
    labels = list(dict.fromkeys(s.label for panel in figure.panels for s in panel.series))
    legend_rows = -(-len(labels) // 3) if len(labels) > 1 else 0
    size = (max(4.2 * n_columns, 6.5), 3.2 * n_rows + 0.2 * legend_rows + 0.4)
    drawing = matplotlib.figure.Figure(size, layout="constrained")
    drawing.suptitle(figure.title)

    heat = [_floats(panel.heatmap.values).ravel() for panel in figure.panels if panel.heatmap]
    handles: dict[str, Any] = {}
    for position, panel in enumerate(figure.panels, 1):
        leader = drawing.axes[0] if figure.same_scale and position > 1 else None
        axes = drawing.add_subplot(n_rows, n_columns, position, sharey=leader)
        if panel.heatmap:
            picture = _heatmap(axes, panel.heatmap, np.concatenate(heat))
            if position == n:
                drawing.colorbar(picture, ax=axes, label=panel.heatmap.label)
        for series in panel.series:
            handles[series.label] = _series(axes, series, labels.index(series.label))
        _label(axes, panel)
    if legend_rows:
        drawing.legend(
            list(handles.values()),
            list(handles),
            loc="outside lower center",
            ncols=3,
            frameon=False,
            handlelength=3.5,
        )
    return drawing


def _floats(values: Any) -> np.ndarray:
    return np.array(values, float)


def _label(axes: Axes, panel: Panel) -> None:
    axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
    if panel.heatmap:
        return
    axes.set(xscale=panel.x_scale, yscale=panel.y_scale)
    for axis, scale in ((axes.xaxis, panel.x_scale), (axes.yaxis, panel.y_scale)):
        if scale == "log":  # the default labels are formulas
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.5)))
    if panel.x_ticks:
        axes.set_xticks(list(panel.x_ticks.values()), list(panel.x_ticks))
        axes.set_xticks([], minor=True)
    elif panel.x_scale == "linear" and all((_floats(s.x) % 1 == 0).all() for s in panel.series):
        axes.locator_params("x", integer=True)
    axes.grid(alpha=0.25)


def _series(axes: Axes, series: Series, number: int) -> Any:
    colour, dash = _COLOURS[number % len(_COLOURS)], _DASHES[number % len(_DASHES)]
    marker = _MARKERS[number % len(_MARKERS)]
    x, y = _floats(series.x), _floats(series.y)
    if series.style == "level":
        return axes.axhline(y[0], color=colour, linestyle=dash, linewidth=1.2)
    if series.style == "points":
        return axes.scatter(x, y, s=10, color=colour, marker=marker, linewidths=0, alpha=0.8)
    if series.error:
        axes.errorbar(x, y, _floats(series.error), fmt="none", color=colour, alpha=0.45, capsize=2)
    style: Any = {"marker": marker, "markersize": 5, "markerfacecolor": "white", "linewidth": 1.2}
    return axes.plot(x, y, color=colour, linestyle=dash, markevery=max(1, len(x) // 10), **style)[0]


def _heatmap(axes: Axes, heatmap: Heatmap, every_value: np.ndarray) -> Any:
    """Cells on the scale that the figure's maps share, each with its value written in it."""
    values, known = _floats(heatmap.values), every_value[~np.isnan(every_value)]
    low, high = (known.min(), known.max()) if known.size else (0, 1)
    picture = axes.imshow(
        values, cmap="cividis", vmin=low, vmax=high, origin="lower", aspect="auto"
    )
    axes.set_xticks(range(len(heatmap.x)), heatmap.x)
    axes.set_yticks(range(len(heatmap.y)), heatmap.y)
    for (row, column), value in np.ndenumerate(values):
        text = "failed" if np.isnan(value) else f"{value:.3f}"
        colour = "white" if value < (low + high) / 2 else "black"
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=8)
    return picture
