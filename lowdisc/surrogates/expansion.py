"""A kernel expansion with a trend: the mean of a Gaussian process, and a kernel interpolant."""

from collections.abc import Callable, Iterator
from functools import cached_property
from queue import Empty, SimpleQueue
from typing import Any, Self

import numpy as np

from lowdisc.backend import Array, Backend
from lowdisc.model import Progress
from lowdisc.points.design import ResolvedDesign
from lowdisc.points.generate import PointSet
from lowdisc.samples import Data
from lowdisc.surrogates.base import Arrays, Surrogate
from lowdisc.surrogates.copies import Copy, shifted_copies
from lowdisc.surrogates.covariance import Covariance, Weights
from lowdisc.surrogates.cross import Cross
from lowdisc.surrogates.gram import Gram
from lowdisc.surrogates.pairing import Pairing, make_pairing, pairing_of
from lowdisc.surrogates.threads import serial_blas
from lowdisc.surrogates.trend import Trend
from lowdisc.values import Floats

# A net's kernel has no derivative, so its slope is taken across this part of the cube on either side.
_SECANT = 2.0**-5
_TREND_POINTS = 1 << 13


def natural_values(data: Data) -> tuple[Pairing, Floats]:
    """The design's group, and the values on it, of shape (outputs, n)."""
    pairing = pairing_of(data.points)
    if pairing is None:
        raise ValueError("the request's `demand` refuses a design without a group")
    values = np.empty(data.values.shape[:0:-1])
    values.T[pairing.natural(data.points.design.order)] = data.values[0]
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
        super().__init__(design, len(arrays["constant"]), self.pairing.backend)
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
    def restore(
        cls, design: ResolvedDesign, settings: dict[str, Any], arrays: Arrays, backend: Backend
    ) -> Self:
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
        per_node = self.design.dimension * factor + self.outputs / 2 + 3 + variance * (60 + terms)
        return self.pairing.n * per_node + 100 * terms + 10 * self.outputs

    def _in_batches(self, unit: Floats, visit: Callable[[Floats, Array], Any]) -> list[Any]:
        """Apply `visit` to as many points at a time as keep their kernel rows in the cache.

        It is given room for those rows, which is used again: fresh pages would cost as much as the kernel.
        """
        batches = [unit[rows] for rows in self.pairing.batches(len(unit), 4 if self.outputs > 16 else 1)]
        spare: SimpleQueue[Array] = SimpleQueue()

        def with_room(part: Floats) -> Any:
            try:
                room = spare.get_nowait()
            except Empty:
                room = self.backend.xp.empty((len(batches[0]), self.pairing.n))
            found = visit(part, room[: len(part)])
            spare.put(room)
            return found

        with serial_blas():
            return self.backend.map(with_room, batches, len(unit) * self.work(False) / 4)

    def _apply(self, rows: Array) -> Floats:
        return np.asarray(self.backend.to_host(self.backend.xp.dot(rows, self.coefficients.T)))

    def _polynomial(self, unit: Floats) -> Floats:
        """The constant and the trend."""
        out = np.tile(self.arrays["constant"], (len(unit), 1))
        if self.trend is not None:
            for begin in range(0, len(unit), _TREND_POINTS):
                basis = self.trend.at(unit[begin : begin + _TREND_POINTS])
                out[begin : begin + _TREND_POINTS] += basis @ self.arrays["trend_coefficients"].T
        return out

    def _kernel_part(self, unit: Floats) -> Floats:
        return np.concatenate(
            self._in_batches(unit, lambda part, room: self._apply(self.kernel.rows(part, room)))
        )

    def _mean(self, x: Floats) -> Floats:
        unit = self.domain.to_unit(x)
        return self._kernel_part(unit) + self._polynomial(unit)

    def _slope(self, unit: Floats, j: int) -> Floats:
        if self.pairing.family == "lattice":
            parts = self._in_batches(unit, lambda part, _: self._apply(self.kernel.derivative_rows(part, j)))
            return np.concatenate(parts)
        step = _SECANT * (np.arange(unit.shape[1]) == j)
        left, right = np.clip(unit - step, 0, 1), np.clip(unit + step, 0, 1)
        return np.asarray((self._kernel_part(right) - self._kernel_part(left)) / (right - left)[:, j, None])

    def _gradient(self, x: Floats) -> Floats:
        unit = self.domain.to_unit(x)
        gradient = np.stack([self._slope(unit, j) for j in range(unit.shape[1])], axis=-1)
        if self.trend is not None:
            gradient += self.trend.gradient(unit, self.arrays["trend_coefficients"])
        return self.domain.pull_back(unit, gradient)

    def design_work(self, points: PointSet, variance: bool) -> float:
        if shifted_copies(self.pairing, self.design, points) is None:
            return super().design_work(points, variance)
        return 100 * (self.outputs + len(self.trend or ()) + self.design.dimension)

    def _on_design(self, points: PointSet, variance: bool, progress: Progress) -> list[Floats] | None:
        copies = shifted_copies(self.pairing, self.design, points)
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
                moments[0][copy.rows[part]] += self._polynomial(unit)
            if variance:
                moments[1][copy.rows] = self._copy_variance(copy, row)
            progress(done * self.pairing.n / count)
        return moments

    def _parts(self) -> Iterator[slice]:
        return (slice(begin, begin + _TREND_POINTS) for begin in range(0, self.pairing.n, _TREND_POINTS))

    def _copy_variance(self, copy: Copy, row: Array) -> Floats:
        raise NotImplementedError

    def leave_one_out(self, gram: Gram, values: Floats) -> tuple[Array, Array]:
        """The residuals (outputs, points) and their variances (points,), at unit scale with the nugget."""
        precision = gram.precisions([len(self.trend or ())])[0]
        if not self.pairing.folded:
            return self.coefficients / precision, 1 / precision
        return self._through_the_fold(gram, values, precision)

    def _through_the_fold(self, gram: Gram, values: Floats, precision: Array) -> tuple[Array, Array]:
        """At a sample of the points, since the folded mean does not interpolate and each costs a prediction.

        Leaving out the set S changes the mean by −w_Sᵀ Q_SS⁻¹ a_S and the variance by w_Sᵀ Q_SS⁻¹ w_S,
        where w are the weights of the data. S is the point and, if the design has it, its mirror image.
        """
        pairing, xp, host = self.pairing, self.backend.xp, self.backend.to_host
        count = min(pairing.n, max(256, (1 << 21) // pairing.n))
        index = np.sort(np.random.default_rng(0).choice(pairing.n, count, replace=False))
        sets = np.stack([index, pairing.mirror_images(index)], axis=1)
        unit, terms = pairing.points(index), len(self.trend or ())
        leverages = np.zeros((count, 2, terms))
        for rows in pairing.batches(terms, 4):
            leverages[..., rows] = host(gram.leverages(rows)[:, xp.asarray(sets)]).transpose(1, 2, 0)

        def visit(part: slice) -> tuple[Floats, Floats, Floats]:
            rows = self.kernel.rows(unit[part])
            spectra = pairing.forward(rows)
            weights = host(xp.take_along_axis(gram.data_weights(spectra), xp.asarray(sets[part]), axis=1))
            variance = gram.variance(self.kernel.prior(unit[part]), spectra)
            if self.trend is not None:
                rest = gram.unexplained(spectra, self.trend.at(unit[part]))
                weights = weights + np.einsum("ist,it->is", leverages[part], rest)
                variance += (rest**2).sum(axis=1)
            return self._apply(rows), variance, weights

        found = self.backend.map(visit, pairing.batches(count), count * self.work(True))
        mean, variance, weights = map(np.concatenate, zip(*found, strict=True))
        paired = sets[:, 0] != sets[:, 1]
        across = host(pairing.inverse(gram.inverse))[sets[:, 0] - sets[:, 1]] - leverages.prod(axis=1).sum(
            axis=1
        )
        blocks = host(precision)[sets][:, :, None] * np.eye(2) + (paired * across)[:, None, None] * (
            1 - np.eye(2)
        )
        weights[:, 1] *= paired
        solved = np.einsum("ist,it->is", np.linalg.pinv(blocks, hermitian=True), weights)
        mean += self._polynomial(unit) - np.einsum("is,ois->io", solved, self.arrays["coefficients"][:, sets])
        variance += (solved * weights).sum(axis=1) + gram.nugget
        return xp.asarray(values[:, index] - mean.T), xp.asarray(variance)
