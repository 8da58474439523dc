"""Warnings that count and name what was left out."""

import warnings
from collections.abc import Mapping, Sequence

from savh_jax.data.pictures import Collection

__all__ = ["counted", "warn_of_gaps", "warn_of_unreadable"]

_NAMED = 20


def counted(count: int, noun: str) -> str:
    """As in "1 picture" and "2,000 pictures"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def warn_of_gaps(collection: Collection) -> None:
    """Warn of text that has no picture, and of pictures that lack the text that others have."""
    if names := collection.unmatched:
        _warn(f"skipped the text of {counted(len(names), 'picture')} not found", names)
    if collection.has_text and (names := collection.without_text):
        _warn(f"found no text for {counted(len(names), 'picture')}", names)


def warn_of_unreadable(reasons: Mapping[str, str]) -> None:
    """Warn of the pictures that could not be read. `reasons` maps each one's name to the cause."""
    if reasons:
        named = [f"{name} ({reason})" for name, reason in reasons.items()]
        _warn(f"skipped {counted(len(named), 'unreadable picture')}", named)


def _warn(message: str, names: Sequence[str]) -> None:
    rest = f", and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    warnings.warn(f"{message}: {', '.join(names[:_NAMED])}{rest}", stacklevel=4)
