"""The libraries that only the `images` extra installs."""

import importlib
from typing import Any

__all__ = ["import_extra"]


def import_extra(module: str) -> Any:
    """Import `module`, or say in one line how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"reading pictures needs the 'images' extra ({error.name} is missing); "
            "install it from savh_jax's folder with: pip install '.[images]'",
            name=error.name,
        ) from None
