"""Checking a request with its own model before the service sees it."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from lowdisc.errors import InvalidRequest

_SHOWN = 5


@contextmanager
def validating() -> Iterator[None]:
    """Raise a model's complaints as `InvalidRequest`, as the service would."""
    try:
        yield
    except ValidationError as error:
        faults = []
        for fault in error.errors()[:_SHOWN]:
            field, message = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
            message = "unknown field" if fault["type"] == "extra_forbidden" else message
            faults.append(f"{field}: {message}" if field else message)
        raise InvalidRequest("; ".join(faults)) from None
