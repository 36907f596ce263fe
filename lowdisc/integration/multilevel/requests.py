"""The options and the request of a multilevel estimate. Nothing here loads Numba."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self, TypedDict

from numpy.typing import ArrayLike
from pydantic import ConfigDict, Field, ValidatorFunctionWrapHandler, field_validator, model_validator

from lowdisc.errors import InvalidRequest
from lowdisc.generators import AnyGenerator
from lowdisc.generators.registry import GeneratorName, name_of
from lowdisc.model import Device, Model, Request
from lowdisc.points.design import MeasureName, PathConstruction
from lowdisc.points.inputs import InputsLike
from lowdisc.problems.models import Asian, Elliptic, Problem

MAX_LEVEL = 30
DEFAULT_MAX_LEVEL = 10
DEFAULT_GROWTH = 4.0
"""Of the cost from one level to the next."""

LevelFunction = Callable[[Any, int], Any]
"""From points of shape (count, dimension) and a level to values of shape (count,) or (count, outputs)."""

_Dimension = Annotated[int, Field(ge=1)]
Dimensions = _Dimension | Annotated[tuple[_Dimension, ...], Field(min_length=1, max_length=MAX_LEVEL + 1)]
"""One number of variables for all levels, or one for each."""


class LevelKeywords(TypedDict, total=False):
    """The keywords of `MultilevelRule`. None means the default."""

    dimension: int | Sequence[int] | Callable[[int], int] | None
    abs_tol: float | None
    rel_tol: float | None
    cost: float | Sequence[float] | Callable[[int], float] | None
    min_level: int | None
    max_level: int | None
    finest_is_exact: bool | None
    coupled: bool | None
    confidence: float | None
    seed: int | None
    replications: int | None
    min_n: int | None
    max_n: int | None
    max_cost: float | None
    generator: str | AnyGenerator | None
    measure: MeasureName | None
    lower: ArrayLike | None
    upper: ArrayLike | None
    construction: PathConstruction | None
    inputs: InputsLike | None
    correlation: ArrayLike | None
    device: Device | None


class MultilevelKeywords(LevelKeywords, total=False):
    """The keywords of `lowdisc.multilevel` and `Client.multilevel`."""

    coarsest: int | None
    batch: int | None


class MultilevelGoal(Model):
    """The accuracy that is wanted, and what may be spent on it."""

    abs_tol: float | None = Field(None, gt=0)
    """The half-width that is wanted, bias included. If both tolerances are given, either is enough."""
    rel_tol: float | None = Field(None, gt=0)
    confidence: float = Field(0.95, ge=0.5, le=0.999999)
    min_level: int = Field(2, ge=2, le=MAX_LEVEL)
    """The levels up to this one are always run."""
    max_level: int | None = Field(None, ge=0, le=MAX_LEVEL)
    """The finest level that may be run."""
    finest_is_exact: bool = False
    """Estimate the mean on `max_level` itself, which has no bias, in place of the limit."""
    seed: int = Field(0, ge=0, lt=1 << 64)
    replications: int = Field(8, ge=8, le=1024)
    min_n: int = Field(2, ge=1, le=1 << 20)
    """The points of a replication with which a fine level starts."""
    max_n: int = Field(1 << 20, ge=32, le=1 << 24)
    """No replication on any level gets more."""
    max_cost: float | None = Field(None, gt=0)
    """The budget, in the units of the cost. For a built-in problem, a solve on level 0 costs 1."""
    generator: str = Field("sobol", min_length=1, max_length=200)
    """An extensible generator. `iid` gives multilevel Monte Carlo."""

    @field_validator("generator", mode="wrap")
    @classmethod
    def _carry_generator(cls, value: Any, as_text: ValidatorFunctionWrapHandler) -> Any:
        name = name_of(value) if isinstance(value, AnyGenerator) else value
        return name if isinstance(name, GeneratorName) else as_text(name)

    @model_validator(mode="after")
    def _check_goal(self) -> Self:
        if self.abs_tol is None and self.rel_tol is None:
            raise InvalidRequest("abs_tol, rel_tol: give one of them")
        if self.min_n > self.max_n:
            raise InvalidRequest(f"min_n: it must not exceed max_n = {self.max_n}")
        return self


class LevelOptions(MultilevelGoal):
    """A goal, and the hierarchy of models on which it is pursued."""

    dimension: Dimensions
    cost: (
        Annotated[float, Field(ge=1, le=1e6)]
        | Annotated[tuple[Annotated[float, Field(gt=0, le=1e100)], ...], Field(min_length=1)]
    ) = DEFAULT_GROWTH
    coupled: bool = False

    def settled(self, most_variables: int) -> Self:
        """With `max_level`, and with lists by level. By default the levels end where the generator does."""
        listed = {
            name: len(v) for name in ("dimension", "cost") if isinstance(v := getattr(self, name), tuple)
        }
        last = self.max_level
        if last is None and self.finest_is_exact and not listed:
            raise InvalidRequest("max_level: finest_is_exact needs to know the finest level; give it")
        if last is None:
            last = min(listed.values(), default=max(DEFAULT_MAX_LEVEL, self.min_level) + 1) - 1
        for name, count in listed.items():
            if count <= last:
                raise InvalidRequest(f"{name}: the levels 0 to {last} need {last + 1} entries, not {count}")
        sizes = (
            self.dimension[: last + 1]
            if isinstance(self.dimension, tuple)
            else (self.dimension,) * (last + 1)
        )
        if list(sizes) != sorted(sizes):
            raise InvalidRequest("dimension: a finer level must not have fewer variables than a coarser one")
        if self.max_level is None and not self.finest_is_exact:
            last = max(min(2, last), sum(size <= most_variables for size in sizes) - 1)
        if last < 2 and not self.finest_is_exact:
            raise InvalidRequest(
                f"max_level: the bias is judged from three levels or more, not {last + 1}; add one, or say "
                "finest_is_exact if the mean on the finest level is what you want"
            )
        if self.min_level > max(2, last):
            raise InvalidRequest(f"min_level: it must not exceed the finest level, {last}")
        levels = range(last + 1)
        cost = self.cost[: last + 1] if isinstance(self.cost, tuple) else tuple(self.cost**k for k in levels)
        return self.model_copy(update={"max_level": last, "dimension": sizes[: last + 1], "cost": cost})


class MultilevelRequest(MultilevelGoal, Request):
    """The mean of the elliptic problem on ever finer meshes, or of the Asian one on ever denser dates."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"problem": {"name": "elliptic"}, "dimension": 20, "abs_tol": 1e-6}]}
    )

    problem: Problem
    dimension: Dimensions | None = None
    """The terms of the elliptic problem's coefficient: one number, or one for each level."""
    coarsest: int = Field(4, ge=2, le=1024)
    """The cells along a side, or the dates, on level 0. Each level doubles them."""

    @model_validator(mode="after")
    def _check_problem(self) -> Self:
        problem = self.problem
        if not isinstance(problem, Asian | Elliptic):
            raise InvalidRequest(f"problem: {problem.name} has no levels; take elliptic or asian")
        if isinstance(problem, Asian):
            if self.dimension is not None:
                raise InvalidRequest(
                    "dimension: the levels choose the dates; `coarsest` sets those of level 0"
                )
        elif self.dimension is None:
            raise InvalidRequest("dimension: give the number of terms in the coefficient")
        elif problem.output == "solution":
            raise InvalidRequest("problem.output: the nodes differ by level; take mean or point")
        elif problem.cells != Elliptic(space_dimension=problem.space_dimension).cells:
            raise InvalidRequest("problem.cells: the levels choose the mesh; give `coarsest` and `max_level`")
        return self
