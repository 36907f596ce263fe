"""The built-in problems, as requests name them.

A problem is a function on the unit cube, in any dimension. Its `law` turns each coordinate u into
one of its own variables y. On a design it is evaluated after the `transform` and before the `measure`.
"""

from abc import abstractmethod
from math import exp, factorial, log, pi, sqrt
from typing import Annotated, Any, Literal, Self

import numpy as np
import numpy.typing as npt
import scipy
from pydantic import Field, model_validator

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.model import Model
from lowdisc.points.design import ResolvedDesign
from lowdisc.problems.exact import lognormal_payoff, mean_reciprocal
from lowdisc.spaces.weights import PowerLaw, Regularity

Law = Literal["affine", "periodic", "lognormal"]
"""How a coordinate u becomes a variable: y = u − ½, y = sin 2πu and y = Φ⁻¹(u), in that order."""
Goal = Literal["integration", "approximation", "dnn"]

MAX_CELLS = {1: 1 << 16, 2: 256, 3: 24}
MAX_MODE_VALUES = 1 << 26
"""Of the elliptic problem's elements × dimension."""

_AMPLITUDES = {"affine": 0.5, "periodic": 1.0}
_Fraction = Annotated[float, Field(ge=0, le=1)]


def _interior(design: ResolvedDesign) -> bool:
    """Whether an explicit shift keeps a lattice off the boundary of the cube, before and after a tent."""
    steps = np.multiply(design.shift or 0.0, design.n * (2 if design.transform else 1))
    return bool((np.abs(steps - np.round(steps)) > design.n * 2.0**-48).all())


class BaseProblem(Model):
    """The base of the built-in problems: what studies and estimators may ask of one."""

    name: str

    @property
    def law(self) -> Law:
        return "lognormal"

    @property
    @abstractmethod
    def b(self) -> PowerLaw:
        """The bound b_j on the effect of variable j."""

    @property
    def outputs(self) -> int | None:
        """The length of a value, or None if it is one number."""
        return None

    @property
    def monotone(self) -> bool:
        """Whether the value is one number that is monotone in the first variable."""
        return False

    def fixed_outputs(self) -> npt.ArrayLike:
        """Which outputs are known not to depend on the variables."""
        return False

    def regularity(self, goal: Goal = "integration") -> Regularity:
        """The weights that suit the problem. Where b_j is not summable, they are only a heuristic."""
        return Regularity(model=self.law, b=self.b, goal=goal, p=None if self.b.decay > 1 else 0.95)

    def exact(self, dimension: int) -> float | None:
        """The integral, where a formula gives it."""
        return None

    def cost(self, dimension: int) -> int:
        """About how many nanoseconds one value takes a core."""
        return 6 * dimension + 4

    def check_dimension(self, dimension: int) -> None:
        """Raise `InvalidRequest` if the problem cannot have that many variables."""

    def check_design(self, design: ResolvedDesign) -> None:
        """Raise `InvalidRequest` unless the design's points are the unit cube's or the problem's own."""
        self.check_dimension(design.dimension)
        if self.law == "lognormal" and design.seed is None and not _interior(design):
            raise InvalidRequest(
                f"design.seed: {self.name} has normal variables, which are infinite on the boundary "
                "of the cube; give a seed"
            )
        box = (set(design.lower or ()), set(design.upper or ()))
        if box != ({0}, {1}) and not self._has_measure(design):
            own = {"affine": ", or give lower = -0.5 and upper = 0.5", "lognormal": ", or give `normal`"}
            raise InvalidRequest(
                f"design.measure: {self.name} maps the unit cube to its own variables, and these points "
                f"are neither; leave out measure, lower and upper{own.get(self.law, '')}"
            )

    def _has_measure(self, design: ResolvedDesign) -> bool:
        if self.law == "affine":
            return (set(design.lower or ()), set(design.upper or ())) == ({-0.5}, {0.5})
        return self.law == "lognormal" and design.measure == "normal"


class Keister(BaseProblem):
    """Keister's test integrand: π^(s/2) cos(‖y‖/√2), of s standard normal variables."""

    name: Literal["keister"] = "keister"

    @property
    def b(self) -> PowerLaw:
        return PowerLaw(scale=sqrt(0.5), decay=0)

    def exact(self, dimension: int) -> float:
        return float(pi ** (dimension / 2) * scipy.special.hyp1f1(dimension / 2, 0.5, -0.25))

    def check_dimension(self, dimension: int) -> None:
        if dimension > 500:
            raise InvalidRequest(
                f"dimension: keister's variance is near π^dimension, so the limit is 500, not {dimension}"
            )


class _RandomField(BaseProblem):
    model: Law
    scale: float = Field(0.5, ge=0, le=2)
    decay: float = Field(2.5, gt=1, le=100)
    """Term j of the coefficient has the size scale · j^−decay."""

    @property
    def law(self) -> Law:
        return self.model

    @property
    def b(self) -> PowerLaw:
        return PowerLaw(scale=self.scale / self._least(), decay=self.decay)

    def fixed_outputs(self) -> npt.ArrayLike:
        return self.scale == 0

    def terms(self, dimension: int) -> Floats:
        return self.scale * np.arange(1.0, dimension + 1) ** -self.decay

    def _least(self) -> float:
        """A lower bound on the coefficient in every dimension; 1 for the lognormal model."""
        return 1 - _AMPLITUDES.get(self.model, 0) * self.scale * float(scipy.special.zeta(self.decay))

    @model_validator(mode="after")
    def _check_positive(self) -> Self:
        if self._least() <= 0:
            raise ValueError(
                f"scale = {self.scale} lets the coefficient reach zero: with decay = {self.decay} "
                f"the {self.model} model needs a scale below {self.scale / (1 - self._least()):.6g}"
            )
        return self


class Algebraic(_RandomField):
    """The algebraic model problem: 1/a(y), with a(y) = 1 + Σ scale · j^−decay · y_j."""

    name: Literal["algebraic"] = "algebraic"
    model: Literal["affine", "periodic"] = "periodic"

    @property
    def monotone(self) -> bool:
        return self.scale > 0

    def cost(self, dimension: int) -> int:
        return 2 * dimension + 4

    def exact(self, dimension: int) -> float:
        return mean_reciprocal(_AMPLITUDES[self.model] * self.terms(dimension), self.model == "periodic")


class Elliptic(_RandomField):
    """Darcy flow: −∇·(a∇U) = 1 on the unit interval, square or cube, with U = 0 on the boundary.

    The coefficient a is 1 + Σ y_j ψ_j, or exp(Σ y_j ψ_j) in the lognormal model, with
    ψ_j = scale · j^−decay · sin(jπx₁), times the same factor for each further coordinate.
    """

    name: Literal["elliptic"] = "elliptic"
    model: Law = "affine"
    space_dimension: Literal[1, 2, 3] = 1
    cells: int = Field(32, ge=2)
    """Along each side, so the mesh width is 1/cells. On the cube the default is 8."""
    output: Literal["mean", "point", "solution"] = "mean"
    """The mean of U over `region`, U at `point`, or U at every node of the mesh."""
    region: tuple[tuple[_Fraction, _Fraction], ...] | None = None
    """[from, to] for each side; by default the whole domain."""
    point: tuple[_Fraction, ...] | None = None
    """By default the centre."""

    @model_validator(mode="before")
    @classmethod
    def _fewer_cells_on_the_cube(cls, fields: Any) -> Any:
        on_cube = isinstance(fields, dict) and fields.get("space_dimension") == 3
        return {"cells": 8} | fields if on_cube else fields

    @model_validator(mode="after")
    def _check_geometry(self) -> Self:
        sides = self.space_dimension
        if self.cells > MAX_CELLS[sides]:
            raise ValueError(f"cells: the limit for space_dimension = {sides} is {MAX_CELLS[sides]}")
        for field, given, output in (("region", self.region, "mean"), ("point", self.point, "point")):
            if given is not None and self.output != output:
                raise ValueError(f"{field} belongs to output = {output}, but output is {self.output}")
            if given is not None and len(given) != sides:
                raise ValueError(f"{field} has {len(given)} entries, but space_dimension is {sides}")
        if any(end - begin < 1e-6 for begin, end in self.region or ()):
            raise ValueError("region: each [from, to] must be at least 1e-6 long; or take output = point")
        return self

    @property
    def outputs(self) -> int | None:
        return int((self.cells + 1) ** self.space_dimension) if self.output == "solution" else None

    @property
    def monotone(self) -> bool:
        # The mean over the whole domain is the energy, which falls as a grows, and ψ_1 ≥ 0.
        return self.scale > 0 and self.output == "mean" and set(self.region or ()) <= {(0, 1)}

    def fixed_outputs(self) -> npt.ArrayLike:
        if self.output != "solution":
            return self.scale == 0 or bool({0, 1} & set(self.point or ()))
        inner = np.full((self.cells - 1,) * self.space_dimension, self.scale == 0)
        return np.pad(inner, 1, constant_values=True).ravel()

    @property
    def elements(self) -> int:
        return int(factorial(self.space_dimension) * self.cells**self.space_dimension)

    def cost(self, dimension: int) -> int:
        solve = {1: 0, 2: self.cells**3, 3: self.cells**6 // 2}[self.space_dimension]
        return 6 * dimension + self.elements * (10 + dimension // 16) + solve

    def check_dimension(self, dimension: int) -> None:
        if dimension * self.elements > MAX_MODE_VALUES:
            raise InvalidRequest(
                f"dimension: the limit on this mesh is {MAX_MODE_VALUES // self.elements}, "
                f"not {dimension}; take fewer cells"
            )


class Asian(BaseProblem):
    """An option on the average of a Black–Scholes price at `dimension` equally spaced dates."""

    name: Literal["asian"] = "asian"
    spot: float = Field(100, ge=1e-12, le=1e12)
    strike: float = Field(100, ge=1e-12, le=1e12)
    rate: float = Field(0.05, ge=-1, le=1)
    volatility: float = Field(0.2, ge=1e-6, le=2)
    maturity: float = Field(1, ge=1e-6, le=50)
    average: Literal["arithmetic", "geometric"] = "arithmetic"
    output: Literal["call", "put", "average"] = "call"
    """The discounted payoff of that option, or the average itself."""
    construction: Literal["pca", "bridge", "steps"] = "pca"
    """How the variables make the Brownian path."""

    @model_validator(mode="after")
    def _check_spread(self) -> Self:
        if self.b.scale > 2:
            raise ValueError(
                f"volatility · √maturity is {self.b.scale:.3g}, and the limit is 2: beyond it the mean "
                "price comes from paths too rare to sample"
            )
        return self

    @property
    def b(self) -> PowerLaw:
        decay = {"pca": 1, "bridge": 0.5, "steps": 0}[self.construction]
        return PowerLaw(scale=self.volatility * sqrt(self.maturity), decay=decay)

    @property
    def monotone(self) -> bool:
        return True

    def cost(self, dimension: int) -> int:
        return dimension * (12 + min(dimension, 256) // 8)

    def exact(self, dimension: int) -> float | None:
        times = self.maturity * np.arange(1, dimension + 1) / dimension
        if self.average == "arithmetic":
            return float(self.spot * np.exp(self.rate * times).mean()) if self.output == "average" else None
        centre = log(self.spot) + (self.rate - self.volatility**2 / 2) * float(times.mean())
        spread = self.b.scale * sqrt((1 + 1 / dimension) * (2 + 1 / dimension) / 6)
        if self.output == "average":
            return exp(centre + spread**2 / 2)
        payoff = lognormal_payoff(centre, spread, self.strike, 1 if self.output == "call" else -1)
        return exp(-self.rate * self.maturity) * payoff

    def _has_measure(self, design: ResolvedDesign) -> bool:
        return design.measure == "normal" or design.construction == self.construction


AnyProblem = Keister | Algebraic | Elliptic | Asian
Problem = Annotated[AnyProblem, Field(discriminator="name")]
