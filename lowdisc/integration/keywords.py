"""The keywords of `lowdisc.integrate` and `Client.integrate`, checked once for both. It loads no Numba."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal, Self, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from lowdisc.common.keywords import stated
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.generators import AnyGenerator
from lowdisc.integration.options import IntegralOptions, Method, Periodization, Tolerance
from lowdisc.model import Device
from lowdisc.observations.functions import checked_values, refuse_points
from lowdisc.points.design import MEASURE_FIELDS, Design, MeasureName, PathConstruction
from lowdisc.points.inputs import InputsLike
from lowdisc.problems.models import AnyProblem
from lowdisc.surrogates.model.interface import BaseSurrogate
from lowdisc.surrogates.model.keywords import Data, Function

Integrand = Function | AnyProblem | Data | BaseSurrogate


class RuleKeywords(TypedDict, total=False):
    """The keywords that `StoppingRule` and `integrate` share. None means the default."""

    dimension: int | None
    abs_tol: float | Sequence[float | None] | None
    rel_tol: float | Sequence[float | None] | None
    ratios: Sequence[Sequence[int]] | None
    control_means: ArrayLike | None
    expensive: bool | None
    method: Method | None
    confidence: float | None
    periodization: Literal["auto"] | Periodization | None
    periodic: bool | None
    seed: int | None
    min_n: int | None
    max_n: int | None
    replications: int | None
    generator: str | AnyGenerator | None
    measure: MeasureName | None
    lower: ArrayLike | None
    upper: ArrayLike | None
    construction: PathConstruction | None
    inputs: InputsLike | None
    correlation: ArrayLike | None
    device: Device | None


class IntegralKeywords(RuleKeywords, total=False):
    """The keywords of `lowdisc.integrate` and `Client.integrate`."""

    design: Design | Mapping[str, Any] | None
    x: Data | None
    columns: Sequence[int | str] | int | str | None
    sequential: bool | None
    batch: int | None


@dataclass(frozen=True)
class Call:
    """The arguments of one call of `integrate`, with the options apart from the data."""

    options: IntegralOptions
    values: Any
    """A function, a problem or data. A file with chosen columns is `{"array": file, "columns": […]}`."""
    x: Any
    batch: int | None
    device: Device | None
    rule_keywords: dict[str, Any]
    """For `StoppingRule`, if there is no design. They lack the device."""

    @classmethod
    def parse(cls, values: Any, keywords: IntegralKeywords) -> Self:
        """Raises `InvalidRequest` for keywords that are unknown, or that contradict each other."""
        given = stated(**keywords)
        if callable(values):
            refuse_points(given)
        x, columns, batch, device = (given.pop(name, None) for name in ("x", "columns", "batch", "device"))
        of_function = {name: given.pop(name) for name in (*MEASURE_FIELDS, "periodic") if name in given}
        options = parse(IntegralOptions, given)
        for name in (name for name, value in of_function.items() if value is not False):
            if options.design is not None:
                raise InvalidRequest(f"{name}: the design settles the points; leave out one of the two")
            if not callable(values):
                raise InvalidRequest(f"{name}: it is for a function; a problem or a design has its own")
        if batch is not None and batch < 1:
            raise InvalidRequest(f"batch: must be at least 1, not {batch}")
        if columns is not None:
            if not isinstance(values, str | PathLike | bytes):
                raise InvalidRequest("columns: they choose from a file; give its path, or leave them out")
            values = {"array": values, "columns": [columns] if isinstance(columns, int | str) else [*columns]}
        of_rule = {name: value for name, value in options if name in Tolerance.model_fields}
        return cls(options, values, x, batch, device, of_rule | of_function)


def in_batches(function: Function, batch: int | None, xp: Any = np) -> Function:
    """The same function, called on at most `batch` points at a time."""
    if batch is None:
        return function

    def batched(x: Any) -> Any:
        parts: list[Any] = []
        for begin in range(0, len(x), batch):
            some = x[begin : begin + batch]
            # Copied, since a function may write its next values to the same array.
            parts.append(checked_values(function(some), some, xp).copy())
            if (outputs := parts[-1].shape[1]) != parts[0].shape[1]:
                raise InvalidRequest(
                    f"values: there are {outputs} outputs, but earlier ones had {parts[0].shape[1]}"
                )
        return xp.concatenate(parts)

    return batched
