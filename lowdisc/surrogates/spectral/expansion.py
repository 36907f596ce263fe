"""A kernel expansion with a trend: the mean of a fast Gaussian process, or a kernel interpolant."""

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
from lowdisc.points.point_set import PointSet
from lowdisc.surrogates.model.base import Arrays, Surrogate
from lowdisc.surrogates.spectral.cosets import Coset, cosets_of
from lowdisc.surrogates.spectral.groups import PointGroup, group_of, make_group
from lowdisc.surrogates.spectral.kernel import InvariantKernel
from lowdisc.surrogates.spectral.multi_indices import MultiIndices
from lowdisc.surrogates.spectral.posterior import FastPosterior
from lowdisc.surrogates.spectral.trend import Trend
from lowdisc.surrogates.spectral.weights import KernelWeights

_TREND_POINTS = 1 << 13


def design_points(data: Observations) -> PointSet:
    """The points of observations that `fast_cost` has found to lie on a design."""
    assert data.point_set is not None
    return data.point_set


def natural_values(data: Observations) -> tuple[PointGroup, Floats]:
    """The design's group, and the values on it, of shape (outputs, n). Those not given are NaN."""
    group = group_of(points := design_points(data))
    if group is None:
        raise ValueError("`fast_cost` refuses a design without a group")
    values = np.full((data.values.shape[1], group.n), np.nan)
    values.T[group.natural_rows(points.design)] = data.values
    return group, values


class KernelExpansion(Surrogate):
    """A weighted sum of the kernel's translates to the design's points, plus a polynomial.

    For each output it is constant + trend_coefficients · b(x) + Σ_i coefficients_i (K(x, x_i) − 1).
    """

    def __init__(
        self, design: ResolvedDesign, kernel: InvariantKernel, trend: Trend | None, arrays: Arrays
    ) -> None:
        self.kernel, self.group, self.trend = kernel, kernel.group, trend
        self.own_design = design
        super().__init__(Domain.of_design(design), len(arrays["constant"]), self.group.backend)
        self.arrays = dict(arrays)
        """On the host: `constant`, `coefficients` (outputs, n), `trend_coefficients`, and any others."""

    def state(self) -> tuple[dict[str, Any], Arrays]:
        arrays = self.arrays | {"generators": self.group.generators, "shift": self.group.shift}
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
        group = make_group(backend, design, arrays["generators"], arrays["shift"])
        kernel = InvariantKernel(group, arrays["alpha"], KernelWeights(arrays["gamma"], arrays.get("ratios")))
        trend = None
        if "trend_degrees" in arrays:
            trend = Trend(
                domain.cube_measure, MultiIndices(arrays["trend_dimensions"], arrays["trend_degrees"])
            )
        return cls(design, kernel, trend, arrays)

    @cached_property
    def coefficients(self) -> Array:
        return self.backend.xp.asarray(self.arrays["coefficients"])

    def work(self, variance: bool) -> float:
        weights, terms = self.kernel.weights, len(self.trend or ())
        factor = 3 + 3 * self.group.folded + (0 if weights.ratios is None else weights.ratios.size)
        per_node = self.domain.dimension * factor + self.outputs / 2 + 3 + variance * (60 + terms)
        return self.group.n * per_node + 100 * terms + 10 * self.outputs

    def gradient_work(self) -> float:
        return super().gradient_work() + self.group.n * self.domain.dimension * self.outputs / 2

    def _in_batches(self, unit: Floats, visit: Callable[[Floats, Array], Any], terms: int = 0) -> list[Any]:
        """Apply `visit` to as many points at a time as keep their kernel rows in the cache.

        It is given room for those rows, which is used again: fresh pages would cost as much as the kernel.
        A product with many outputs, or with a trend's `terms`, wants more rows at once.
        """
        batches = [
            unit[rows] for rows in self.group.batches(len(unit), 4 if self.outputs + terms > 16 else 1)
        ]
        spare: SimpleQueue[Array] = SimpleQueue()

        def with_room(part: Floats) -> Any:
            try:
                room = spare.get_nowait()
            except Empty:
                room = self.backend.xp.empty((len(batches[0]), self.group.n))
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

    def moments_at(self, unit: Floats, posterior: FastPosterior) -> tuple[Floats, Floats]:
        """The mean at points of the unit cube, and the variance that `posterior` gives them at unit scale."""

        def visit(part: Floats, room: Array) -> tuple[Floats, Floats]:
            rows = self.kernel.rows(part, room)
            return self.apply(rows), posterior.variance(part, self.group.forward(rows))

        found = self._in_batches(unit, visit, len(self.trend or ()))
        mean, variance = map(np.concatenate, zip(*found, strict=True))
        return mean + self.polynomial(unit), variance

    def _gradient(self, x: Floats) -> Floats:
        unit = self.domain.to_unit(x)
        gradient = self.kernel.gradient(unit, self.coefficients)
        if self.trend is not None:
            gradient += self.trend.gradient(unit, self.arrays["trend_coefficients"])
        return self.domain.pull_back(unit, gradient)

    def design_work(self, points: PointSet, variance: bool) -> float:
        if cosets_of(self.group, self.own_design, points) is None:
            return super().design_work(points, variance)
        return 100 * (self.outputs + len(self.trend or ()) + self.domain.dimension)

    def _on_design(self, points: PointSet, variance: bool, progress: Progress) -> list[Floats] | None:
        cosets = cosets_of(self.group, self.own_design, points)
        if cosets is None:
            return None
        count = points.design.count * (points.design.replications or 1)
        moments = [np.empty((count, self.outputs)) for _ in range(1 + variance)]
        spectra = self.group.forward(self.coefficients)
        for done, coset in enumerate(cosets, 1):
            row = self.group.forward(self.kernel.rows(coset.points(slice(1))))
            # Entry i of the row is K(x_0 + δ, x_i), so the means are a correlation.
            moments[0][coset.rows] = self.backend.to_host(self.group.inverse(spectra * row.conj())).T
            for part in self._parts():
                unit = coset.points(part) if self.trend else np.empty((len(coset.rows[part]), 0))
                moments[0][coset.rows[part]] += self.polynomial(unit)
            if variance:
                moments[1][coset.rows] = self._coset_variance(coset, row)
            progress(done * self.group.n / count)
        return moments

    def _parts(self) -> Iterator[slice]:
        return (slice(begin, begin + _TREND_POINTS) for begin in range(0, self.group.n, _TREND_POINTS))

    def _coset_variance(self, coset: Coset, row: Array) -> Floats:
        """The variance on a coset, from the transformed kernel `row` of its first point."""
        raise NotImplementedError
