"""A model's complaints as one message, the same from every interface."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from lowdisc.errors import InvalidRequest

SomeModel = TypeVar("SomeModel", bound=BaseModel)
Fault = Mapping[str, Any]

_SHOWN = 5
_LONGEST_REPORT = 8000
_PLAIN = {
    "extra_forbidden": "unknown field; Python's help and the service's /docs list the fields",
    "tuple_type": "Input should be a list",
    "model_type": "Input should be an object with fields, {…}",
    "model_attributes_type": "Input should be an object with fields, {…}",
}
"""In place of the messages that speak of Python's types."""


def _field(fault: Fault, given: Any) -> str:
    """The place of a fault, such as weights.gamma[1], without pydantic's labels for union members."""
    field = ""
    for count, part in enumerate(fault["loc"], 1):
        missing = count == len(fault["loc"]) and fault["type"] == "missing"
        if isinstance(given, list) and isinstance(part, int):
            field, given = f"{field}[{part}]", given[part] if part < len(given) else None
        elif isinstance(given, dict) and (part in given or missing):
            field, given = f"{field}.{part}", given.get(part)
    return field.lstrip(".") or ("" if fault["type"] == "value_error" else "body")


def _sentence(field: str, fault: Fault) -> str:
    message = _PLAIN.get(fault["type"]) or str(fault["msg"]).removeprefix("Value error, ")
    if fault["type"] == "union_tag_not_found":
        tag = message.split("'")[1]
        field, message = tag if field == "body" else f"{field}.{tag}", "Field required"
    return f"{field}: {message}" if field and not message.startswith(f"{field}:") else message


def describe(faults: Iterable[tuple[str, Fault]], count: int) -> str:
    """The first few of `count` faults, each given with its field."""
    shown = [_sentence(*one) for one in islice(faults, _SHOWN)] or ["body: invalid"]
    rest = f"; and {count - len(shown)} more" if count > len(shown) else ""
    return "; ".join(dict.fromkeys(shown)) + rest


def _kind(error: ValidationError) -> type[InvalidRequest]:
    """The class that a validator raised, so that its code is kept."""
    if error.error_count() > _SHOWN:
        return InvalidRequest
    cause = error.errors(include_input=False)[0].get("ctx", {}).get("error")
    return type(cause) if isinstance(cause, InvalidRequest) else InvalidRequest


def parse(model: type[SomeModel], given: Any) -> SomeModel:
    """`given` as that model, or `InvalidRequest`."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        # `error.errors()` would build a dictionary for each of a million faults.
        report = error.json(include_url=False, include_context=False, include_input=False)[:_LONGEST_REPORT]
        faults = [one for one in from_json(report, allow_partial=True) if "msg" in one]
        # A list whose entries are all refused is not also too short.
        holders = [one["loc"][:end] for one in faults for end in range(len(one["loc"]))]
        kept = [one for one in faults if one["type"] != "too_short" or one["loc"] not in holders]
        count = error.error_count() - len(faults) + len(kept)
        raise _kind(error)(describe(((_field(one, given), one) for one in kept), count)) from None
