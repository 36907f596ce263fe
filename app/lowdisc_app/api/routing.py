"""What all routes share: strict parameters, bounded JSON in, and exact JSON out."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Annotated, Any, Generic, TypeVar, cast

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from pydantic import WrapValidator
from pydantic_core import to_json
from redis.exceptions import RedisError

from lowdisc.common import budget
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.formats.text import parse_json
from lowdisc.model import Model
from lowdisc_app.api.errors import STORE_DOWN
from lowdisc_app.api.ids import resolve_path, with_whole_ids
from lowdisc_app.api.middleware.access import require_role
from lowdisc_app.api.sharing.dispatch import Handler
from lowdisc_workers.store.resources import Store

MAX_JSON_VALUES = 1_000_000
"""Parsed, a value takes many times its bytes, so the body's size alone would not bound the memory."""

Item = TypeVar("Item")
Json = Annotated[Item, WrapValidator(lambda value, _: value)]
"""A route's body. The router validates it in a thread, so FastAPI need not do so on the event loop."""
Cursor = Annotated[str | None, Query(pattern=r"^\d{20}-\w{1,32}$", description="The last page's `next`.")]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most items on a page.")]


class Page(Model, Generic[Item]):
    items: list[Item]
    next: str | None
    """The `cursor` for the next page; null on the last."""


def respond(content: Any, status: int = 200, location: str | None = None) -> Response:
    return Response(
        to_json(content), status, {"Location": location} if location else None, "application/json"
    )


def page(
    found: Iterable[tuple[str, Item]], limit: int, show: Callable[[list[Item]], Iterable[Any]]
) -> Response:
    """The first `limit` of these (position, item) pairs."""
    first = list(islice(found, limit + 1))
    items = list(show([item for _, item in first[:limit]]))
    return respond({"items": items, "next": first[limit - 1][0] if len(first) > limit else None})


def _parse(data: bytes, model: type[Model], store: Store) -> Model:
    if (values := sum(map(data.count, (b",", b"[", b"{")))) > MAX_JSON_VALUES:
        raise HTTPException(413, f"body: the limit is {MAX_JSON_VALUES:,} JSON values")
    budget.spend(values * 4e-7)
    try:
        body = parse_json(data.removeprefix(codecs.BOM_UTF8))
    except InvalidRequest as error:
        raise HTTPException(400, f"body: {error}") from None
    try:
        return with_whole_ids(store, parse(model, body))
    except InvalidRequest as error:  # FastAPI would hide any other exception behind a bare 400.
        raise HTTPException(422) from error
    except RedisError:
        raise HTTPException(503, STORE_DOWN) from None


class _JsonRequest(Request):
    """Its body is JSON whatever its Content-Type says, so that a plain `curl -d` works."""

    def __init__(self, request: Request, model: type[Model]) -> None:
        headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._model = model

    async def body(self) -> bytes:
        """Parses it. FastAPI keeps these bytes while the request waits for a job, so it gets only one."""
        if data := b"".join([chunk async for chunk in self.stream()]):
            self._json = await run_in_threadpool(_parse, data, self._model, self.app.state.service.store)
        return data[:1]


def _parameters(dependant: Dependant) -> Iterator[str]:
    yield from (field.alias for field in dependant.query_params)
    for inner in dependant.dependencies:
        yield from _parameters(inner)


class SharedRoute(APIRoute):
    """Checks the caller's role before the body is read, and runs a request where its cost allows."""

    def get_route_handler(self) -> Handler:
        handle = self._checking(super().get_route_handler())

        async def shared(request: Request) -> Response:
            require_role(request.method, request.scope["path"])
            return cast(Response, await request.app.state.service.dispatch(request, handle))

        return shared

    def _checking(self, handle: Handler) -> Handler:
        return handle


class _StrictRoute(SharedRoute):
    def _checking(self, handle: Handler) -> Handler:
        known = sorted(_parameters(self.dependant))

        async def strictly(request: Request) -> Response:
            for name in request.query_params:
                if name not in known:
                    raise InvalidRequest(
                        f"{name}: unknown parameter; this call takes {', '.join(known) or 'none'}"
                    )
                if len(request.query_params.getlist(name)) > 1:
                    raise InvalidRequest(f"{name}: give this parameter once")
            await resolve_path(request)
            if self.body_field:
                request = _JsonRequest(request, cast(type[Model], self.body_field.field_info.annotation))
            return await handle(request)

        return strictly


def example(body: Any) -> dict[str, Any]:
    """`openapi_extra` for a route whose model has no example of its own."""
    return {"requestBody": {"content": {"application/json": {"example": body}}}}


def new_router(tag: str) -> APIRouter:
    """A router under /v1 that refuses unknown and repeated parameters."""
    return APIRouter(prefix="/v1", tags=[tag], route_class=_StrictRoute)


def file_body(schema: dict[str, Any], example: Any) -> dict[str, Any]:
    """`openapi_extra` for a route that takes any file, or JSON of this schema."""
    content = {"application/json": {"schema": schema, "example": example}, "application/octet-stream": {}}
    return {"requestBody": {"required": True, "content": content}}


def refuse_form(request: Request) -> None:
    """For a route that takes a file as its body."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InvalidRequest("body: send the file itself, not a form, as curl's --data-binary @FILE does")
