"""The calls of the service's OpenAPI document, with their examples and their fields."""

from collections.abc import Iterator
from typing import Any, NamedTuple

Place = tuple[str | int, ...]


class Call(NamedTuple):
    method: str
    path: str
    example: dict[str, Any]
    """Its `query`, and its `body` if it has one."""
    schema: dict[str, Any]
    """Of `example`."""


def _resolved(document: Any, schema: dict[str, Any]) -> dict[str, Any]:
    return document["components"]["schemas"].get(schema.get("$ref", "").rpartition("/")[2], schema)


def calls(document: Any) -> Iterator[Call]:
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            query = [one for one in operation.get("parameters", ()) if one["in"] == "query"]
            example = {"query": {one["name"]: one["example"] for one in query if "example" in one}}
            fields = {"query": {"properties": {one["name"]: one["schema"] for one in query}}}
            if media := operation.get("requestBody", {}).get("content", {}).get("application/json"):
                fields["body"] = media["schema"]
                example["body"] = media.get("example") or _resolved(document, media["schema"])["examples"][0]
            yield Call(method.upper(), path, example, {"properties": fields})


def _branches(document: Any, schema: dict[str, Any]) -> Iterator[dict[str, Any]]:
    schema = _resolved(document, schema)
    yield schema
    for branch in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from _branches(document, branch)


def _suits(fields: dict[str, Any], value: dict[str, Any]) -> bool:
    return all(name in fields and fields[name].get("const", one) == one for name, one in value.items())


def sizes(
    document: Any, schema: dict[str, Any], value: Any, place: Place = ()
) -> Iterator[tuple[Place, int]]:
    """The whole numbers that an example has or could have, each with the most that it may be."""
    for branch in _branches(document, schema):
        if branch.get("type") == "integer":
            yield place, int(branch.get("maximum", 1 << 40))
        elif isinstance(value, dict) and _suits(fields := branch.get("properties", {}), value):
            for name, field in fields.items():
                yield from sizes(document, field, value.get(name), (*place, name))
        elif isinstance(value, list) and value and "items" in branch:
            yield from sizes(document, branch["items"], value[-1], (*place, len(value) - 1))


def replaced(value: Any, place: Place, new: Any) -> Any:
    """A copy of a JSON value with another at one place."""
    if not place:
        return new
    copy = value.copy()
    copy[place[0]] = replaced(value[place[0]], place[1:], new) if place[1:] else new
    return copy
