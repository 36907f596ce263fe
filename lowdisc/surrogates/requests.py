"""The request for a fit: a method's options, and the sample that it is fitted to."""

from typing import ClassVar

from lowdisc.model import Request
from lowdisc.observations.values import ProblemValues, Sample
from lowdisc.points.design import AnyGenerator, ResolvedDesign
from lowdisc.problems.models import AnyProblem
from lowdisc.surrogates.gp.options import GpOptions, Hyperparameters
from lowdisc.surrogates.interpolation.options import KernelOptions, TrigOptions
from lowdisc.surrogates.options import Cost, DataShape, FitOptions
from lowdisc.surrogates.spectral.options import MAX_TREND_NUMBERS, fast_cost

__all__ = ["MAX_TREND_NUMBERS", "Hyperparameters"]


def fast_demand(name: str, generator: AnyGenerator, design: ResolvedDesign, outputs: int) -> Cost:
    return fast_cost(name, DataShape.of_design(generator, design, outputs))


class SurrogateRequest(Sample, Request):
    """Fit a surrogate. A subclass also inherits its method's options, and `methods.py` lists it.

    A further field that is a `Sample` is checked, and kept from deletion, like the request's own.
    """

    options_type: ClassVar[type[FitOptions]]

    method: str

    @property
    def problem(self) -> AnyProblem | None:
        """The built-in problem that gives the values, if one does."""
        return self.values.problem if isinstance(self.values, ProblemValues) else None

    def options(self) -> FitOptions:
        """The request without its data."""
        fields = {name: getattr(self, name) for name in self.options_type.model_fields}
        return self.options_type.model_construct(**fields)


class GpRequest(GpOptions, SurrogateRequest):
    """A Gaussian process. What is left out is chosen from the data."""

    options_type: ClassVar[type[FitOptions]] = GpOptions


class KernelRequest(KernelOptions, SurrogateRequest):
    """The kernel interpolant for given weights."""

    options_type: ClassVar[type[FitOptions]] = KernelOptions


class TrigRequest(TrigOptions, SurrogateRequest):
    """The Fourier series on a weighted hyperbolic cross. It needs a lattice."""

    options_type: ClassVar[type[FitOptions]] = TrigOptions
