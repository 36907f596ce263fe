"""The options of a Gaussian process."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from lowdisc.common.cost import Cost
from lowdisc.errors import InvalidRequest, PastLimit
from lowdisc.model import Model
from lowdisc.observations.upload import MAX_MAGNITUDE
from lowdisc.surrogates.gp.families import (
    DENSE_FAMILIES,
    MAX_DENSE_DIMENSION,
    MAX_GRADIENT_RUNS,
    MAX_INFORMED_OUTPUTS,
    dense_cost,
    derivative_cost,
    fast_derivative_cost,
)
from lowdisc.surrogates.model.options import DataShape, FitOptions, check_length
from lowdisc.surrogates.spectral.options import Smoothness, fast_cost

MAX_GROUPS = 256

if TYPE_CHECKING:
    Family = str
else:
    Family = Literal[("auto", "fast", *DENSE_FAMILIES)]

_Mean = Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
_Group = Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)]


class Hyperparameters(Model):
    """The covariance is scale · Π (1 + gamma_j k(x_j, x'_j)), in the units of the values."""

    gamma: NonNegativeFloat | tuple[NonNegativeFloat, ...] | None = None
    """One number, or one for each dimension."""
    scale: float | None = Field(None, gt=0)
    nugget: NonNegativeFloat | None = None
    """The variance of the noise."""
    mean: _Mean | tuple[_Mean, ...] | None = None
    """One number, or one for each output."""


class GpOptions(FitOptions):
    """A Gaussian process. What is left out is chosen from the data."""

    implementation: ClassVar[str] = "lowdisc.surrogates.gp.process:GaussianProcess"
    version: ClassVar[int] = 3

    method: Literal["gp"] = "gp"
    family: Family = "auto"
    """The kind of kernel. Giving `alpha`, `loss` or one of the `hyperparameters` means `fast`."""
    groups: tuple[_Group, ...] | None = Field(None, max_length=MAX_GROUPS)
    """Sets of inputs, numbered from 0, whose Sobol' indices are wanted beside those of single inputs."""
    alpha: Smoothness | None = None
    """The fast kernel's smoothness: one number, or one for each dimension."""
    loss: Literal["mll", "gcv"] | None = None
    """Marginal likelihood (the default), or generalised cross-validation."""
    hyperparameters: Hyperparameters = Hyperparameters()
    """Those given are fixed, and the rest are fitted."""
    trend: bool | Literal["auto"] = "auto"
    """A polynomial beside the fast kernel. `auto` keeps it where leave-one-out says that it helps."""
    calibrate: bool | Literal["auto"] = "auto"
    """Widen the intervals until they cover the leave-one-out residuals."""

    @model_validator(mode="after")
    def _settle_family(self) -> Self:
        # By value, not by presence: a dump spells out every default.
        fixed = any(value is not None for _, value in self.hyperparameters)
        given = {"alpha": self.alpha is not None, "loss": self.loss is not None, "hyperparameters": fixed}
        if name := next((name for name in given if given[name]), None):
            if self.family not in ("auto", "fast"):
                raise InvalidRequest(f"{name}: belongs to family = fast, not {self.family}; leave one out")
            vars(self)["family"] = "fast"
        return self

    @property
    def textbook(self) -> bool:
        """Whether all four hyperparameters are given, which turns `auto` off."""
        return all(value is not None for _, value in self.hyperparameters)

    def canonical(self) -> dict[str, Any]:
        return super().canonical() | ({"loss": self.loss or "mll"} if self.family == "fast" else {})

    def estimate_cost(self, shape: DataShape) -> Cost:
        check_length("alpha", self.alpha, shape.dimension, "dimensions")
        check_length("hyperparameters.gamma", self.hyperparameters.gamma, shape.dimension, "dimensions")
        if shape.outputs:
            check_length("hyperparameters.mean", self.hyperparameters.mean, shape.outputs, "outputs")
        for i, group in enumerate(self.groups or ()):
            if max(group) >= shape.dimension:
                raise InvalidRequest(
                    f"groups[{i}]: the inputs are numbered from 0 to {shape.dimension - 1}, not {max(group)}"
                )
            if len(set(group)) < len(group):
                raise InvalidRequest(f"groups[{i}]: names an input twice")
        if not shape.cheaper and not shape.gradients:
            return self._cost_of_values(shape)
        name = "fidelities" if shape.cheaper else "gradients"
        if any(value is not None for _, value in self.hyperparameters):
            raise InvalidRequest(f"hyperparameters: with {name} they are always fitted; leave them out")
        if shape.outputs > MAX_INFORMED_OUTPUTS:
            raise PastLimit(
                f"values: with {name} a gp takes up to {MAX_INFORMED_OUTPUTS} outputs, not {shape.outputs}; "
                "fit fewer at a time"
            )
        costs = self._costs_of_level(shape)
        for i, level in enumerate(shape.cheaper):
            for noun, own, its in (
                ("inputs", shape.dimension, level.dimension),
                ("outputs", shape.outputs, level.outputs),
            ):
                if own and its and own != its:
                    raise InvalidRequest(
                        f"fidelities[{i}]: it has {its} {noun}, but the fit's own runs have {own}"
                    )
            try:
                costs += self._costs_of_level(level)
            except InvalidRequest as error:
                raise type(error)(f"fidelities[{i}].{error}") from None
        runs = shape.runs + sum(level.runs for level in shape.cheaper)
        fits = (4 if shape.cheaper else 1) * max(shape.outputs, 1)
        return sum(costs, Cost(memory=32 * runs * shape.dimension)).repeated(fits)

    def _costs_of_level(self, shape: DataShape) -> list[Cost]:
        """Of one model's runs: the fit to their values and, if they have them, that with gradients."""
        return [self._cost_of_values(shape), *self.gradient_fits(shape).values()]

    def gradient_fits(self, shape: DataShape) -> dict[str, Cost]:
        """Which of the `fast` and the `dense` fit take these runs' gradients, each with its cost."""
        if not shape.gradients:
            return {}
        if self.only_fast(shape):
            return {"fast": fast_derivative_cost(shape, self.alpha)}
        fits = {}
        if self.family == "auto":
            with suppress(InvalidRequest):
                fits["fast"] = fast_derivative_cost(shape, None)
        if not fits or shape.runs <= MAX_GRADIENT_RUNS:
            fits["dense"] = derivative_cost(shape)
        return fits

    def _cost_of_values(self, shape: DataShape) -> Cost:
        if self.only_fast(shape):
            return fast_cost("family = fast" if self.family == "fast" else "gp", shape, partial=True)
        fast = None
        if self.family == "auto":
            with suppress(InvalidRequest):
                fast = fast_cost("gp", shape, partial=True)
        return dense_cost(shape, fast)

    def only_fast(self, shape: DataShape) -> bool:
        """Whether no dense family is to be tried."""
        wide = shape.dimension > MAX_DENSE_DIMENSION and shape.design is not None
        return self.family == "fast" or (self.family == "auto" and wide)
