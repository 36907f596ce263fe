"""A polynomial beside the kernel, which takes up what the kernel's basis represents badly.

Its terms are products of polynomials that are orthonormal for the design's measure: Legendre's,
Chebyshev's, or Hermite's in the normal variables. None is constant, so each has the mean 0.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.observations.domain import Measures
from lowdisc.surrogates.common.polynomials import (
    derivatives,
    each_measure,
    of_some,
    polynomials,
    variable,
    variable_slope,
)
from lowdisc.surrogates.spectral.groups import PointGroup
from lowdisc.surrogates.spectral.multi_indices import MultiIndices, among

MAX_DEGREE = 8
# Each further degree, in any variable, is expected to matter this much less.
_DECAY = 0.3
_BLOCK = 1 << 18


def _with_main_effects(terms: MultiIndices, dimension: int) -> MultiIndices:
    """With every variable's quadratic and linear term, or else its linear one, after the first quarter.

    A small effect can alias to a strong variable's frequencies. Its own weight then comes out as 0, and
    without a term of its own the fit would be wrong, and sure of itself. Such terms get up to a third of all.
    """
    count, degrees = len(terms.entries), terms.entries.sum(axis=1)
    early, single = np.arange(count) < count // 4, terms.orders == 1
    for highest in (2, 1):
        low, wanted = single & (degrees <= highest), np.ones((highest, dimension), bool)
        wanted[degrees[low & early] - 1, terms.dimensions[low & early, 0]] = False
        if wanted.sum() <= count // 3:
            added, both = np.zeros((2, wanted.sum(), terms.entries.shape[1]), np.int64), np.array(terms)
            added[1, :, 0], added[0, :, 0] = np.nonzero(wanted)
            added[1, :, 0] += 1
            return MultiIndices(
                *np.concatenate([both[:, early], added, both[:, ~early & ~low]], 1)[:, :count]
            )
    return terms


@dataclass(frozen=True)
class Trend:
    """The terms of a polynomial trend, the most important first."""

    measure: Measures
    terms: MultiIndices
    """The entries are degrees."""

    @classmethod
    def ranked(cls, measure: Measures, gamma: Floats, count: int) -> Self:
        """The `count` terms that matter most, if the variables matter as the kernel's weights say."""
        sizes = _DECAY * (gamma / max(gamma.max(), 1e-300)) ** 0.25
        decays = (_DECAY * np.sqrt(sizes / _DECAY))[:, None] ** np.arange(MAX_DEGREE)
        return cls(
            measure, _with_main_effects(among(0.7 * sizes, decays.__getitem__, count, count), len(gamma))
        )

    def __len__(self) -> int:
        return len(self.terms.entries)

    def first(self, count: int) -> Self:
        return type(self)(self.measure, self.terms.take(slice(count)))

    def at(self, unit: Floats) -> Floats:
        """The terms' values at points of the unit cube, of shape (points, terms)."""
        used, places = np.unique(self.terms.dimensions, return_inverse=True)
        measure = of_some(self.measure, used.tolist())
        table = polynomials(measure, variable(measure, unit.T[used]), int(self.terms.entries.max(initial=1)))
        return np.asarray(table[self.terms.entries, places].prod(axis=1).T)

    def gradient(self, unit: Floats, coefficients: Floats) -> Floats:
        """Of the polynomials with these coefficients (outputs, terms): (points, outputs, dimension)."""
        dimensions, degrees = self.terms
        y = variable(self.measure, unit.T)
        table = polynomials(self.measure, y, MAX_DEGREE)
        slopes = (derivatives(self.measure, y, table) * variable_slope(self.measure, unit.T))[
            degrees, dimensions
        ]
        return self.terms.gradient(table[degrees, dimensions], slopes, coefficients, unit.shape[1])

    def spectra(self, group: PointGroup) -> Array:
        """The transform of each term on the design, of shape (terms, bins)."""
        backend, xp = group.backend, group.backend.xp
        out = xp.empty((len(self), group.bins), complex if group.kind == "lattice" else float)
        # The values are built where their transforms will lie, since the two take the same room.
        values = out.view(np.float64)[:, : group.n]
        values[...] = 1
        dimensions, degrees = self.terms
        measures = each_measure(self.measure, group.dimension)
        for j in np.unique(dimensions[degrees > 0]).tolist():
            rows, places = np.nonzero((dimensions == j) & (degrees > 0))
            wanted, coordinate = degrees[rows, places].tolist(), group.coordinate(j)
            for begin in range(0, group.n, _BLOCK):
                y = variable(measures[j], coordinate[begin : begin + _BLOCK], xp)
                table = polynomials(measures[j], y, max(wanted), xp)
                for row, degree in zip(rows.tolist(), wanted, strict=True):
                    values[row, begin : begin + _BLOCK] *= table[degree]

        def transform(rows: slice) -> None:
            out[rows] = group.forward(values[rows])

        backend.map(transform, group.batches(len(self)), 8 * values.size)
        return out
