"""The stored form of a model that is made of others."""

from collections.abc import Iterable
from typing import Any

from lowdisc.surrogates.model.base import Arrays

State = tuple[dict[str, Any], Arrays]
"""JSON and named arrays."""


def nest(states: Iterable[State]) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The parts' JSON, and their arrays under names such as `0.weights`."""
    settings: list[dict[str, Any]] = []
    arrays: dict[str, Any] = {}
    for number, (own, named) in enumerate(states):
        settings.append(own)
        arrays |= {f"{number}.{name}": array for name, array in named.items()}
    return settings, arrays


def unnest(settings: list[dict[str, Any]], arrays: Arrays) -> list[State]:
    """The states that `nest` was given."""
    parts: list[dict[str, Any]] = [{} for _ in settings]
    for name, array in arrays.items():
        number, dot, own = name.partition(".")
        if dot and number.isdecimal():
            parts[int(number)][own] = array
    return list(zip(settings, parts, strict=True))
