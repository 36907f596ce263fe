"""A function's runs as requests state them: inline numbers, stored arrays or a built-in problem.

`samples.gather` makes `Observations` of them.
"""

import hashlib
from numbers import Real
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
from lowdisc.observations.upload import MAX_MAGNITUDE
from lowdisc.points.design import Design
from lowdisc.points.inputs import MayHaveInputs
from lowdisc.problems.models import Problem

_MAX_FILLED = 1 << 23


def position(index: tuple[int, ...]) -> str:
    """An entry of an array, for a message."""
    names = ("replication", "row", "column") if len(index) == 3 else ("row", "column")
    return ", ".join(f"{name} {i}" for name, i in zip(names, index, strict=False)) + " (counting from 0)"


def check_finite(array: Floats, field: str = "", missing: bool = False) -> None:
    """Refuse infinities, numbers too large to square and, unless `missing`, NaN. The error names the row."""
    if array.min() >= -MAX_MAGNITUDE and array.max() <= MAX_MAGNITUDE:
        return
    bad = np.abs(array) > MAX_MAGNITUDE if missing else ~(np.abs(array) <= MAX_MAGNITUDE)
    if bad.any():
        index = np.unravel_index(np.argmax(bad), array.shape)
        raise InvalidRequest(
            f"{field}{': ' if field else ''}{position(tuple(map(int, index)))} is {array[index]}, but every "
            f"number must be finite and within ±{MAX_MAGNITUDE:g}; correct that row"
        )


def _fill_failed(nested: Any, depth: int = 0) -> Any:
    """With NaN for each None. A None beside lists stands for a whole row of them."""
    if not isinstance(nested, list | tuple) or depth == 3:
        return np.nan if nested is None else nested
    width = next((len(item) for item in nested if isinstance(item, list | tuple)), None)
    if width is None or width * len(nested) > _MAX_FILLED:
        return [np.nan if item is None else item for item in nested]
    return [[np.nan] * width if item is None else _fill_failed(item, depth + 1) for item in nested]


def _first_fault(nested: Any, index: tuple[int, ...], model: Any) -> str | None:
    """Where `nested` first differs in form from `model`, its first sibling, or holds no number."""
    if isinstance(model, list | tuple) and len(index) < 3:
        if not isinstance(nested, list | tuple) or len(nested) != len(model):
            return f"{position(index)} must be a list of {len(model)}, like the first"
        faults = (_first_fault(item, (*index, i), model[0]) for i, item in enumerate(nested))
        return next(filter(None, faults), None)
    if isinstance(nested, int | float) and not abs(nested) > MAX_MAGNITUDE:
        return None
    return f"{position(index)} is {'null' if nested is None else repr(nested)[:40]}, not a finite number"


def unmasked(values: Any) -> Any:
    """With NaN for what a masked array lacks. NumPy's conversions would expose the numbers under the mask."""
    if isinstance(values, np.ma.MaskedArray) and values.dtype.kind in "fiub":
        return np.ma.filled(values.astype(float), np.nan)
    return values


def _has_text(nested: Any, depth: int = 0) -> bool:
    if not isinstance(nested, list | tuple) or depth == 64:  # NumPy has no more axes.
        return False
    kinds = set(map(type, nested))
    return str in kinds or (bool(kinds & {list, tuple}) and any(_has_text(one, depth + 1) for one in nested))


def _as_array(nested: Any) -> Any:
    try:
        # With one string among them, NumPy would give every number the room of the longest.
        return np.asarray(None if _has_text(nested) else unmasked(nested))
    except ValueError:
        return np.asarray(None)


def as_numbers(nested: Any, missing: bool = False) -> Floats:
    """A nested list or an array as float64, with one to three axes.

    Every number must be finite. With `missing`, None, NaN and masked entries are allowed, and become NaN.
    """
    array = _as_array(nested)
    if array.dtype.kind == "O" and array.ndim and not isinstance(nested, list | tuple):
        nested = array.tolist()
        array = _as_array(nested)
    if array.dtype.kind == "O" and missing:
        nested = _fill_failed(nested)
        array = _as_array(nested)
    if array.dtype.kind not in "fiub":
        listed = isinstance(nested, list | tuple)
        if fault := _first_fault(nested, (), nested) if listed else "expected a list of real numbers":
            raise InvalidRequest(fault)
    if not 1 <= array.ndim <= 3 or array.size == 0:
        raise InvalidRequest(f"expected numbers in lists nested 1 to 3 deep, not the shape {array.shape}")
    array = np.ascontiguousarray(array, np.float64)
    check_finite(array, missing=missing)
    return array


class Fingerprint:
    """The `fingerprint` of an array of this shape, whose numbers are added in C order."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._digest = hashlib.sha256(str(shape).encode())

    def add(self, numbers: Floats) -> Self:
        if np.isnan(numbers.min()):
            numbers = np.where(np.isnan(numbers), np.nan, numbers)
        self._digest.update(np.ascontiguousarray(numbers, "<f8").data)
        return self

    @property
    def text(self) -> str:
        return self._digest.hexdigest()[:32]


def fingerprint(array: Floats) -> str:
    """A digest of the numbers and their shape. All NaNs count as equal, whatever their bits."""
    return Fingerprint(array.shape).add(array).text


def to_lists(array: Floats) -> Any:
    """Nested lists for JSON, with None for NaN."""
    return (np.where(np.isnan(array), np.array(None), array) if np.isnan(array.min()) else array).tolist()


Inline = Annotated[
    Any,
    PlainValidator(lambda nested: as_numbers(nested)),
    PlainSerializer(to_lists, when_used="json"),
    WithJsonSchema({"type": "array", "items": {}, "description": "Numbers, in lists nested up to 3 deep."}),
]
"""Finite numbers in the request itself. Validated, they are a float64 array."""
InlineWithGaps = Annotated[
    Any,
    PlainValidator(lambda nested: as_numbers(nested, missing=True)),
    PlainSerializer(to_lists, when_used="json"),
    WithJsonSchema(
        {
            "type": "array",
            "items": {},
            "description": "Numbers, in lists nested up to 3 deep. `null` is a failed run.",
        }
    ),
]
"""The same, where NaN, or null in JSON, marks a failed run."""


class ArrayRef(Model):
    """An array that `POST /v1/arrays` has stored."""

    array: str = Field(min_length=1, max_length=200)
    columns: tuple[int | str, ...] | None = Field(None, min_length=1)
    """These columns, by header or by their place in the file, from 0. The others may still order the rows."""


class ProblemValues(Model):
    """The values of a built-in problem, which are computed on the design."""

    problem: Problem


def _form(value: Any) -> str:
    if isinstance(value, ProblemValues) or (isinstance(value, dict) and "problem" in value):
        return "built-in"
    return "stored" if isinstance(value, ArrayRef | dict) else "inline"


def _noise_form(value: Any) -> str:
    return "variance" if isinstance(value, Real) else _form(value)


_Stored = Annotated[ArrayRef, Tag("stored")]
_WithGaps = Annotated[InlineWithGaps, Tag("inline")]
Given = Annotated[
    Annotated[Inline, Tag("inline")] | _Stored,
    Discriminator(lambda value: "stored" if isinstance(value, ArrayRef | dict) else "inline"),
]
"""Finite numbers that the user has: a nested list, or a stored array."""
Values = Annotated[_WithGaps | _Stored | Annotated[ProblemValues, Tag("built-in")], Discriminator(_form)]
"""A function's values: a nested list, a stored array, or a built-in problem."""
Noise = Annotated[
    Annotated[float, Field(ge=0, le=MAX_MAGNITUDE), Tag("variance")] | _WithGaps | _Stored,
    Discriminator(_noise_form),
]
"""The variance of the values' noise: one number, or one for each run."""


class Sample(MayHaveInputs):
    """A function's runs: its values on a design, or at any points, whose distribution `inputs` may give."""

    design: Design | None = None
    """The design whose points were run. Leave it out for any other points, and give those as `x`."""
    values: Values
    """Of shape [replications ×] n [× outputs]: a nested list, `{"array": id}` or `{"problem": {…}}`."""
    x: Given | None = None
    """The points, row for row with `values`. Those of a design may be rounded, and in any order."""
    noise: Noise | None = None
    """The variance of the values' noise: one number, one for each run, or one for each value."""

    @model_validator(mode="after")
    def _check_points(self) -> Self:
        if self.design is not None and self.inputs is not None:
            raise ValueError("inputs: with a design, give them as one of its fields")
        if isinstance(self.values, ProblemValues):
            if self.design is None:
                raise ValueError("design: a built-in problem is evaluated on a design; give one")
            if self.x is not None:
                raise ValueError("x: a built-in problem is evaluated at the design's own points; leave x out")
        elif self.design is None and self.x is None and self.inputs is None:
            raise ValueError("design: give the design on which the values were computed, or the points as x")
        return self


Gradients = Annotated[
    _WithGaps | _Stored,
    Discriminator(lambda value: "stored" if isinstance(value, ArrayRef | dict) else "inline"),
]
"""Derivatives that the user has, of which any may be missing."""


class GradientSample(Sample):
    """A function's runs, which may have given its derivatives too."""

    gradients: Gradients | None = None
    """Of shape n [× outputs] × dimension, row for row with `values`, with respect to the points' own
    coordinates. `null` is a derivative that is not known."""

    @model_validator(mode="after")
    def _check_gradients(self) -> Self:
        if self.gradients is not None and isinstance(self.values, ProblemValues):
            raise ValueError("gradients: a built-in problem has none; give your own values with them")
        return self


def gradients_in(sample: Sample) -> Any:
    """A sample's `gradients`, or None."""
    return sample.gradients if isinstance(sample, GradientSample) else None
