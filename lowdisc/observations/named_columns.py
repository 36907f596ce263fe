"""Finding named inputs among the columns of a file, a data frame or a mapping, in any order."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from lowdisc.errors import InvalidRequest
from lowdisc.observations.upload import Upload
from lowdisc.observations.values import ArrayRef, Given, Sample, gradients_in
from lowdisc.points.inputs import Inputs


def _lacking(field: str, names: Sequence[str], found: Sequence[Any], remedy: str) -> InvalidRequest:
    absent = [name for name, one in zip(names, found, strict=True) if not one]
    more = f" and {len(absent) - 1} more" * (len(absent) > 1)
    return InvalidRequest(f"{field}: it has some inputs by name, but not `{absent[0]}`{more}; {remedy}")


def input_places(table: Upload, names: Sequence[str], field: str, strict: bool = True) -> list[int] | None:
    """The columns with these headers, or None if there is none. Only some are an error, if `strict`."""
    if table.names is None:
        return None
    # An apostrophe is what keeps a name such as `-dT` from being a formula.
    found = [table.find(name) or table.find(f"'{name}") for name in names]
    # Case does not count in a header, unless it is what tells two inputs apart.
    exact = {place for name in names for place in table.find(name) if table.names[place] == name}
    found = [
        [place for place in places if table.names[place] == name or place not in exact]
        for name, places in zip(names, found, strict=True)
    ]
    if not all(found):
        if strict and any(found):
            raise _lacking(field, names, found, "add that column, or choose the columns with `columns`")
        return None
    places = [one[0] for one in found]
    for name, own in zip(names, found, strict=True):
        if len(own) > 1 or places.count(own[0]) > 1:
            raise InvalidRequest(f"{field}: the headers do not say which column is `{name}`; use exact names")
    return places


def by_name(given: Given, inputs: Inputs | None, files: Callable[[str], Upload], field: str) -> Given:
    """Points, with the inputs' columns chosen if they are a file whose headers name them."""
    if inputs is None or not isinstance(given, ArrayRef) or given.columns is not None:
        return given
    places = input_places(files(given.array), inputs.names, field)
    return given if places is None else ArrayRef(array=given.array, columns=tuple(places))


def points_among(values: Any, inputs: Inputs | None, files: Callable[[str], Upload], field: str) -> Any:
    """The inputs' columns in a file of values, if it has them, and otherwise None."""
    if inputs is None or not isinstance(values, ArrayRef):
        return None
    places = input_places(files(values.array), inputs.names, field, strict=values.columns is None)
    return places and ArrayRef(array=values.array, columns=tuple(places))


def with_named_points(sample: Sample, files: Callable[[str], Upload], prefix: str) -> Sample:
    """The sample, with `x` chosen by the inputs' names from its own file or from that of the values."""
    inputs = sample.design.input_set if sample.design else sample.input_set
    if inputs is None:
        return sample
    if isinstance(gradients := gradients_in(sample), ArrayRef) and gradients.array != getattr(
        sample.values, "array", None
    ):
        named = by_name(gradients, inputs, files, f"{prefix}gradients")
        # Among other numbers, the inputs' names head the points and not the derivatives.
        if files(gradients.array).width < 2 * len(inputs.inputs):
            sample = sample.model_copy(update={"gradients": named})
    if sample.x is not None:
        return sample.model_copy(update={"x": by_name(sample.x, inputs, files, f"{prefix}x")})
    x = points_among(sample.values, inputs, files, f"{prefix}values")
    if x is None and sample.design is None:
        raise InvalidRequest(
            f"{prefix}x: give the points, or a table of values with a column for each input, such as "
            f"`{inputs.names[0]}`, or the design"
        )
    return sample.model_copy(update={"x": x})


def in_input_order(x: Any, inputs: Inputs | None) -> Any:
    """A data frame, or a mapping from the inputs' names to their values, as an array. All else as it is."""
    if inputs is None or not (isinstance(x, Mapping) or hasattr(x, "columns")) or isinstance(x, ArrayRef):
        return x
    keys = set(x if isinstance(x, Mapping) else x.columns)
    found = [name in keys for name in inputs.names]
    if not all(found):
        if any(found) and not (isinstance(x, Mapping) and keys & {"array", "generator"}):
            raise _lacking("x", inputs.names, found, "give them all")
        return x
    try:
        return np.column_stack(np.broadcast_arrays(*(np.atleast_1d(x[name]) for name in inputs.names)))
    except ValueError:
        raise InvalidRequest("x: each input needs one value, or as many as the others") from None
