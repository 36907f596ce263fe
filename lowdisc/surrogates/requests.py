"""The requests of the methods that work by fast transforms."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from lowdisc.errors import InvalidRequest
from lowdisc.model import Model
from lowdisc.observations.values import MAX_MAGNITUDE
from lowdisc.points.design import AnyGenerator, ResolvedDesign
from lowdisc.spaces.regularity import prescribe
from lowdisc.spaces.setting import Choices
from lowdisc.spaces.weights import LogWeights, Regularity, Weights
from lowdisc.surrogates.contract import Demand, SurrogateRequest

MAX_POINTS = 1 << 26
MAX_DIMENSION = 10_000
MAX_TERMS = 1 << 20
MAX_TREND_NUMBERS = 1 << 26
"""Of a trend's terms × n."""

_Alpha = Annotated[int, Field(ge=1, le=4)]
_Mean = Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]


def _check_length(name: str, given: Any, length: int, each: str) -> None:
    if isinstance(given, tuple) and len(given) != length:
        raise InvalidRequest(
            f"{name}: needs one number, or one for each of {length} {each}, not {len(given)}"
        )


def fast_demand(name: str, generator: AnyGenerator, design: ResolvedDesign, outputs: int) -> Demand:
    """Of a method that works by fast transforms. It refuses the designs that have none."""
    if generator.kind == "iid":
        raise InvalidRequest(f"design.generator: {name} needs a lattice or a digital net, such as `sobol`")
    if design.randomize == "owen":
        raise InvalidRequest(
            f"design.randomize: Owen's scramble destroys the structure that {name} needs; "
            "take the points with `lms` or `digital_shift`"
        )
    if (design.replications or 1) > 1:
        raise InvalidRequest(
            f"design.replications: {name} fits one point set; leave it out, and raise n in its place"
        )
    if design.count != design.n:
        raise InvalidRequest(
            f"design.count: {name} needs all {design.n} points of the set, not {design.count}; "
            "leave out start and count, and lower n if need be"
        )
    if not 2 <= design.n <= MAX_POINTS:
        raise InvalidRequest(f"design.n: {name} takes from 2 to {MAX_POINTS} points, not {design.n}")
    if design.dimension > MAX_DIMENSION:
        raise InvalidRequest(f"design.dimension: {name} takes up to {MAX_DIMENSION}, not {design.dimension}")
    numbers = design.n * (24 + 6 * outputs) + min(MAX_TREND_NUMBERS, 512 * design.n)
    return Demand(design.n, 100 * design.dimension + 1000 + 100 * outputs, 8 * numbers)


class _FastRequest(SurrogateRequest):
    alpha: _Alpha | tuple[_Alpha, ...] | None = None
    """The kernel's smoothness: one number, or one for each dimension."""

    def demand(self, generator: AnyGenerator, design: ResolvedDesign, outputs: int) -> Demand:
        demand = fast_demand(self.method, generator, design, outputs)
        _check_length("alpha", self.alpha, design.dimension, "dimensions")
        return demand


class Hyperparameters(Model):
    """The covariance is scale · Π (1 + gamma_j k(x_j, x'_j)), in the units of the values."""

    gamma: NonNegativeFloat | tuple[NonNegativeFloat, ...] | None = None
    """One number, or one for each dimension."""
    scale: float | None = Field(None, gt=0)
    nugget: NonNegativeFloat | None = None
    """The variance of the noise."""
    mean: _Mean | tuple[_Mean, ...] | None = None
    """One number, or one for each output."""


class GpRequest(_FastRequest):
    """A Gaussian process. Left out, `alpha` is chosen from the data."""

    implementation: ClassVar[str] = "lowdisc.surrogates.gp.fast.process:GaussianProcess"

    method: Literal["gp"] = "gp"
    loss: Literal["mll", "gcv"] = "mll"
    """Marginal likelihood, or generalised cross-validation."""
    hyperparameters: Hyperparameters = Hyperparameters()
    """Those given are fixed, and the rest are fitted."""
    trend: bool | Literal["auto"] = "auto"
    """A polynomial beside the kernel. `auto` keeps it where leave-one-out says that it helps."""
    calibrate: bool | Literal["auto"] = "auto"
    """Widen the intervals until they cover the leave-one-out residuals."""

    @property
    def textbook(self) -> bool:
        """Whether all four hyperparameters are given, which turns `auto` off."""
        return all(value is not None for _, value in self.hyperparameters)

    def demand(self, generator: AnyGenerator, design: ResolvedDesign, outputs: int) -> Demand:
        _check_length("hyperparameters.gamma", self.hyperparameters.gamma, design.dimension, "dimensions")
        if outputs:
            _check_length("hyperparameters.mean", self.hyperparameters.mean, outputs, "outputs")
        return super().demand(generator, design, outputs)


class _WeightedRequest(_FastRequest):
    weights: Weights | None = None
    """By default, with `alpha`, those that the generator was built for."""

    def space(self, generator: AnyGenerator, dimension: int) -> tuple[Any, LogWeights]:
        """The smoothness, and the weights of ω_α on a lattice or of K̃_α on a net."""
        built = getattr(generator, "request", None)
        lattice = generator.kind == "lattice"
        if isinstance(self.weights, Regularity):
            common = self.alpha if isinstance(self.alpha, int) else None
            choices = Choices(kind="lattice" if lattice else "polynomial_lattice", alpha=common)
            plan = prescribe(self.weights, choices, dimension)
            alpha, space, weights = plan.alpha, plan.space, plan.weights.logs(dimension)
        elif self.weights is not None:
            return self.alpha or (built.setting().alpha if built else 2), self.weights.logs(dimension)
        elif built is not None:
            setting = built.setting()
            alpha, space = setting.alpha, setting.space
            weights = LogWeights(setting.weights.gamma[:dimension], setting.weights.order)
        else:
            raise InvalidRequest(
                "weights: this generator does not say what it was built for; give them, such as "
                '{"type": "product", "gamma": {"decay": 2}}, or let the method `gp` fit them'
            )
        if space == "sobolev":
            weights = LogWeights(weights.gamma - np.log(2 * np.pi**2 if lattice else 6), weights.order)
        return self.alpha or alpha, weights

    def demand(self, generator: AnyGenerator, design: ResolvedDesign, outputs: int) -> Demand:
        demand = super().demand(generator, design, outputs)
        self.space(generator, design.dimension)
        return demand


class KernelRequest(_WeightedRequest):
    """The kernel interpolant for given weights."""

    implementation: ClassVar[str] = "lowdisc.surrogates.interpolation.interpolant:KernelInterpolant"

    method: Literal["kernel"] = "kernel"


class TrigRequest(_WeightedRequest):
    """The Fourier series on a weighted hyperbolic cross. It needs a lattice."""

    implementation: ClassVar[str] = "lowdisc.surrogates.interpolation.series:TrigonometricSeries"

    method: Literal["trig"] = "trig"
    terms: int | None = Field(None, ge=1, le=MAX_TERMS)
    """How many frequencies the cross has, h and −h counted apart; by default n, up to 131,072."""

    def demand(self, generator: AnyGenerator, design: ResolvedDesign, outputs: int) -> Demand:
        if generator.kind != "lattice":
            raise InvalidRequest("design.generator: trig needs a lattice; on a net, take `gp` or `kernel`")
        size, passes, memory = super().demand(generator, design, outputs)
        return Demand(size, passes, memory + 1000 * (self.terms or 0))
