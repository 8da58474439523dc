"""Reading TOML configs. An unknown key, or a value of the wrong type, is an error."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from savh_jax.checks import check_known

__all__ = ["Section", "parse_changes", "read_toml", "validated"]

S = TypeVar("S", bound="Section")


class Section(BaseModel):
    """A table of a config. Its fields are the keys that it allows."""

    model_config = ConfigDict(strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            check_known(values, keys, "key")
        return values


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a TOML file."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text, which TOML must be") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None


def validated(cls: type[S], values: Mapping[str, Any], source: Path) -> S:
    """Check `values`, or raise an error that names `source`, the first bad key and the cause."""
    try:
        return cls.model_validate(values, context={"folder": source.parent})
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"] not in ("value_error", "missing"):
            cause += f", but it is {first['input']!r}"
        raise ValueError(f"{source}: {f'{key}: ' if key else ''}{cause}") from None


def parse_changes(texts: Mapping[str, str]) -> dict[str, Any]:
    """Read values written in TOML's syntax. A name needs no quotes."""

    def parse(text: str) -> Any:
        try:
            return tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            return text

    return {key: parse(text) for key, text in texts.items()}
