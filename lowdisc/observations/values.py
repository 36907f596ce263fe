"""A design with the values that go with it, as requests state them. `samples` makes them arrays."""

import hashlib
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    Discriminator,
    Field,
    PlainSerializer,
    PlainValidator,
    Tag,
    WithJsonSchema,
    model_validator,
)

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.model import Model
from lowdisc.points.design import Design
from lowdisc.problems.models import Problem

MAX_MAGNITUDE = 1e150
"""Variances are squares, which must be finite too."""


def _place(index: tuple[int, ...]) -> str:
    names = ("replication", "row", "column") if len(index) == 3 else ("row", "column")
    return ", ".join(f"{name} {i}" for name, i in zip(names, index, strict=False)) + " (counting from 0)"


def check_finite(array: Floats, field: str = "") -> None:
    """Refuse NaN, infinities and numbers too large to square, naming the first one's row."""
    if not (array.min() >= -MAX_MAGNITUDE and array.max() <= MAX_MAGNITUDE):
        index = np.unravel_index(np.argmin(np.abs(array) <= MAX_MAGNITUDE), array.shape)
        raise InvalidRequest(
            f"{field}{': ' if field else ''}{_place(tuple(map(int, index)))} is {array[index]}, but every "
            f"number must be finite and within ±{MAX_MAGNITUDE:g}; correct that row"
        )


def _first_fault(nested: Any, index: tuple[int, ...], model: Any) -> str | None:
    """Where `nested` first differs in form from `model`, its first sibling, or holds no number."""
    if isinstance(model, list | tuple) and len(index) < 3:
        if not isinstance(nested, list | tuple) or len(nested) != len(model):
            return f"{_place(index)} must be a list of {len(model)}, like the first"
        faults = (_first_fault(item, (*index, i), model[0]) for i, item in enumerate(nested))
        return next(filter(None, faults), None)
    if isinstance(nested, int | float) and abs(nested) <= MAX_MAGNITUDE:
        return None
    return f"{_place(index)} is {'null' if nested is None else repr(nested)[:40]}, not a finite number"


def unmasked(values: Any) -> Any:
    """With NaN for what a masked array lacks. NumPy's conversions would expose the numbers under the mask."""
    if isinstance(values, np.ma.MaskedArray) and values.dtype.kind in "fiub":
        return np.ma.filled(values.astype(float), np.nan)
    return values


def as_numbers(nested: Any) -> Floats:
    """A nested list or an array as finite float64, with one to three axes."""
    try:
        array = np.asarray(unmasked(nested))
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "fiub":
        listed = isinstance(nested, list | tuple)
        if fault := _first_fault(nested, (), nested) if listed else "expected a list of real numbers":
            raise InvalidRequest(fault)
    if not 1 <= array.ndim <= 3 or array.size == 0:
        raise InvalidRequest(f"expected numbers in lists nested 1 to 3 deep, not the shape {array.shape}")
    array = np.ascontiguousarray(array, np.float64)
    check_finite(array)
    return array


def fingerprint(array: Floats) -> str:
    """A digest of the numbers and their shape."""
    digest = hashlib.sha256(str(array.shape).encode())
    digest.update(np.ascontiguousarray(array, "<f8").data)
    return digest.hexdigest()[:32]


Inline = Annotated[
    Any,
    PlainValidator(as_numbers),
    PlainSerializer(lambda array: array.tolist(), when_used="json"),
    WithJsonSchema({"type": "array", "items": {}, "description": "Numbers, in lists nested up to 3 deep."}),
]
"""Numbers in the request itself. Validated, they are a float64 array."""


@dataclass(frozen=True)
class Upload:
    """The numbers of a file, which may hold an index and the points beside the values."""

    numbers: Floats
    names: tuple[str, ...] | None = None
    """The header of each column."""


class ArrayRef(Model):
    """An array that `POST /v1/arrays` has stored."""

    array: str = Field(min_length=1, max_length=200)
    columns: tuple[int | str, ...] | None = Field(None, min_length=1)
    """Take exactly these columns, by header or by number from 0."""


class ProblemValues(Model):
    """The values of a built-in problem, which are computed on the design."""

    problem: Problem


def _form(value: Any) -> str:
    if isinstance(value, ProblemValues) or (isinstance(value, dict) and "problem" in value):
        return "built-in"
    return "stored" if isinstance(value, ArrayRef | dict) else "inline"


_Given = Annotated[Inline, Tag("inline")] | Annotated[ArrayRef, Tag("stored")]
Given = Annotated[
    _Given, Discriminator(lambda value: "stored" if isinstance(value, ArrayRef | dict) else "inline")
]
"""Numbers that the user has: a nested list, or a stored array."""
Values = Annotated[_Given | Annotated[ProblemValues, Tag("built-in")], Discriminator(_form)]


class Sample(Model):
    """A function's values on a design."""

    design: Design
    values: Values
    """Of shape [replications ×] n [× outputs]: a nested list, `{"array": id}` or `{"problem": {…}}`."""
    x: Given | None = None
    """The points as the user has them, row for row with `values`. They may be rounded, and in any order."""

    @model_validator(mode="after")
    def _check_points(self) -> Self:
        if self.x is not None and isinstance(self.values, ProblemValues):
            raise ValueError("x: a built-in problem is evaluated at the design's own points; leave x out")
        return self
