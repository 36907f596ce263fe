"""The fast family's Gaussian process of a periodic function's values and gradients on a lattice."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Backend
from lowdisc.common.arrays import Floats
from lowdisc.observations.domain import Domain
from lowdisc.surrogates.gp.fast.derivative_solver import DerivativeSolver
from lowdisc.surrogates.gp.limits import check_covariance
from lowdisc.surrogates.model.base import Arrays, Surrogate
from lowdisc.surrogates.spectral.groups import make_group

if TYPE_CHECKING:
    from lowdisc.surrogates.common.onnx_graph import Graph, Tensor


class FastDerivativeProcess(Surrogate):
    """Its mean is `centre` + Σ_i (a_i K(x, x_i) − b_i · ∇K(x, x_i)), where a and b are the rows of
    `coefficients` (1 + dimension, n). Its variance is `spread` times the solver's."""

    method = "gp"
    has_variance = True
    formats = ("npz", "onnx")

    def __init__(
        self, domain: Domain, solver: DerivativeSolver, coefficients: Floats, centre: float, spread: float
    ) -> None:
        super().__init__(domain, 1, solver.group.backend)
        self.solver, self.centre, self.spread = solver, centre, spread
        self.coefficients = self.backend.xp.asarray(coefficients)

    def _parts(self, x: Floats) -> list[Floats]:
        """The points in the unit cube, in batches whose kernel rows fit a cache."""
        unit, group = self.domain.to_unit(x), self.solver.group
        step = max(1, (max(1, self.backend.width // 16) << 15) // (group.n * group.dimension))
        return [unit[begin : begin + step] for begin in range(0, len(unit), step)]

    def _mean(self, x: Floats) -> Floats:
        unit, kernel, values = self.domain.to_unit(x), self.solver.kernel, self.coefficients[0]
        means = np.einsum("ijj->i", -kernel.gradient(unit, self.coefficients[1:]))
        for part in kernel.group.batches(len(unit)):
            means[part] += self.backend.to_host(kernel.rows(unit[part]) @ values + values.sum())
        return np.asarray(means[:, None] + self.centre)

    def _variance(self, x: Floats) -> Floats:
        parts = [self.backend.to_host(self.solver.variances(part).sum(axis=0)) for part in self._parts(x)]
        return np.asarray(self.spread * np.concatenate(parts))

    def _moments(self, x: Floats) -> tuple[Floats, Floats]:
        return self._mean(x), self._variance(x)[:, None]

    def _gradient(self, x: Floats) -> Floats:
        xp, a, b, found = self.backend.xp, self.coefficients[0], self.coefficients[1:], []
        for part in self._parts(x):
            factors, slopes, bends = self.solver.factors(xp.asarray(part)[:, :, None] - self.solver.nodes)
            terms = slopes * (a - (slopes * b).sum(axis=1))[:, None] + (slopes**2 - bends) * b
            found.append(self.backend.to_host((factors.prod(axis=1)[:, None] * terms).sum(axis=2)))
        return self.domain.pull_back(self.domain.to_unit(x), np.concatenate(found)[:, None])

    def covariance(self, x: npt.ArrayLike) -> Floats:
        points = self.checked(x)
        check_covariance(len(points), 4 * self.coefficients.size, 1)
        unit = self.domain.to_unit(points)
        white = self.solver.whitened(unit).transpose(2, 0, 1, 3).reshape(len(unit), -1)
        matrix = self.spread * (1 + self.solver.kernel.between(unit) - self.backend.to_host(white @ white.T))
        np.fill_diagonal(matrix, self._variance(points))
        return np.asarray((matrix + matrix.T) / 2)

    def onnx_mean(self, graph: "Graph") -> "Tensor":
        host, solver = self.backend.to_host, self.solver
        coefficients = host(self.coefficients)
        nodes, a, b = map(graph.constant, (host(solver.nodes).T, coefficients[0], coefficients[1:].T))

        def at(point: "Tensor") -> "Tensor":
            t = point - nodes
            t = t - graph.apply("Floor", t)
            q = t * (1 - t)
            value = slope = q * 0
            for column in solver.kernel.table[:, solver.alpha :: -1].T:
                value, slope = value * q + column, slope * q + value
            terms: Tensor = (value + 1).prod(1) * (a - (slope * (1 - 2 * t) / (value + 1) * b).sum(1))
            return terms.sum(0)

        unit = (graph.x - self.domain.lower) / (self.domain.upper - self.domain.lower)
        means: Tensor = graph.each_row(unit, at) + self.centre
        return means.reshape(-1, 1)

    def factor_bytes(self) -> int:
        return 8 * int(self.coefficients.size) * (1 + self.dimension)

    def work(self, variance: bool) -> float:
        return int(self.coefficients.size) * (12.0 + variance * (200 + 4 * self.dimension))

    def state(self) -> tuple[dict[str, Any], Arrays]:
        solver, group = self.solver, self.solver.group
        settings = {
            "form": "fast_derivatives",
            "alpha": solver.alpha,
            "centre": self.centre,
            "spread": self.spread,
        }
        arrays = {"generators": group.generators, "shift": group.shift, "gamma": solver.gamma}
        return settings, {**arrays, "coefficients": self.backend.to_host(self.coefficients)}

    @classmethod
    def restore(cls, domain: Domain, settings: dict[str, Any], arrays: Arrays, backend: Backend) -> Self:
        assert domain.design is not None
        group = make_group(backend, domain.design, arrays["generators"], arrays["shift"])
        solver = DerivativeSolver(group, settings["alpha"], arrays["gamma"])
        return cls(domain, solver, arrays["coefficients"], settings["centre"], settings["spread"])
