"""What can be asked of a stored surrogate: predictions, and an extension by more runs."""

from collections.abc import Container
from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from lowdisc.errors import InvalidRequest
from lowdisc.model import Model, Request
from lowdisc.observations.values import Given, Noise, Values
from lowdisc.points.design import Design

Count = Annotated[int, Field(ge=1, le=1 << 40)]


class _Intervals(Model):
    variance: bool = False
    """Also give the function's `variance`, without the nugget, and the interval `lower` to `upper`."""
    confidence: float = Field(0.95, gt=0, lt=1)


class PredictRequest(_Intervals):
    """Predict at a few points, at once."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"x": [[0.1, 0.2, 0.3]], "variance": True}]})

    x: Given
    """One point a row, in the same coordinates as the runs."""
    covariance: bool = False
    """Also give the covariance between the points."""
    gradient: bool = False
    """Also give the gradient of the mean."""


class BulkRequest(_Intervals, Request):
    """Predict at many points, into arrays."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"surrogate": "ID", "design": {"generator": "sobol", "n": 4096, "dimension": 3}}]
        }
    )

    surrogate: str = Field(min_length=1, max_length=200)
    x: Given | None = None
    """The points, one a row."""
    array: str | None = Field(None, min_length=1, max_length=200)
    """Or the id of an array of them."""
    design: Design | None = None
    """Or a design."""

    @model_validator(mode="after")
    def _check_points(self) -> Self:
        if sum(given is not None for given in (self.x, self.array, self.design)) != 1:
            raise ValueError("give the points as exactly one of x, array and design")
        return self


class ExtendRequest(Request):
    """Fit again with more runs: on the design's next rows, or at any points."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"values": {"problem": {"name": "algebraic"}}}]}
    )

    values: Values
    """Of the new runs."""
    count: Count | None = None
    """How many of the design's next rows. By default one for each value, or for a problem as many again."""
    x: Given | None = None
    """The new runs' points. They may be the design's next, rounded and in any order, or any others."""
    noise: Noise | None = None
    """The variance of their noise. If all earlier runs had the same, by default that."""


NOT_KEPT = ("gradients", "fidelities")
"""What a surrogate does not keep of its data. Its result has each of these fields if its request had."""


def check_extensible(fields: Container[str]) -> None:
    """Refuse to extend a surrogate whose result has these fields, if that would lose some of its data."""
    if lost := [name for name in NOT_KEPT if name in fields]:
        raise InvalidRequest(
            f"this surrogate was fitted with {' and '.join(lost)}, which an extension would lose; "
            "fit all runs anew"
        )
