"""The OpenAPI document, written so that generators of clients can read it."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from fastapi import APIRouter, FastAPI, Response
from pydantic_core import to_json

from lowdisc.common import budget
from lowdisc_app.api import errors
from lowdisc_app.api.examples import add_examples
from lowdisc_app.api.routing import SharedRoute

SETTINGS: dict[str, Any] = {
    "generate_unique_id_function": lambda route: route.name,
    "responses": {
        "default": {
            "description": "A problem.",
            "content": {errors.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
        }
    },
}
"""Arguments for `FastAPI`."""

_PATH = "/openapi.json"
_JSON, _BYTES = "application/json", "application/octet-stream"
_FILE = {"schema": {"type": "string", "format": "binary"}}


def _operations(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    return (operation for methods in document["paths"].values() for operation in methods.values())


def _describe_files(operation: dict[str, Any]) -> None:
    """Generators of clients know a file only as `_BYTES`, and read an answer as the first type they know."""
    if (body := operation.get("requestBody")) and body["content"].keys() - {_JSON}:
        # The service tells a file's format by its content, whatever its type says.
        media = body["content"][_JSON]
        if media["schema"]["type"] == "array":  # Generated code cannot tell a bare list from a file.
            schema = {"type": "object", "properties": {"values": media["schema"]}}
            media = {"schema": schema, "example": {"values": media["example"]}}
        body["content"] = {_JSON: media, _BYTES: _FILE}
    answer = operation["responses"].get("200", {})
    content = answer.get("content", {})
    for media_type, media in content.items():
        if media_type.startswith("text/"):
            media.setdefault("schema", {"type": "string"})
    if _BYTES in content or "image/svg+xml" in content:
        content.pop(_BYTES, None)
        answer["content"] = {_BYTES: _FILE} | content


def install(app: FastAPI) -> None:
    """Serve the document. It takes a second to build, so the side process does that."""

    @cache
    def text() -> bytes:
        budget.spend(1)
        document = app.openapi()
        for operation in _operations(document):
            _describe_files(operation)
        add_examples(document, app.state.service.store)
        schemas = document["components"]["schemas"]
        schemas["Problem"] = errors.Problem.model_json_schema()
        # Classes are named by titles, and a model that is both sent and received has two schemas.
        for name, schema in schemas.items():
            schema["title"] = name
        # As a dependency, the bearer scheme would slow every request.
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        return to_json(document | {"security": [{"key": []}, {}]})

    router = APIRouter(route_class=SharedRoute, include_in_schema=False)

    @router.api_route(_PATH, methods=["GET", "HEAD"])
    def openapi() -> Response:
        return Response(text(), media_type=_JSON)

    app.router.routes[:] = [route for route in app.routes if getattr(route, "path", None) != _PATH]
    app.include_router(router)
