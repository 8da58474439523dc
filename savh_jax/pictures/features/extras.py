"""The libraries that only an extra installs."""

import importlib
from typing import Any

__all__ = ["import_extra"]

_PURPOSES = {"images": "reading pictures", "serve": "serving an index"}


def import_extra(module: str, extra: str = "images") -> Any:
    """Import `module`, or say in one line how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{_PURPOSES[extra]} needs the '{extra}' extra ({error.name} is missing); "
            f"install it from savh_jax's folder with: pip install '.[{extra}]'",
            name=error.name,
        ) from None
