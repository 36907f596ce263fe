"""The standard coordinates y in which the dense kernels work: those of the measure's polynomials.

Named inputs have those of `points/scales.py`.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.observations.domain import Domain, InputDomain
from lowdisc.surrogates.common.polynomials import variable, variable_slope

if TYPE_CHECKING:
    from lowdisc.surrogates.common.onnx_graph import Graph, Tensor


@dataclass(frozen=True)
class Coordinates:
    domain: Domain
    shrink: Floats
    """For each input, or one for all. It is below 1 where the domain is only the points' box, so that
    [−1, 1] also holds the points to come, and 0 for an input that never varies there."""

    @classmethod
    def of(cls, domain: Domain, x: Floats) -> Self:
        """For a fit to the runs at x."""
        if not domain.is_box:
            return cls(domain, np.ones(()))
        return cls(domain, (np.ptp(x, axis=0) > 0) / (1 + min(0.1, 4 / len(np.unique(x, axis=0)))))

    def __call__(self, x: Floats) -> Floats:
        if isinstance(self.domain, InputDomain):
            return self.domain.scales(x)
        return self.of_unit(self.domain.to_unit(x))

    def of_unit(self, unit: Floats) -> Floats:
        if isinstance(self.domain, InputDomain):
            return self(self.domain.from_unit(unit))
        y: Floats = self.shrink * variable(self.domain.measure, unit)
        return y

    def pull_back(self, x: Floats, gradient: Floats) -> Floats:
        """A gradient (count, dimension) with respect to y, as one (count, 1, dimension) with respect to x."""
        if isinstance(self.domain, InputDomain):
            return (gradient * self.domain.scales.slopes(x))[:, None]
        unit = self.domain.to_unit(x)
        slope = self.shrink * variable_slope(self.domain.measure, unit)
        return self.domain.pull_back(unit, (gradient * slope)[:, None])

    def push_forward(self, x: Floats, gradient: Floats) -> Floats:
        """The inverse of `pull_back`, for a gradient (count, dimension). What that leaves open is NaN."""
        if self.domain.design is not None and self.domain.design.measure == "brownian":
            # Each y mixes all the x, by the same matrix at every point.
            eye = np.eye(self.domain.dimension)
            return np.asarray(gradient @ np.linalg.inv(self.pull_back(0 * eye, eye)[:, 0]))
        slopes = self.pull_back(x, np.ones_like(x))[:, 0]
        return gradient / np.where(np.isfinite(slopes) & (slopes != 0), slopes, np.nan)

    def onnx(self, graph: "Graph") -> "Tensor":
        if isinstance(self.domain, InputDomain):
            return graph.scaled(self.domain.scales)
        return graph.standard(self.domain) * self.shrink
