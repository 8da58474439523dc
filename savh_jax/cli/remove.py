"""`savh remove`."""

from typing import Annotated

from typer import Argument

from savh_jax.cli import options, pictures


def command(
    index: pictures.SavedIndex,
    paths: Annotated[list[str], Argument(help="Pictures by id, name or path, or folders.")],
    json: options.Json = False,
) -> None:
    """Take pictures out of an index. Their files are left alone."""
    import savh_jax as savh

    opened = savh.open_index(index)
    opened.remove(*paths)
    pictures.print_state(opened, index, json)
