"""The options of the kernel interpolant and of the trigonometric series."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from lowdisc.common.cost import Cost
from lowdisc.errors import InvalidRequest
from lowdisc.generators import AnyGenerator
from lowdisc.spaces.regularity import prescribe
from lowdisc.spaces.setting import Choices
from lowdisc.spaces.weights import LogWeights, Regularity, Weights
from lowdisc.surrogates.model.options import DataShape, FitOptions, check_length
from lowdisc.surrogates.spectral.options import Smoothness, fast_cost

MAX_TERMS = 1 << 20


class _WeightedOptions(FitOptions):
    alpha: Smoothness | None = None
    """The kernel's smoothness: one number, or one for each dimension."""
    weights: Weights | None = None
    """By default, with `alpha`, those that the generator was built for."""

    def space(self, generator: AnyGenerator, dimension: int) -> tuple[Any, LogWeights]:
        """The smoothness, and the weights of ω_α on a lattice or of K̃_α on a net."""
        built = generator.built_for
        if built and (built.figure or built.setting().listed):  # These give no kernel.
            built = None
        lattice = generator.fast_transform == "fourier"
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

    def estimate_cost(self, shape: DataShape) -> Cost:
        cost = fast_cost(self.method, shape)
        if shape.failed:
            raise InvalidRequest(
                f"values: {self.method} needs every run, but {shape.failed} failed; the method `gp` does not"
            )
        if shape.noisy:
            raise InvalidRequest(f"noise: {self.method} takes the values as exact; the method `gp` does not")
        check_length("alpha", self.alpha, shape.dimension, "dimensions")
        assert shape.generator is not None
        self.space(shape.generator, shape.dimension)
        # With its weights given, it has no search and no trend.
        return Cost(cost.size, cost.seconds / 6, 8 * cost.size * (24 + 6 * shape.outputs))


class KernelOptions(_WeightedOptions):
    """The kernel interpolant for given weights."""

    implementation: ClassVar[str] = "lowdisc.surrogates.interpolation.interpolant:KernelInterpolant"

    method: Literal["kernel"] = "kernel"


class TrigOptions(_WeightedOptions):
    """The Fourier series on a weighted hyperbolic cross. It needs a lattice."""

    implementation: ClassVar[str] = "lowdisc.surrogates.interpolation.series:TrigonometricSeries"

    method: Literal["trig"] = "trig"
    terms: int | None = Field(None, ge=1, le=MAX_TERMS)
    """How many frequencies the cross has, h and −h counted apart; by default n, up to 131,072."""

    def estimate_cost(self, shape: DataShape) -> Cost:
        if shape.generator is not None and shape.generator.fast_transform != "fourier":
            raise InvalidRequest("design.generator: trig needs a lattice; on a net, take `gp` or `kernel`")
        return super().estimate_cost(shape) + Cost(memory=1000 * (self.terms or 0))
