"""What tells a resource from others in a list: its problem, its generator, and the names of its columns."""

from typing import Any

from pydantic_core import from_json

_MOST_NAMES, _LONGEST = 20, 100
_LARGEST_DOCUMENT = 4 << 20

# Where a document may have each label. The first place that has it counts.
_VALUES = {
    "problem": ("request.values.problem.name", "request.problem.name"),
    "generator": ("design.generator", "request.design.generator", "request.generator"),
    "surrogate": ("surrogate", "request.surrogate"),
    "campaign": ("campaign",),
    "family": ("family",),
    "weights": ("request.weights.type",),
    "dimension": ("request.design.dimension", "request.dimension"),
    "replications": ("replications",),
    "evaluations": ("evaluations",),
}
_LISTS = {
    "input_names": ("inputs", "request.design.inputs", "columns.x"),
    "output_names": ("outputs", "columns.outputs"),
    "columns": ("columns",),
    "methods": ("curves",),
}


def _at(value: Any, place: str) -> Any:
    for name in place.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _text(value: Any) -> str | None:
    return value[:_LONGEST] if isinstance(value, str) else None


def _value(value: Any) -> str | int | None:
    return value if isinstance(value, int) else _text(value)


def _names(value: Any) -> list[str | None] | None:
    """Of a list of names, or of objects with names. Columns that are known by their numbers have none."""
    first = value[:_MOST_NAMES] if isinstance(value, list) else []
    names = [_text(one.get("name", one.get("label")) if isinstance(one, dict) else one) for one in first]
    return None if None in names else names


def labels(document: bytes | memoryview) -> dict[str, Any]:
    """The labels that a resource's JSON has.

    >>> labels(b'{"inputs": [{"name": "gap"}], "columns": {"outputs": [3]}, "family": "fast"}')
    {'family': 'fast', 'input_names': ['gap']}
    """
    if len(document) > _LARGEST_DOCUMENT or document[:1] != b"{":
        return {}
    fields, found = from_json(bytes(document)), {}
    for table, read in ((_VALUES, _value), (_LISTS, _names)):
        for label, places in table.items():
            if value := next(filter(None, (read(_at(fields, place)) for place in places)), None):
                found[label] = value
    return found
