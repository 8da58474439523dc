"""Options that several commands share, and the reading of `name=value`."""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Data = Annotated[
    str, Argument(help="A data set's file or folder, or 'emoji' for the built-in set.")
]
SavedModel = Annotated[Path, Argument(help="A folder that 'savh fit' wrote.")]
Image = Annotated[str | None, Option(help="The variable or file with the picture features.")]
Text = Annotated[str | None, Option(help="The variable or file with the text features.")]
Labels = Annotated[str | None, Option(help="The variable or file with the labels.")]

MethodName = Annotated[
    str,
    Option("--method", "-m", help="A name that 'savh methods' lists, FILE.py:NAME or MODULE:NAME."),
]
OwnMethod = Annotated[
    str | None,
    Option("--method", "-m", help="Your method, if the model's encoder is its own code."),
]
Bits = Annotated[int, Option("--bits", "-b", help="The length of a code.")]
Seed = Annotated[int, Option(help="Decides every random choice.")]
Parameters = Annotated[
    list[str] | None,
    Option("--param", "-p", metavar="NAME=VALUE", help="A parameter of the method. Repeatable."),
]

Protocol = Annotated[
    str | None,
    Option(
        help="How to split the rows: paper (random queries), collection, unseen, cross-modal, or "
        "stored. The default is the file's own split if it has one, and else paper."
    ),
]
Shuffle = Annotated[
    bool, Option(help="Draw the queries at random under every protocol but stored.")
]
Queries = Annotated[int | None, Option(help="How many rows to set aside as queries.")]
Train = Annotated[int | None, Option(help="How many rows to train on; by default all allowed.")]
CutOff = Annotated[str, Option("-k", help="How many results of each query to score, or all.")]
TieAware = Annotated[
    bool, Option("--tie-aware", help="Also give the mean AP over all orders within ties.")
]
Task = Annotated[str, Option(help="image-to-image, image-to-text, text-to-image or text-to-text.")]

Checkpoint = Annotated[
    Path | None, Option(help="A folder for the run's state. The same command resumes from it.")
]
Json = Annotated[bool, Option("--json", help="Print JSON, for programs.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")]

_WORDS = {"true": True, "false": False, "null": None}


def parse_value(text: str) -> Any:
    """Read a number, `true`, `false` or `null`. Anything else is a name."""
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return _WORDS.get(text.strip().lower(), text.strip())


def parse_cut_off(text: str) -> Any:
    """Read `-k`: a number, or `None` for the whole ranking."""
    return None if text == "all" else parse_value(text)


def parse_pairs(pairs: Iterable[str] | None) -> dict[str, str]:
    """Read `name=text` options."""
    parsed: dict[str, str] = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        name = name.strip().replace("-", "_")
        if not (name and equals):
            raise ValueError(f"{pair!r} must have the form NAME=VALUE")
        if name in parsed:
            raise ValueError(f"{name} is given twice")
        parsed[name] = text
    return parsed


def method_parameters(method: str, pairs: Iterable[str] | None, **defaults: Any) -> dict[str, Any]:
    """Read and check the `--param` options of `method`, on top of `defaults`."""
    from savh_jax.methods.params import check_value
    from savh_jax.methods.table import get_method

    values = defaults | {name: parse_value(text) for name, text in parse_pairs(pairs).items()}
    return {name: check_value(get_method(method).params, name, v) for name, v in values.items()}
