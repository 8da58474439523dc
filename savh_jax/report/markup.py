"""Names for Markdown, LaTeX and matplotlib. `$...$` is a formula; everything else stays text."""

import functools
import re
import unicodedata
from collections.abc import Callable
from typing import Any

__all__ = ["for_latex", "for_markdown", "for_plot", "spell", "symbol"]

_GREEK = {"alpha": "α", "beta": "β", "gamma": "γ", "delta": "δ", "eta": "η", "kappa": "κ"}
_GREEK |= {"lam": "λ", "mu": "μ", "xi": "ξ", "rho": "ρ", "sigma": "σ", "tau": "τ"}
# As in Pandoc, so that "$5 or $6" is text. TeX would read ^^ as an escape.
_FORMULA = re.compile(
    r"(\$(?!\s)(?:(?!\^\^)[^$%#&<>`\x00-\x1f\x7f-\U0010ffff])+(?<![\s\\])\$(?!\d))"
)
_MARKDOWN_SPECIAL = re.compile(r"[\\`*|<>&!~$]|(?<!\w)_|_(?!\w)|(?<=\])[(\[:]")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
    | {"*": "{*}", "±": r"$\pm$", "×": r"$\times$", "−": "$-$", "→": r"$\to$", "√": r"$\surd$"}
    | {"≤": r"$\leq$", "≥": r"$\geq$"}
    | {
        letter: f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    }
)


def symbol(parameter: str) -> str:
    """A parameter's Greek letter, if it is named after one."""
    return _GREEK.get(parameter, parameter)


def spell(value: Any, digits: int = 10) -> str:
    """A parameter's value, the same whether it comes from a config or from a CSV file."""
    try:
        return str(value) if str(value) in ("True", "False") else f"{float(value):.{digits}g}"
    except (TypeError, ValueError):
        return str(value)


@functools.lru_cache(maxsize=1024)
def _is_formula(text: str) -> bool:
    """Matplotlib knows TeX's maths, and none of its commands that read files or run programs."""
    from matplotlib.mathtext import MathTextParser

    try:
        MathTextParser("path").parse(text)
    except (ValueError, RecursionError):
        return False
    return True


def _escape(text: str, escape: Callable[[str], str]) -> str:
    parts = _FORMULA.split(re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text))
    return "".join(
        part if number % 2 and _is_formula(part) else escape(part)
        for number, part in enumerate(parts)
    )


def for_markdown(text: str) -> str:
    escaped = _escape(text, lambda part: _MARKDOWN_SPECIAL.sub(r"\\\g<0>", part))
    return re.sub(r"(?<!\\)\|", r"\\|", escaped)  # a bar would end the cell, even in a formula


def for_latex(text: str) -> str:
    return _escape(re.sub(r"(?<!\S)-(?=\d)", "−", text), lambda part: part.translate(_LATEX))


def for_plot(text: str) -> str:
    return _escape(text, lambda part: part.replace("$", r"\$"))
