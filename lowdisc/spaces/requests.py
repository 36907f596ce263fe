"""The requests to construct a generator, to evaluate one, and to explain `regularity` weights."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from lowdisc.common import gf2
from lowdisc.errors import InvalidRequest
from lowdisc.model import Model, Request
from lowdisc.spaces.regularity import MAX_ALPHA, Prescription, prescribe
from lowdisc.spaces.setting import Choices, Criterion, Kind, Setting, Space
from lowdisc.spaces.weights import Regularity, Weights

MAX_POINTS = 1 << 31
MAX_DIMENSION = 100_000


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("true or false is not a number")
    return value


_Points = Annotated[int, Field(ge=2, le=MAX_POINTS), BeforeValidator(_not_boolean)]
_Dimension = Annotated[int, Field(ge=1, le=MAX_DIMENSION), BeforeValidator(_not_boolean)]
_Smoothness = Annotated[int, Field(ge=1, le=MAX_ALPHA), BeforeValidator(_not_boolean)]


class _SpaceFields(Model):
    """The fields that name a space and a criterion."""

    weights: Weights
    space: Space | None = None
    """By default `korobov` for a lattice, and `sobolev` or, if interlaced, `walsh` for a polynomial one."""
    alpha: _Smoothness | None = None
    """The number of square-integrable derivatives, so the error is near n^−alpha. By default 1."""
    criterion: Criterion | None = None
    """By default `integration`."""

    def _choices(self, kind: Kind, interlacing: int | None) -> Choices:
        if interlacing is not None:
            if kind == "lattice":
                raise InvalidRequest("interlacing needs kind = polynomial_lattice")
            if self.alpha not in (None, interlacing):
                raise InvalidRequest(f"alpha = {self.alpha} must equal interlacing = {interlacing}")
        return Choices(
            kind=kind, space=self.space, alpha=self.alpha, criterion=self.criterion, interlacing=interlacing
        )

    def setting_for(self, kind: Kind, interlacing: int | None, dimension: int) -> Setting:
        """The space, weights and criterion for a rule of this shape, with every default filled in."""
        choices = self._choices(kind, interlacing)
        if isinstance(self.weights, Regularity):
            plan = prescribe(self.weights, choices, dimension)
            weights, squared = plan.weights.logs(dimension), plan.criterion_bounds != "error"
            tails = None if plan.a is None else np.array(plan.a)
            return Setting(
                kind, plan.space, interlacing or plan.alpha, plan.criterion, weights, squared, tails
            )
        alpha = interlacing or self.alpha or 1
        space = self.space or ("korobov" if kind == "lattice" else "walsh" if alpha > 1 else "sobolev")
        weights = self.weights.logs(dimension)
        return Setting(kind, space, alpha, self.criterion or "integration", weights, squared=space != "walsh")


class _RuleFields(_SpaceFields):
    """The fields that name a space, a criterion, and the kind and dimension of a rule to construct."""

    kind: Kind = "lattice"
    dimension: _Dimension
    interlacing: _Smoothness | None = None
    """Polynomial lattices: the order of the rule, which builds that many polynomials a coordinate."""

    def setting(self) -> Setting:
        return self.setting_for(self.kind, self.interlacing, self.dimension)

    @model_validator(mode="after")
    def _check_setting(self) -> Self:
        self.setting()
        return self


class WeightsRequest(_RuleFields):
    """Ask for the explicit weights that theory prescribes, with the fields of a `GeneratorRequest`."""

    weights: Regularity

    def explain(self) -> Prescription:
        return prescribe(self.weights, self._choices(self.kind, self.interlacing), self.dimension)


class GeneratorRequest(_RuleFields, Request):
    """Construct a generator, component by component."""

    n: _Points
    """The number of points: any for a lattice, a power of 2 for a polynomial lattice."""
    n_min: _Points | None = None
    """Makes a lattice embedded: good at every power of 2 from here to `n`."""
    modulus: int | None = Field(None, ge=2, lt=2 * MAX_POINTS)
    """Polynomial lattices: an irreducible polynomial of degree log2(n). By default the smallest."""
    extend: str | None = Field(None, min_length=1, max_length=200)
    """The id or name of a generator whose components are kept."""
    distinct: bool | None = None
    """Take no component twice while others remain. By default only for the goal `dnn`."""

    @property
    def avoids_repeats(self) -> bool:
        for_network = isinstance(self.weights, Regularity) and self.weights.goal == "dnn"
        return for_network if self.distinct is None else self.distinct

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if self.kind == "polynomial_lattice":
            self._check_polynomial()
        elif self.modulus is not None:
            raise InvalidRequest("modulus needs kind = polynomial_lattice")
        if self.n_min is not None:
            if self.n.bit_count() > 1 or self.n_min.bit_count() > 1:
                raise InvalidRequest(f"n_min = {self.n_min} and n = {self.n} must both be powers of 2")
            if self.n_min > self.n:
                raise InvalidRequest(f"n_min = {self.n_min} must not exceed n = {self.n}")
        return self

    def _check_polynomial(self) -> None:
        degree = self.n.bit_length() - 1
        if self.n != 1 << degree:
            raise InvalidRequest(f"n: a polynomial_lattice needs a power of 2, such as {1 << degree}")
        if self.n_min is not None:
            raise InvalidRequest("n_min: only a lattice can be embedded; leave it out, or set kind = lattice")
        if self.modulus is None:
            return
        remedy = f"take {gf2.smallest_irreducible(degree)}, or leave it out"
        if self.modulus >> degree != 1:
            raise InvalidRequest(f"modulus = {self.modulus} must have degree log2(n) = {degree}; {remedy}")
        if not gf2.is_irreducible(self.modulus):
            raise InvalidRequest(f"modulus = {self.modulus} is reducible; {remedy}")

    def meaning(self) -> dict[str, Any]:
        modulus = self.modulus
        if self.kind == "polynomial_lattice" and self.extend is None:
            modulus = modulus or gf2.smallest_irreducible(self.n.bit_length() - 1)
        fields = self.model_dump(include={"n", "n_min", "extend"})
        return fields | {"distinct": self.avoids_repeats, "modulus": modulus} | self.setting().meaning()


class EvaluateRequest(_SpaceFields, Request):
    """Evaluate the error criterion of an existing generator, in any space and for any weights."""

    n: _Points | None = None
    """By default the generator's. A base-2 lattice also takes any smaller power of 2."""
    dimension: _Dimension | None = None
    """By default the generator's."""


class Evaluation(Model):
    """The error criterion of a generator, as `evaluate` returns it."""

    n: int
    dimension: int
    criterion_value: float
    """The squared worst-case error, or what stands for it in the space and criterion of the request."""
    criterion_by_dimension: tuple[float, ...]
    """The criterion of the first 1, 2, … coordinates."""
    error_bound: float
    """The worst-case error that `criterion_value` implies."""
    request: EvaluateRequest
