"""A kernel expansion with a trend: the mean of a Gaussian process, and a kernel interpolant."""

from collections.abc import Callable, Iterator
from functools import cached_property
from queue import Empty, SimpleQueue
from typing import Any, Self

import numpy as np

from lowdisc.backend import Array, Backend
from lowdisc.common.arrays import Floats
from lowdisc.model import Progress
from lowdisc.observations.domain import Domain
from lowdisc.observations.observations import Observations
from lowdisc.points.design import ResolvedDesign
from lowdisc.points.generate import PointSet
from lowdisc.surrogates.base import Arrays, Surrogate
from lowdisc.surrogates.spectral.copies import Copy, shifted_copies
from lowdisc.surrogates.spectral.covariance import Covariance
from lowdisc.surrogates.spectral.cross import Cross
from lowdisc.surrogates.spectral.pairing import Pairing, make_pairing, pairing_of
from lowdisc.surrogates.spectral.trend import Trend
from lowdisc.surrogates.spectral.weights import Weights

_TREND_POINTS = 1 << 13


def design_points(data: Observations) -> PointSet:
    """The points of observations that a request's `demand` has found to lie on a design."""
    assert data.point_set is not None
    return data.point_set


def natural_values(data: Observations) -> tuple[Pairing, Floats]:
    """The design's group, and the values on it, of shape (outputs, n)."""
    pairing = pairing_of(points := design_points(data))
    if pairing is None:
        raise ValueError("the request's `demand` refuses a design without a group")
    values = np.empty(data.values.shape[::-1])
    values.T[pairing.natural(points.design.order)] = data.values
    return pairing, values


def per_output(values: Floats) -> Any:
    """JSON with one entry for each output, or the entry itself if there is one output."""
    return (values[0] if len(values) == 1 else values).tolist()


class Expansion(Surrogate):
    """constant + trend_coefficients · b(x) + Σ_i coefficients_i (K(x, x_i) − 1), for each output."""

    def __init__(
        self, design: ResolvedDesign, covariance: Covariance, trend: Trend | None, arrays: Arrays
    ) -> None:
        self.kernel, self.pairing, self.trend = covariance, covariance.pairing, trend
        self.own_design = design
        super().__init__(Domain.of_design(design), len(arrays["constant"]), self.pairing.backend)
        self.arrays = dict(arrays)
        """On the host: `constant`, `coefficients` (outputs, n), `trend_coefficients`, and any others."""

    def state(self) -> tuple[dict[str, Any], Arrays]:
        arrays = self.arrays | {"generators": self.pairing.generators, "shift": self.pairing.shift}
        arrays |= {"alpha": self.kernel.alpha, "gamma": self.kernel.weights.gamma}
        if self.kernel.weights.ratios is not None:
            arrays["ratios"] = self.kernel.weights.ratios
        if self.trend is not None:
            arrays["trend_dimensions"], arrays["trend_degrees"] = self.trend.terms
        return {}, arrays

    @classmethod
    def restore(cls, domain: Domain, settings: dict[str, Any], arrays: Arrays, backend: Backend) -> Self:
        design = domain.design
        assert design is not None
        pairing = make_pairing(backend, design, arrays["generators"], arrays["shift"])
        covariance = Covariance(pairing, arrays["alpha"], Weights(arrays["gamma"], arrays.get("ratios")))
        trend = None
        if "trend_degrees" in arrays:
            trend = Trend(design.measure, Cross(arrays["trend_dimensions"], arrays["trend_degrees"]))
        return cls(design, covariance, trend, arrays)

    @cached_property
    def coefficients(self) -> Array:
        return self.backend.xp.asarray(self.arrays["coefficients"])

    def work(self, variance: bool) -> float:
        weights, terms = self.kernel.weights, len(self.trend or ())
        factor = 3 + 3 * self.pairing.folded + (0 if weights.ratios is None else weights.ratios.size)
        per_node = self.domain.dimension * factor + self.outputs / 2 + 3 + variance * (60 + terms)
        return self.pairing.n * per_node + 100 * terms + 10 * self.outputs

    def gradient_work(self) -> float:
        return super().gradient_work() + self.pairing.n * self.domain.dimension * self.outputs / 2

    def _in_batches(self, unit: Floats, visit: Callable[[Floats, Array], Any], terms: int = 0) -> list[Any]:
        """Apply `visit` to as many points at a time as keep their kernel rows in the cache.

        It is given room for those rows, which is used again: fresh pages would cost as much as the kernel.
        A product with many outputs, or with a trend's `terms`, wants more rows at once.
        """
        batches = [
            unit[rows] for rows in self.pairing.batches(len(unit), 4 if self.outputs + terms > 16 else 1)
        ]
        spare: SimpleQueue[Array] = SimpleQueue()

        def with_room(part: Floats) -> Any:
            try:
                room = spare.get_nowait()
            except Empty:
                room = self.backend.xp.empty((len(batches[0]), self.pairing.n))
            found = visit(part, room[: len(part)])
            spare.put(room)
            return found

        return self.backend.map(with_room, batches, len(unit) * self.work(False) / 4)

    def apply(self, rows: Array) -> Floats:
        """The kernel's part of the mean, from its rows."""
        return np.asarray(self.backend.to_host(self.backend.xp.dot(rows, self.coefficients.T)))

    def polynomial(self, unit: Floats) -> Floats:
        """The constant and the trend."""
        out = np.tile(self.arrays["constant"], (len(unit), 1))
        if self.trend is not None:
            for begin in range(0, len(unit), _TREND_POINTS):
                basis = self.trend.at(unit[begin : begin + _TREND_POINTS])
                out[begin : begin + _TREND_POINTS] += basis @ self.arrays["trend_coefficients"].T
        return out

    def _mean(self, x: Floats) -> Floats:
        unit = self.domain.to_unit(x)
        parts = self._in_batches(unit, lambda part, room: self.apply(self.kernel.rows(part, room)))
        return np.asarray(np.concatenate(parts) + self.polynomial(unit))

    def _gradient(self, x: Floats) -> Floats:
        unit = self.domain.to_unit(x)
        gradient = self.kernel.gradient(unit, self.coefficients)
        if self.trend is not None:
            gradient += self.trend.gradient(unit, self.arrays["trend_coefficients"])
        return self.domain.pull_back(unit, gradient)

    def design_work(self, points: PointSet, variance: bool) -> float:
        if shifted_copies(self.pairing, self.own_design, points) is None:
            return super().design_work(points, variance)
        return 100 * (self.outputs + len(self.trend or ()) + self.domain.dimension)

    def _on_design(self, points: PointSet, variance: bool, progress: Progress) -> list[Floats] | None:
        copies = shifted_copies(self.pairing, self.own_design, points)
        if copies is None:
            return None
        count = points.design.count * (points.design.replications or 1)
        moments = [np.empty((count, self.outputs)) for _ in range(1 + variance)]
        spectra = self.pairing.forward(self.coefficients)
        for done, copy in enumerate(copies, 1):
            row = self.pairing.forward(self.kernel.rows(copy.points(slice(1))))
            # Entry i of the row is K(x_0 + δ, x_i), so the means are a correlation.
            moments[0][copy.rows] = self.backend.to_host(self.pairing.inverse(spectra * row.conj())).T
            for part in self._parts():
                unit = copy.points(part) if self.trend else np.empty((len(copy.rows[part]), 0))
                moments[0][copy.rows[part]] += self.polynomial(unit)
            if variance:
                moments[1][copy.rows] = self._copy_variance(copy, row)
            progress(done * self.pairing.n / count)
        return moments

    def _parts(self) -> Iterator[slice]:
        return (slice(begin, begin + _TREND_POINTS) for begin in range(0, self.pairing.n, _TREND_POINTS))

    def _copy_variance(self, copy: Copy, row: Array) -> Floats:
        raise NotImplementedError
