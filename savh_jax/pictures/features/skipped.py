"""The warnings that indexing and extracting a data set share."""

from collections.abc import Mapping

from savh_jax.data.pictures import Collection
from savh_jax.notices import warn_naming

__all__ = ["warn_of_gaps", "warn_of_unreadable"]


def warn_of_gaps(collection: Collection) -> None:
    """Warn of text that has no picture, and of pictures that lack the text that others have."""
    warn_naming("skipped the text of {} not found", "picture", collection.unmatched)
    if collection.has_text:
        warn_naming("found no text for {}", "picture", collection.without_text)


def warn_of_unreadable(reasons: Mapping[str, str]) -> None:
    """Warn of the pictures that could not be read. `reasons` maps each one's name to the cause."""
    warn_naming("skipped {}", "unreadable picture", reasons)
