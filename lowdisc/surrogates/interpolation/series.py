"""The Fourier series on a weighted hyperbolic cross, with coefficients from one FFT of a lattice's values."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from lowdisc.backend import Array, Backend
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.model import Progress
from lowdisc.observations.domain import Domain
from lowdisc.observations.observations import Observations
from lowdisc.points.design import ResolvedDesign
from lowdisc.points.point_set import PointSet
from lowdisc.surrogates.gp.fast import advice
from lowdisc.surrogates.gp.summary import per_output
from lowdisc.surrogates.interpolation.options import TrigOptions
from lowdisc.surrogates.model.base import Arrays, FitContext, Surrogate
from lowdisc.surrogates.spectral.cosets import cosets_of
from lowdisc.surrogates.spectral.expansion import design_points, natural_values
from lowdisc.surrogates.spectral.groups import Integers, make_group
from lowdisc.surrogates.spectral.kernel import basis_weights
from lowdisc.surrogates.spectral.multi_indices import MultiIndices, largest, with_signs
from lowdisc.surrogates.spectral.weights import KernelWeights

DEFAULT_TERMS = 1 << 17


class TrigonometricSeries(Surrogate):
    """constant + Re Σ_h coefficients_h e^(2πi h·x), over one of each pair ±h.

    The frequencies are `MultiIndices` in `dimensions` and `entries`, those with the most factors first.
    On a tent design each factor is its mean over both preimages, cos(π h_j x_j).
    """

    method = "trig"

    def __init__(self, design: ResolvedDesign, arrays: Arrays, backend: Backend) -> None:
        self.own_design = design
        super().__init__(Domain.of_design(design), len(arrays["constant"]), backend)
        self.arrays, self.cross = arrays, MultiIndices(arrays["dimensions"], arrays["entries"])
        self.group = make_group(backend, design, arrays["generators"], arrays["shift"])
        self._turn = np.pi if self.group.folded else 2 * np.pi

    @classmethod
    def fit(cls, options: TrigOptions, data: Observations, context: FitContext) -> Self:
        design = design_points(data).design
        group, values = natural_values(data)
        backend, n = group.backend, group.n
        alpha, logs = options.space(design_points(data).generator, design.dimension)
        pairs = ((options.terms or min(n, DEFAULT_TERMS)) - 1) // 2
        tables = {one: basis_weights("lattice", one, pairs + 1) for one in np.unique(alpha).tolist()}
        factors = [tables[one] for one in np.full(design.dimension, alpha).tolist()]
        try:
            with np.errstate(over="raise"):
                cross, _ = with_signs(largest(KernelWeights.from_logs(logs), factors, pairs), pairs)
        except FloatingPointError:
            raise InvalidRequest("weights: their products overflow; let them decay") from None
        context.progress(0.5)
        # Of the frequencies that the lattice cannot tell apart, the heaviest takes their sum.
        classes, phases = group.characters(*cross)
        bins, kept = np.unique(np.minimum(classes, n - classes), return_index=True)
        kept = kept[bins > 0]
        kept = kept[np.argsort(-cross.orders[kept], kind="stable")]
        classes, means = classes[kept], values.mean(axis=1)
        spectra = backend.to_host(group.forward(backend.xp.asarray(values - means[:, None])))
        found = spectra[:, np.minimum(classes, n - classes)]
        found = np.where(2 * classes > n, found.conj(), found)
        arrays = {
            "constant": means,
            "coefficients": found * (phases[kept].conj() * np.where(2 * classes == n, 1, 2) / n),
            "dimensions": cross.dimensions[kept],
            "entries": cross.entries[kept],
            "generators": group.generators,
            "shift": group.shift,
        }
        model = cls(design, arrays, backend)
        model.result = {
            "alpha": alpha,
            "terms": 1 + 2 * len(kept),
            "aliased": 2 * (len(phases) - len(kept)),
            "integral": {"mean": per_output(means)},
            "advice": advice.on_periodicity(group, values, data.domain.cube_measure, context.progress),
        }
        return model

    def state(self) -> tuple[dict[str, Any], Arrays]:
        return {}, self.arrays

    @classmethod
    def restore(cls, domain: Domain, settings: dict[str, Any], arrays: Arrays, backend: Backend) -> Self:
        design = domain.design
        assert design is not None
        return cls(design, arrays, backend)

    def work(self, variance: bool) -> float:
        dimensions, _, places, coefficients = self._factors
        return float(20 * sum(map(len, places)) + 300 * len(dimensions) + 2 * coefficients.size + 100)

    @cached_property
    def _distinct(self) -> tuple[Integers, Integers, Integers]:
        """The dimensions and entries of the distinct one-dimensional factors, and which each term has."""
        dimension = self.domain.dimension
        codes, which = np.unique(self.cross.entries * dimension + self.cross.dimensions, return_inverse=True)
        return codes % dimension, codes // dimension, which

    @cached_property
    def _factors(self) -> tuple[Array, Array, list[Array], Array]:
        """On the device: the distinct factors, those of the terms by place, and the coefficients."""
        xp, (dimensions, entries, which) = self.backend.xp, self._distinct
        counts = np.count_nonzero(self.cross.entries, axis=0)
        places = [xp.asarray(column[:count].copy()) for column, count in zip(which.T, counts, strict=True)]
        coefficients = self.arrays["coefficients"].real if self.group.folded else self.arrays["coefficients"]
        return xp.asarray(dimensions), xp.asarray(entries), places, xp.asarray(coefficients.copy())

    def _mean(self, x: Floats) -> Floats:
        backend, xp, unit = self.backend, self.backend.xp, self.domain.to_unit(x)
        dimensions, entries, places, coefficients = self._factors

        def visit(part: Floats) -> Floats:
            angles = (self._turn * entries)[:, None] * xp.asarray(part.T.copy())[dimensions]
            table = xp.cos(angles) if self.group.folded else xp.exp(1j * angles)
            terms = table.take(places[0], axis=0)
            for place in places[1:]:
                terms[: len(place)] *= table.take(place, axis=0)
            return np.asarray(backend.to_host((coefficients @ terms).real.T))

        step = max(4, max(1 << 17, backend.width << 14) // max(len(places[0]), 1))
        parts = [unit[begin : begin + step] for begin in range(0, len(unit), step)]
        found = backend.map(visit, parts, len(unit) * self.work(False) / 4)
        return np.asarray(np.concatenate(found) + self.arrays["constant"])

    def _gradient(self, x: Floats) -> Floats:
        unit, (dimensions, entries, which) = self.domain.to_unit(x), self._distinct
        speeds, parts = (self._turn * entries)[:, None], []
        step = max(1, (1 << 20) // max(which.size, 1))
        for begin in range(0, len(unit), step):
            table = np.exp(1j * speeds * unit[begin : begin + step].T[dimensions])
            slopes = 1j * speeds * table
            if self.group.folded:
                table, slopes = table.real, slopes.real
            coefficients = self.arrays["coefficients"]
            parts.append(self.cross.gradient(table[which], slopes[which], coefficients, x.shape[1]))
        return self.domain.pull_back(unit, np.concatenate(parts))

    def design_work(self, points: PointSet, variance: bool) -> float:
        fast = cosets_of(self.group, self.own_design, points) is not None
        return 100 * (self.outputs + self.domain.dimension) if fast else self.work(variance)

    def _on_design(self, points: PointSet, variance: bool, progress: Progress) -> list[Floats] | None:
        cosets = cosets_of(self.group, self.own_design, points)
        if cosets is None:
            return None
        backend, n = self.backend, self.group.n
        mean = np.empty((points.design.count * (points.design.replications or 1), self.outputs))
        classes, _ = self.group.characters(*self.cross)
        for done, coset in enumerate(cosets, 1):
            turns = (self.cross.entries * coset.points(slice(1))[0][self.cross.dimensions]).sum(axis=1)
            spectra = backend.xp.zeros((self.outputs, n), complex)
            spectra[:, classes] = backend.xp.asarray(self.arrays["coefficients"] * np.exp(2j * np.pi * turns))
            mean[coset.rows] = (
                backend.to_host(backend.fft.ifft(spectra, norm="forward").real).T + self.arrays["constant"]
            )
            progress(done * n / len(mean))
        return [mean]
