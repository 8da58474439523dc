"""Frozen dataclasses that are pytrees: the form of every state, operator and model here."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar, dataclass_transform

import jax

__all__ = ["STORED_TYPES", "record", "static", "stored"]

T = TypeVar("T")

STORED_TYPES: dict[str, type] = {}
"""The record types that a saved file may name. Loading builds these and nothing else."""


def static(**options: Any) -> Any:
    """Declare a field that sets a shape or a branch. It is part of the tree, not a leaf."""
    metadata = {**options.pop("metadata", {}), "static": True}
    return dataclasses.field(metadata=metadata, **options)


@dataclass_transform(frozen_default=True, field_specifiers=(static, dataclasses.field))
def record(cls: type[T]) -> type[T]:
    """Make `cls` a frozen dataclass whose fields, other than the `static` ones, are leaves."""
    return jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True)(cls))


def stored(name: str) -> Callable[[type[T]], type[T]]:
    """Let a record be saved under `name`. The name and the field names are then a file format."""

    def register(cls: type[T]) -> type[T]:
        if name in STORED_TYPES:
            raise ValueError(f"the stored type {name!r} is already {STORED_TYPES[name]}")
        STORED_TYPES[name] = cls
        return cls

    return register
