"""A table as Markdown and as LaTeX. Whatever a cell holds stays text."""

import re

from savh_jax.studies.findings import Table

__all__ = ["as_latex", "as_markdown"]

_MARKDOWN_SPECIAL = re.compile(r"[\\`*|<>&!~$]|(?<!\w)_|_(?!\w)|(?<=\])[(\[:]")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
    | {"±": r"$\pm$", "×": r"$\times$", "−": "$-$", "\n": " "}
    | {
        letter: f"$\\{name}$"
        for letter, name in zip(
            "αηλμξρ", ("alpha", "eta", "lambda", "mu", "xi", "rho"), strict=True
        )
    }
)


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))


def as_markdown(table: Table) -> str:
    """A heading, the table and its notes."""
    lines = [list(table.rows[0]), *(list(row.values()) for row in table.rows)]
    lines = [list(map(_markdown, line)) for line in lines]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    body = "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
    notes = "".join(f"- {_markdown(note)}\n" for note in table.notes)
    return f"### {_markdown(table.title)}\n\n{body}\n\n{notes}"


def as_latex(table: Table) -> str:
    """A `table` environment. It needs the package `booktabs`."""
    head, *body = (
        " & ".join(cell.translate(_LATEX) for cell in line) + r" \\"
        for line in [table.rows[0], *(row.values() for row in table.rows)]
    )
    caption = " ".join([f"{table.title}.", *table.notes]).translate(_LATEX)
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{caption}}}",
            rf"\begin{{tabular}}{{l{'c' * (len(table.rows[0]) - 1)}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
            "",
        ]
    )
