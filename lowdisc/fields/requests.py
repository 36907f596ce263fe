"""What describes a random field."""

from collections.abc import Sequence
from math import prod
from typing import Annotated, Any, Literal, Self, TypedDict

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ConfigDict, Field, model_validator

from lowdisc.errors import InvalidRequest, PastLimit
from lowdisc.model import Model, Request
from lowdisc.observations.values import Given

CovarianceName = Literal["matern", "exponential", "gaussian"]
FieldModel = Literal["lognormal", "normal", "affine", "periodic"]
FieldMethod = Literal["karhunen_loeve", "circulant"]

MAX_MODES = 2000
MAX_MODE_VALUES = 1 << 27
"""Of Karhunen–Loève modes × points."""
MAX_EMBEDDING = 1 << 25
"""The points of a circulant embedding, before or after padding."""
DEFAULT_KEEP = 0.95

_Size = Annotated[float, Field(ge=1e-50, le=1e50)]
_ByAxis = _Size | Annotated[tuple[_Size, ...], Field(min_length=1, max_length=3)]


class FieldKeywords(TypedDict, total=False):
    """The keywords of `lowdisc.random_field` and `Client.random_field`. None means the default."""

    length: float | Sequence[float] | None
    covariance: CovarianceName | None
    smoothness: float | None
    variance: float | None
    model: FieldModel | None
    mean: float | None
    modes: int | None
    keep: float | None
    weights: ArrayLike | None
    grid: int | Sequence[int] | None
    extent: float | Sequence[float] | None
    method: FieldMethod | None


class FieldOptions(Model):
    """All that a request says but its points and their weights."""

    length: _ByAxis
    """The correlation length: one number, or one for each axis."""
    covariance: CovarianceName = "matern"
    smoothness: float | None = Field(None, ge=0.1, le=30)
    """Matérn's ν; by default 1.5."""
    variance: _Size = 1
    """At each point; for the lognormal model, of the logarithm."""
    model: FieldModel = "lognormal"
    mean: float | None = Field(None, ge=-1e50, le=1e50)
    """By default 1 for `affine` and `periodic`, and else 0. For the lognormal model, of the logarithm."""
    modes: int | None = Field(None, ge=1)
    """The most modes."""
    keep: float | None = Field(None, gt=0, le=1)
    """The share of the variance to keep, by the fewest modes. Given neither, 0.95, or all if circulant."""
    grid: tuple[Annotated[int, Field(ge=2)], ...] | None = Field(None, min_length=1, max_length=3)
    """In place of `points`, the numbers of points along the axes of a regular grid."""
    extent: _ByAxis | None = None
    """The grid runs from 0 to this along each axis, both ends included; by default 1."""
    method: FieldMethod | None = None
    """By default `circulant` on a grid, and else `karhunen_loeve`."""

    @model_validator(mode="before")
    @classmethod
    def _one_axis(cls, fields: Any) -> Any:
        single = isinstance(fields, dict) and isinstance(fields.get("grid"), int | np.integer)
        return fields | {"grid": (fields["grid"],)} if single else fields

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        if self.smoothness is not None and self.covariance != "matern":
            raise InvalidRequest(f"smoothness: only the Matérn covariance has one, not the {self.covariance}")
        if self.grid is None and (self.extent is not None or self.method == "circulant"):
            name = "method: circulant" if self.extent is None else "extent: it"
            raise InvalidRequest(f"{name} is for a regular grid; give `grid` in place of the points")
        if self.grid is not None:
            for name in ("length", "extent"):
                self.by_axis(name, len(self.grid))
            if self.circulant and prod(2 * count - 2 for count in self.grid) > MAX_EMBEDDING:
                raise PastLimit(
                    f"grid: with each side doubled, it may have {MAX_EMBEDDING:,} points; take fewer"
                )
        if not self.circulant and (self.modes or 0) > MAX_MODES:
            raise PastLimit(f"modes: the limit is {MAX_MODES}; for more, take a grid's circulant embedding")
        return self

    @property
    def circulant(self) -> bool:
        return self.grid is not None and self.method != "karhunen_loeve"

    def by_axis(self, name: str, axes: int) -> tuple[float, ...]:
        """`length` or `extent`, with one number for each axis."""
        given = getattr(self, name) or 1.0
        if isinstance(given, tuple) and len(given) not in (1, axes):
            raise InvalidRequest(f"{name}: give one number, or one for each of the {axes} axes")
        return tuple(np.broadcast_to(given, axes).tolist())

    def most_modes(self, points: int) -> int:
        """The most Karhunen–Loève modes that may be computed on so many points."""
        most = MAX_MODE_VALUES // max(points, 32)
        if most < min(self.modes or 32, points):
            raise PastLimit(
                f"modes: the limit is {MAX_MODE_VALUES:,} modes × points, which on {points:,} points is "
                f"{most} modes; take fewer of either"
            )
        return min(self.modes or MAX_MODES, most, points)


class FieldRequest(FieldOptions, Request):
    """The modes of a random field with a given covariance, on a mesh's points or on a regular grid."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"points": [[0, 0], [0, 1], [1, 0], [0.5, 0.5]], "length": 0.5}]}
    )

    points: Given | None = None
    """Of shape count × 1, 2 or 3: a nested list, or `{"array": id}`."""
    weights: Given | None = None
    """The length, area or volume that each point stands for. By default it is estimated from the points."""

    @model_validator(mode="after")
    def _check_place(self) -> Self:
        if (self.points is None) == (self.grid is None):
            raise InvalidRequest("points, grid: give one of the two")
        if self.weights is not None and self.grid is not None:
            raise InvalidRequest("weights: a grid's points weigh the same; leave them out")
        return self

    def options(self) -> FieldOptions:
        return FieldOptions.model_validate(self.model_dump(include=set(FieldOptions.model_fields)))
