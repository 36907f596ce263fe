"""The one place where errors become HTTP: RFC 9457 problem details."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import redis.exceptions
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from lowdisc.errors import Conflict, InvalidRequest, LowdiscError, NotFound, Unavailable
from lowdisc.model import Model

MEDIA_TYPE = "application/problem+json"

_STATUS = {InvalidRequest: 422, NotFound: 404, Conflict: 409, Unavailable: 503}
_ERRORS_SHOWN = 5
_LONGEST_DETAIL = 2000


class Problem(Model):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    """Names the field, the limit and the remedy."""


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    text = detail[:_LONGEST_DETAIL].encode(errors="replace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=text).model_dump_json()
    return Response(body, status, {"Retry-After": "1"} if status == 503 else headers, MEDIA_TYPE)


def _field(error: Mapping[str, Any], body: Any) -> str:
    """The place of an error, such as weights.gamma[1], without pydantic's labels for union members."""
    source, *place = error["loc"] or [""]
    if source != "body":
        return str(place[0] if source in ("query", "path") and place else source)
    field = ""
    for count, part in enumerate(place, 1):
        if isinstance(body, list) and isinstance(part, int):
            field, body = f"{field}[{part}]", body[part] if part < len(body) else None
        elif isinstance(body, dict) and (
            part in body or (count == len(place) and error["type"] == "missing")
        ):
            field, body = f"{field}.{part}", body.get(part)
    return field.lstrip(".")


def _describe(error: Mapping[str, Any], body: Any) -> str:
    field = _field(error, body)
    message = str(error["msg"]).removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        message = "unknown field; /docs lists the fields"
    elif not field and error["type"] != "value_error":
        field = "body"
    return f"{field}: {message}" if field and not message.startswith(f"{field}:") else message


async def _answer(request: Request, error: Exception) -> Response:
    match error:
        case RequestValidationError() | ValidationError():
            errors, body = error.errors(), getattr(error, "body", None)
            more = f"; and {len(errors) - _ERRORS_SHOWN} more" if len(errors) > _ERRORS_SHOWN else ""
            return problem(422, "; ".join(_describe(one, body) for one in errors[:_ERRORS_SHOWN]) + more)
        case LowdiscError():
            return problem(
                next((s for kind, s in _STATUS.items() if isinstance(error, kind)), 500), str(error)
            )
        case HTTPException(status_code=404 | 405):
            detail = f"there is no {request.method} {request.url.path}; /docs lists the calls"
            return problem(error.status_code, detail, error.headers)
        case ClientDisconnect():
            return problem(400, "body: the connection closed before its end")
        case HTTPException():
            return problem(error.status_code, error.detail, error.headers)
        case redis.exceptions.ConnectionError() | redis.exceptions.TimeoutError():
            return problem(503, "the store is not answering; try again shortly")
        case redis.exceptions.OutOfMemoryError():
            return problem(507, "the store is full; delete something, or raise Redis's maxmemory")
    return problem(500, "internal error; the service's log has the details")


def install(app: FastAPI) -> None:
    expected = (RequestValidationError, ValidationError, LowdiscError, HTTPException, ClientDisconnect)
    outages = (
        redis.exceptions.ConnectionError,
        redis.exceptions.TimeoutError,
        redis.exceptions.OutOfMemoryError,
    )
    for kind in (*expected, *outages, Exception):
        app.add_exception_handler(kind, _answer)
