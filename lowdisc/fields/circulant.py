"""Circulant embedding: a regular grid as the corner of a periodic one, whose covariance an FFT diagonalises.

The modes are cos + sin of each frequency, so a sample is one real FFT (Dietrich and Newsam, 1997). They are
sorted by eigenvalue, for QMC (Graham, Kuo, Nuyens, Scheichl and Sloan, 2018).
"""

from dataclasses import dataclass
from math import ceil, prod

import numpy as np
import numpy.typing as npt
import scipy

from lowdisc.common.arrays import Floats
from lowdisc.errors import PastLimit
from lowdisc.fields.covariance import correlation
from lowdisc.fields.karhunen_loeve import needed
from lowdisc.fields.requests import MAX_EMBEDDING, MAX_MODE_VALUES, FieldOptions
from lowdisc.model import Progress, no_progress

NEGLIGIBLE = 1e-10
"""An embedding counts as non-negative if its negative eigenvalues sum to less than this."""
_GROWTH = 1.25
_BLOCK = 1 << 16


@dataclass(frozen=True)
class Circulant:
    """The leading modes of a field of variance 1 on a grid, whose last axis runs fastest."""

    grid: tuple[int, ...]
    embedding: tuple[int, ...]
    """The shape of the periodic grid."""
    eigenvalues: Floats
    frequencies: npt.NDArray[np.intp]
    """Each mode's place in the flattened FFT."""

    @property
    def peaks(self) -> Floats:
        """A bound on each |φ_j|: √2, or 1 where the sine vanishes."""
        waves = np.zeros(len(self.frequencies), bool)
        for axis, size in enumerate(self.embedding):
            waves |= self.frequencies // prod(self.embedding[axis + 1 :]) % (size // 2) != 0
        return np.where(waves, 2**0.5, 1)

    def reach(self) -> float:
        """A bound on Σ √λ_j |φ_j(x)|."""
        return float(np.sqrt(self.eigenvalues) @ self.peaks)

    def combine(self, factors: Floats) -> Floats:
        """Σ_j factors[i, j] φ_j, for the first modes."""
        size, out = prod(self.embedding), np.empty((len(factors), *self.grid))
        rows, places = max(1, _BLOCK // size), self.frequencies[: factors.shape[1]]
        room = np.zeros((min(rows, len(factors)), size))
        for begin in range(0, len(factors), rows):
            spectrum = room[: len(factors) - begin]
            for row, given in zip(spectrum, factors[begin:], strict=False):
                row[places] = given
            waves = scipy.fft.rfftn(spectrum.reshape(-1, *self.embedding), axes=range(1, len(self.grid) + 1))
            corner = waves[(..., *map(slice, self.grid))]
            out[begin : begin + rows] = corner.real - corner.imag
        return out.reshape(len(factors), prod(self.grid))

    @property
    def modes(self) -> Floats:
        count = len(self.eigenvalues)
        if count * max(count, prod(self.grid)) > MAX_MODE_VALUES:
            raise PastLimit(f"modes: {count:,} are too many to hold as an array; samples need none of them")
        return self.combine(np.eye(count))


def _spectrum(options: FieldOptions, steps: Floats, halves: list[int]) -> Floats:
    """The eigenvalues, which sum to 1, at the frequencies 0 to each half side. The others mirror them."""
    axes = np.ix_(*(np.arange(half + 1) * step for half, step in zip(halves, steps, strict=True)))
    lags = np.sqrt(sum(axis**2 for axis in axes))
    return np.asarray(scipy.fft.dctn(correlation(options, lags), type=1) / prod(2 * half for half in halves))


def circulant(options: FieldOptions, progress: Progress = no_progress) -> tuple[Circulant, float]:
    """The modes, and a bound on the error of every correlation from negative eigenvalues that were dropped.

    The embedding is padded until it is non-negative. If it reaches its limit first, the best one is taken.
    """
    assert options.grid is not None
    grid, halves = options.grid, [count - 1 for count in options.grid]
    steps = np.divide(options.by_axis("extent", len(grid)), options.by_axis("length", len(grid))) / halves
    lost, chosen = np.inf, halves
    while (size := prod(2 * half for half in halves)) <= MAX_EMBEDDING and lost > NEGLIGIBLE:
        progress(size / MAX_EMBEDDING)
        fast = [scipy.fft.next_fast_len(half, real=True) for half in halves]
        halves = fast if prod(2 * half for half in fast) <= MAX_EMBEDDING else halves
        found = _spectrum(options, steps, halves)
        negative = np.minimum(found, 0)
        for half in reversed(halves):
            negative = negative @ np.r_[1, np.full(half - 1, 2), 1]
        if -negative < lost:
            lost, chosen, spectrum = -float(negative), halves, found
        # The sides that span the fewest correlation lengths grow.
        span = _GROWTH * (halves * steps).min()
        halves = [max(half, ceil(span / step)) for half, step in zip(halves, steps, strict=True)]
    mirrored = np.ix_(*(np.r_[: half + 1, half - 1 : 0 : -1] for half in chosen))
    values = spectrum[mirrored].ravel()
    order = np.argsort(-values, kind="stable")[: np.count_nonzero(values > 1e-16 * values.max())]
    order = order[: min(options.modes or len(order), needed(values[order], options.keep))].copy()
    embedding = tuple(2 * half for half in chosen)
    return Circulant(grid, embedding, values[order], order), lost if lost > NEGLIGIBLE else 0.0
