"""The one place where errors become HTTP: RFC 9457 problem details."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import redis.exceptions
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from lowdisc.client.errors import BY_STATUS
from lowdisc.common.validation import describe
from lowdisc.errors import (
    Conflict,
    Forbidden,
    InvalidRequest,
    LowdiscError,
    NotFound,
    StoreFull,
    TooManyJobs,
    Unauthorized,
    Unavailable,
    problem_type,
)
from lowdisc.model import Model
from lowdisc_workers.store.database import FULL, is_full, log

MEDIA_TYPE = "application/problem+json"
STORE_DOWN = "the store is not answering; try again shortly"

_STATUS: dict[type, int] = {
    LowdiscError: 500,
    Unauthorized: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    InvalidRequest: 422,
    TooManyJobs: 429,
    Unavailable: 503,
    StoreFull: 507,
}
_LONGEST_DETAIL = 2000


class Problem(Model):
    type: str
    """`urn:lowdisc:` and a stable code, such as `name_taken`. Programs act on this."""
    title: str
    status: int
    detail: str
    """For people: names the field, the limit and the remedy."""


def problem(
    status: int, detail: str, headers: Mapping[str, str] | None = None, code: str | None = None
) -> Response:
    """An error's response. By default its `code` is the general one for its status."""
    uri = problem_type(code or BY_STATUS.get(status, LowdiscError).code)
    text = detail[:_LONGEST_DETAIL].encode(errors="replace").decode()
    body = Problem(type=uri, title=HTTPStatus(status).phrase, status=status, detail=text).model_dump_json()
    return Response(body, status, {"Retry-After": "1"} if status in (429, 503) else headers, MEDIA_TYPE)


def _parameter(error: Mapping[str, Any]) -> str:
    source, *place = error["loc"]
    return str(place[0]) if place else "body" if source == "body" else ""


def _allowed(request: Request) -> dict[str, str]:
    """The methods of all routes with this path. Starlette lists those of the first alone."""
    path = request.scope["path"]
    routes = [route for route in iter_route_contexts(request.app.routes) if route.path_regex.match(path)]
    methods = {method for route in routes for method in route.methods or ("GET", "HEAD")}
    return {"Allow": ", ".join(sorted(methods))}


async def _answer(request: Request, error: Exception) -> Response:
    match error:
        case RequestValidationError():
            errors = error.errors()
            return problem(422, describe(((_parameter(one), one) for one in errors), len(errors)))
        case (LowdiscError() as ours) | HTTPException(__cause__=LowdiscError() as ours):
            status = next(_STATUS[kind] for kind in type(ours).__mro__ if kind in _STATUS)
            return problem(status, str(ours), code=ours.code)
        case HTTPException(status_code=404 | 405):
            detail = f"there is no {request.method} {request.url.path}; /docs lists the calls"
            return problem(error.status_code, detail, _allowed(request) if error.status_code == 405 else None)
        case ClientDisconnect():
            return problem(400, "body: the connection closed before its end")
        case HTTPException():
            return problem(error.status_code, error.detail, error.headers)
        case redis.exceptions.ConnectionError() | redis.exceptions.TimeoutError():
            return problem(503, STORE_DOWN)
        case redis.exceptions.ResponseError() if is_full(error):
            return problem(507, FULL)
        case redis.exceptions.ResponseError():
            log.error("Redis refused a command", exc_info=error)
    return problem(500, "internal error; the service's log has the details", {"Connection": "close"})


def install(app: FastAPI) -> None:
    expected = (RequestValidationError, LowdiscError, HTTPException, ClientDisconnect)
    outages = (
        redis.exceptions.ConnectionError,
        redis.exceptions.TimeoutError,
        redis.exceptions.ResponseError,
    )
    for kind in (*expected, *outages, Exception):
        app.add_exception_handler(kind, _answer)
