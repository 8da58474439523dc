"""The table of methods. An entry enrols one in fit, sweep, save, the commands and the tests."""

import pkgutil
from typing import TYPE_CHECKING

from savh_jax.checks import check_choice

if TYPE_CHECKING:
    from savh_jax.methods.method import Method

__all__ = ["DEFAULT_METHOD", "METHODS", "get_method"]

DEFAULT_METHOD = "savh"

METHODS = {
    "savh": "savh.definition:SAVH",
}
"""Where each method is defined, under `savh_jax.methods`. It is imported when first asked for."""


def get_method(name: str) -> "Method":
    """Look up a method by name."""
    return pkgutil.resolve_name(
        f"savh_jax.methods.{METHODS[check_choice(name, METHODS, 'method')]}"
    )
