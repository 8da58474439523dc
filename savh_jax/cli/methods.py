"""`savh methods`."""

from typing import Annotated

from typer import Argument

from savh_jax.cli import options
from savh_jax.cli.output import print_json, print_table


def command(
    name: Annotated[str | None, Argument(help="Explain this method's parameters.")] = None,
    json: options.Json = False,
) -> None:
    """List the methods, with what each needs and its parameters."""
    from savh_jax.methods.revisions import with_revision
    from savh_jax.methods.table import METHODS, get_method

    methods = [get_method(each).describe() for each in ([name] if name else METHODS)]
    if json:
        print_json(methods)
        return
    for method in methods:
        print(f"{with_revision(method['name'], method['revision'])}: {method['summary']}")
        print(f"    needs {', '.join(method['needs'])}; encodes {' and '.join(method['encodes'])}")
        if name:
            print_table(method["parameters"])
        else:
            print(f"    {', '.join(each['name'] for each in method['parameters'])}")
