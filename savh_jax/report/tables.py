"""Tables of means and of paired differences, and their Markdown and LaTeX."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from savh_jax.report.findings import EXACT, RANDOM
from savh_jax.report.markup import for_latex, for_markdown
from savh_jax.report.statistics import format_interval, holm, interval, p_value

__all__ = ["Table", "as_latex", "as_markdown", "highest", "means", "paired", "summarise"]

_COLUMN_CHARACTERS, _PAGE_CHARACTERS = 52, 115


class Table(NamedTuple):
    """Finished `cells`; the `(row, heading)` of those in `bold`; the unrounded `numbers`."""

    name: str
    title: str
    cells: pd.DataFrame
    notes: Sequence[str]
    bold: frozenset[tuple[int, str]] = frozenset()
    numbers: pd.DataFrame | None = None


def summarise(
    scores: pd.DataFrame, by: Sequence[str], digits: int = 3, *, signed: bool = False
) -> pd.DataFrame:
    """A row for each group, in order: its `mean`, `half_width`, `n` repeats, and `text`."""
    rows = [
        (
            *key,
            *interval(values),
            len(values),
            format_interval(values, digits=digits, signed=signed),
        )
        for key, values in scores.groupby(list(by), sort=False)["value"]
    ]
    return pd.DataFrame(rows, columns=[*by, "mean", "half_width", "n", "text"])


def paired(
    scores: pd.DataFrame, base: pd.DataFrame, on: Sequence[str], by: Sequence[str], digits: int
) -> pd.DataFrame:
    """Summarise `scores` less the `base` of the same repeat and `on`; add `p` and `p_holm`."""
    keys = [*on, "split", "seed"]
    pairs = scores.merge(base[[*keys, "value"]], on=keys, suffixes=("", "_base"))
    pairs["value"] -= pairs["value_base"]
    summary = summarise(pairs, by, digits, signed=True)
    summary["p"] = [p_value(values) for _, values in pairs.groupby(list(by), sort=False)["value"]]
    summary["p_holm"] = holm(summary["p"])
    summary["text"] += summary["p_holm"].map(_format_p).astype(str)
    return summary


def _format_p(p: float) -> str:
    return "" if np.isnan(p) else " (p < 0.001)" if p < 0.001 else f" (p = {p:.3f})"


def means(summary: pd.DataFrame, column: str, methods: Sequence[str]) -> pd.DataFrame:
    """The `text` of a summary, with a row for each of `methods` and a column for each `column`."""
    cells = summary.pivot(index="method", columns=column, values="text")
    cells = cells.reindex(index=methods, columns=summary[column].unique()).fillna("-")
    return cells.rename_axis(index="method", columns=None).reset_index()


def highest(
    summary: pd.DataFrame, column: str, methods: Sequence[str], digits: int
) -> frozenset[tuple[int, str]]:
    """The cells of `means` that are the best of their column, as printed. References never are."""
    rivals = summary[~summary["method"].isin([RANDOM, EXACT])].round({"mean": digits})
    if rivals["method"].nunique() < 2:
        return frozenset()
    best = rivals[rivals["mean"] == rivals.groupby(column)["mean"].transform("max")]
    return frozenset(zip(map(methods.index, best["method"]), best[column], strict=True))


def _lines(table: Table, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    """The headings, then each row, with `bold` as the template of the cells that are."""

    def emphasised(cell: str) -> str:
        ours, *published = cell.partition(" [")
        return bold % escape(ours) + escape("".join(published))

    return [list(map(escape, table.cells))] + [
        [(emphasised if (row, name) in table.bold else escape)(c) for name, c in cells.items()]
        for row, cells in enumerate(table.cells.to_dict("records"))
    ]


def as_markdown(table: Table) -> str:
    """A heading, the table and its notes."""
    lines = _lines(table, for_markdown, "**%s**")
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    body = "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
    notes = "".join(f"- {for_markdown(note)}\n" for note in table.notes)
    return f"### {for_markdown(table.title)}\n\n{body}\n\n{notes}"


def as_latex(table: Table) -> str:
    """A float labelled `tab:NAME`, over both columns of a page if it is wide. It needs booktabs."""
    head, *body = (" & ".join(line) + r" \\" for line in _lines(table, for_latex, r"\textbf{%s}"))
    width = sum(max(map(len, [name, *cells])) for name, cells in table.cells.items())
    environment = "table*" if width > _COLUMN_CHARACTERS else "table"
    size = "scriptsize" if width > _PAGE_CHARACTERS else "footnotesize"
    return "\n".join(
        [
            rf"\begin{{{environment}}}",
            rf"\centering\{size}\setlength{{\tabcolsep}}{{3pt}}",
            rf"\caption{{{for_latex(table.title)}.}}",
            rf"\label{{tab:{table.name}}}",
            rf"\begin{{tabular}}{{l{'c' * (table.cells.shape[1] - 1)}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
            rf"\par\smallskip{{\scriptsize\raggedright {for_latex(' '.join(table.notes))}\par}}",
            rf"\end{{{environment}}}",
            "",
        ]
    )
