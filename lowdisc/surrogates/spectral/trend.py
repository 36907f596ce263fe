"""A polynomial beside the kernel, which takes up what the kernel's basis represents badly.

Its terms are products of polynomials that are orthonormal for the design's measure: Legendre's,
Chebyshev's, or Hermite's in the normal variables. None is constant, so each has the mean 0.
"""

from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Self

import numpy as np
from scipy.special import ndtri

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.observations.domain import EDGE
from lowdisc.surrogates.spectral.cross import Cross, among
from lowdisc.surrogates.spectral.pairing import Pairing

MAX_DEGREE = 8
# Each further degree, in any variable, is expected to matter this much less.
_DECAY = 0.3
_BLOCK = 1 << 18


@cache
def _recurrence(measure: str) -> Floats:
    """b_k in b_(k+1) p_(k+1) = y p_k − b_k p_(k−1), from k = 1."""
    k = np.arange(1, MAX_DEGREE + 1)
    if measure == "uniform":
        return np.asarray(k / np.sqrt(4 * k**2 - 1))
    return np.where(k == 1, np.sqrt(0.5), 0.5) if measure == "chebyshev" else np.sqrt(k)


def _variable(measure: str, unit: Array, xp: ModuleType) -> Array:
    if measure == "uniform":
        return 2 * unit - 1
    return -xp.cos(np.pi * unit) if measure == "chebyshev" else ndtri(xp.clip(unit, EDGE, 1 - EDGE))


def polynomials(measure: str, unit: Array, degree: int, xp: ModuleType = np) -> Array:
    """The degrees 0 … `degree`, on a new first axis, at coordinates in the unit cube."""
    y, b = _variable(measure, unit, xp), _recurrence(measure)
    out = xp.empty((degree + 1, *unit.shape))
    out[0], out[1] = 1, y * (1 / b[0])
    for k in range(1, degree):
        out[k + 1] = (y * out[k] - b[k - 1] * out[k - 1]) * (1 / b[k])
    return out


def _derivatives(measure: str, unit: Floats, values: Floats) -> Floats:
    """Of `polynomials`, with respect to the coordinate in the unit cube."""
    y, b = _variable(measure, unit, np), _recurrence(measure)
    out = np.zeros_like(values)
    out[1] = 1 / b[0]
    for k in range(1, len(values) - 1):
        out[k + 1] = (values[k] + y * out[k] - b[k - 1] * out[k - 1]) / b[k]
    if measure == "uniform":
        return 2 * out
    if measure == "chebyshev":
        return np.asarray(out * np.pi * np.sin(np.pi * np.clip(unit, EDGE, 1 - EDGE)))
    return np.asarray(out * np.sqrt(2 * np.pi) * np.exp(y**2 / 2))


@dataclass(frozen=True)
class Trend:
    measure: str
    terms: Cross
    """The entries are degrees."""

    @classmethod
    def ranked(cls, measure: str, gamma: Floats, count: int) -> Self:
        """The `count` terms that matter most, if the variables matter as the kernel's weights say."""
        sizes = _DECAY * (gamma / max(gamma.max(), 1e-300)) ** 0.25
        decays = (_DECAY * np.sqrt(sizes / _DECAY))[:, None] ** np.arange(MAX_DEGREE)
        return cls(measure, among(0.7 * sizes, decays.__getitem__, count, count))

    def __len__(self) -> int:
        return len(self.terms.entries)

    def first(self, count: int) -> Self:
        return type(self)(self.measure, self.terms.take(slice(count)))

    def at(self, unit: Floats) -> Floats:
        """Of shape (points, terms)."""
        used, places = np.unique(self.terms.dimensions, return_inverse=True)
        table = polynomials(self.measure, unit.T[used], int(self.terms.entries.max(initial=1)))
        return np.asarray(table[self.terms.entries, places].prod(axis=1).T)

    def gradient(self, unit: Floats, coefficients: Floats) -> Floats:
        """Of the polynomials with these coefficients (outputs, terms): (points, outputs, dimension)."""
        dimensions, degrees = self.terms
        table = polynomials(self.measure, unit.T, MAX_DEGREE)
        slopes = _derivatives(self.measure, unit.T, table)[degrees, dimensions]
        return self.terms.gradient(table[degrees, dimensions], slopes, coefficients, unit.shape[1])

    def spectra(self, pairing: Pairing) -> Array:
        """The transform of each term on the design, of shape (terms, bins)."""
        backend, xp = pairing.backend, pairing.backend.xp
        out = xp.empty((len(self), pairing.bins), complex if pairing.family == "lattice" else float)
        # The values are built where their transforms will lie, since the two take the same room.
        values = out.view(np.float64)[:, : pairing.n]
        values[...] = 1
        dimensions, degrees = self.terms
        for j in np.unique(dimensions[degrees > 0]).tolist():
            rows, places = np.nonzero((dimensions == j) & (degrees > 0))
            wanted, coordinate = degrees[rows, places].tolist(), pairing.coordinate(j)
            for begin in range(0, pairing.n, _BLOCK):
                table = polynomials(self.measure, coordinate[begin : begin + _BLOCK], max(wanted), xp)
                for row, degree in zip(rows.tolist(), wanted, strict=True):
                    values[row, begin : begin + _BLOCK] *= table[degree]

        def transform(rows: slice) -> None:
            out[rows] = pairing.forward(values[rows])

        backend.map(transform, pairing.batches(len(self)), 8 * values.size)
        return out
