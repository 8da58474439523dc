"""Answers as JSON, and every failure as one line of it."""

import json
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from savh_jax.pictures.features.decoding import UnreadableError
from savh_jax.pictures.serving.answers import Failure

__all__ = ["EXPECTED", "Json", "explain"]

EXPECTED = (
    HTTPException,
    RequestValidationError,
    ValueError,
    UnreadableError,
    ModuleNotFoundError,
    ClientDisconnect,
)


class Json(Response):
    """Dataclasses as JSON. A file's name need not be valid Unicode."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content, ensure_ascii=False, default=vars).encode(errors="replace")


def explain(_: Request, error: Exception) -> Json:
    """The answer to a request that raised one of the `EXPECTED` errors."""
    match error:
        case HTTPException():
            return Json(Failure(error.detail), error.status_code, error.headers)
        case RequestValidationError() | ValidationError():
            first = error.errors()[0]
            names = [part for part in first["loc"] if isinstance(part, str)] or ["the body"]
            return Json(Failure(f"{names[-1][:200]}: {first['msg']}"), 400)
        case UnreadableError():
            return Json(Failure(f"the picture cannot be read: {error.reason}"), 400)
        case ModuleNotFoundError():
            return Json(Failure(str(error)), 503)
    return Json(Failure(str(error)), 400)
