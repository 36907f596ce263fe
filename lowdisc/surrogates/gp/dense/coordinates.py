"""The standard coordinates y in which the dense kernels work: those of the measure's polynomials."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from lowdisc.common.arrays import Floats
from lowdisc.observations.domain import Domain
from lowdisc.surrogates.polynomials import variable, variable_slope

if TYPE_CHECKING:
    from lowdisc.surrogates.onnx_graph import Graph, Tensor


@dataclass(frozen=True)
class Coordinates:
    domain: Domain
    shrink: float = 1
    """Below 1 where the domain is only the points' box, so that [−1, 1] also holds the points to come."""

    @classmethod
    def of(cls, domain: Domain, runs: int) -> Self:
        return cls(domain, 1 / (1 + min(0.1, 4 / runs)) if domain.design is None else 1)

    def __call__(self, x: Floats) -> Floats:
        return self.of_unit(self.domain.to_unit(x))

    def of_unit(self, unit: Floats) -> Floats:
        y: Floats = self.shrink * variable(self.domain.measure, unit)
        return y

    def pull_back(self, x: Floats, gradient: Floats) -> Floats:
        """A gradient (count, dimension) with respect to y, as one (count, 1, dimension) with respect to x."""
        unit = self.domain.to_unit(x)
        slope = self.shrink * variable_slope(self.domain.measure, unit)
        return self.domain.pull_back(unit, (gradient * slope)[:, None])

    def onnx(self, graph: "Graph") -> "Tensor":
        return graph.standard(self.domain) * self.shrink
