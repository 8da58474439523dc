"""Keeping apart the revisions of a method, so that two algorithms' scores never mix."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from typing import Any

from savh_jax.methods.method import Method
from savh_jax.methods.params import check_value, plain_values
from savh_jax.methods.table import METHODS, get_method
from savh_jax.notices import warn_naming
from savh_jax.storage.journal import Journal, open_journal

__all__ = ["check_revision", "is_outdated", "open_checkpoint", "still_valid", "with_revision"]


def check_revision(method: Method, found: int, source: object, remedy: str) -> None:
    """Refuse to go on with `source`, which the revision `found` of this method made."""
    if found != method.revision:
        raise ValueError(
            f"{source} comes from revision {found} of {method.name!r}, and this is revision "
            f"{method.revision}, which gives other results; {remedy}"
        )


def is_outdated(name: str, revision: int) -> bool:
    """Say whether this release has another revision of a built-in method."""
    return name in METHODS and revision != get_method(name).revision


def with_revision(name: str, revision: int) -> str:
    """A method's name for a title, with its revision if it is known to have several."""
    return f"{name} (revision {revision})" if revision > 1 or is_outdated(name, revision) else name


def open_checkpoint(
    path: str | os.PathLike[str], method: Method, identity: Mapping[str, Any]
) -> AbstractContextManager[Journal]:
    """`open_journal` for the work of one revision of a method.

    Within a revision, a parameter that came after the checkpoint counts as having had its default.
    """
    defaults = {name: v for name, v in plain_values(method.params()).items() if name in identity}

    def complete(saved: dict[str, Any]) -> dict[str, Any]:
        saved = {"revision": 1} | defaults | saved
        if saved.get("method") == method.name:
            check_revision(method, saved["revision"], path, "use another checkpoint folder")
        return saved

    return open_journal(path, {**identity, "revision": method.revision}, complete)


def still_valid(method: Method, values: Mapping[str, Any]) -> dict[str, Any]:
    """The stored settings that this revision takes. A warning names the others."""
    valid = {}
    for name, value in values.items():
        with suppress(ValueError):
            valid[name] = check_value(method.params, name, value)
    retired = [f"{name}={value!r}" for name, value in values.items() if name not in valid]
    message = f"left out {{}} that revision {method.revision} of {method.name!r} does not take"
    warn_naming(message, "setting", retired)
    return valid
