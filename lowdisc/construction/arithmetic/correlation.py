"""Cyclic cross-correlation on one level: out[i] = Σ_k table[i + k] · signal[k], for every i at once.

k runs over the points, so an entry that stands for two counts twice.
"""

from math import isqrt, log2, prod

import numpy as np
import numpy.typing as npt
import scipy

from lowdisc.backend import Array, Backend, kernel, lane, lanes
from lowdisc.common.arrays import Floats
from lowdisc.common.integers import divisors, factorize
from lowdisc.construction.groups import GroupLevel, ResidueGroup

_FOLD_FROM = 24_000
# Twiddle factors are products of two from small tables, this many columns apart.
_FINE = 128
# Spare columns, without which a column's entries would all compete for the same cache lines.
_GAP = 8


def padded_length(length: int) -> int:
    """The transform length for a cyclic axis. Large prime factors cost more than doubling it."""
    if sum(factorize(length).elements()) <= 4 * log2(length) + 16:
        return length
    return int(scipy.fft.next_fast_len(2 * length - 1, real=True))


def rounding(sizes: npt.ArrayLike) -> Floats:
    """Bounds the rounding error of one correlation, as a multiple of ‖table‖₂ ‖signal‖₂."""
    return np.asarray(2.0**-53 * (np.log2(sizes) + 8))


@kernel(reorder=True)
def _twiddle(first: int, last: int, spectrum: Array, columns: int, coarse: Array, fine: Array) -> None:
    """Multiply by the twiddle factors. Complex numbers are pairs of floats, which Numba can vectorise."""
    for row in range(first, last):
        for part in range(coarse.shape[2]):
            c, s = coarse[row, 0, part], coarse[row, 1, part]
            for i in range(lane(), min(_FINE, columns - part * _FINE), lanes()):
                u, v = fine[row, 0, np.uint64(i)], fine[row, 1, np.uint64(i)]
                real, imaginary = np.uint64(2 * (part * _FINE + i)), np.uint64(2 * (part * _FINE + i) + 1)
                x, y = spectrum[row, real], spectrum[row, imaginary]
                spectrum[row, real] = x * (c * u - s * v) - y * (c * v + s * u)
                spectrum[row, imaginary] = x * (c * v + s * u) + y * (c * u - s * v)


class DenseCorrelation:
    """The correlation of short levels, as one product with a matrix.

    Each level's scores include those of the levels before it.
    """

    def __init__(self, group: ResidueGroup, levels: list[GroupLevel]) -> None:
        xp, sizes = group.backend.xp, [level.size for level in levels]
        self.span = slice(levels[0].offset, levels[-1].span.stop)
        firsts, points, multiplicities = (
            xp.asarray(np.repeat([getattr(level, name) for level in levels], sizes))
            for name in ("first", "points", "multiplicity")
        )
        residues = group.residues[self.span].astype(np.int64)
        units = residues // xp.maximum(firsts, 1)
        self._index = group.positions[group.multiply(residues, units[:, None])] - self.span.start
        self._counts = multiplicities * (points <= points[:, None])

    def of_table(self, table: Array) -> Array:
        return table[self._index] * self._counts

    def of_signal(self, signal: Array) -> Array:
        return signal.copy()

    def product(self, table: Array, signal: Array, overwrite: bool = False) -> Array:
        return table @ signal

    def finish(self, product: Array, out: Array) -> None:
        out[:] = product


class FftCorrelation:
    """A correlation by FFT. Sums of `product`s may be formed before `finish`."""

    def __init__(self, backend: Backend, level: GroupLevel) -> None:
        self._backend, self._shape, self.span = backend, level.shape, level.span
        self._length, self._padded = level.shape[-1], padded_length(level.shape[-1])
        self._scale = level.multiplicity / (prod(level.shape[:-1]) * self._padded)

    def _transform(self, values: Array, repeats: int) -> Array:
        """The spectrum of `values`, with `repeats` of its entries again before any zeros."""
        values = values.reshape(self._shape)
        if repeats:
            values = self._backend.xp.concatenate([values, values[..., :repeats]], axis=-1)
        return self._along_leading_axes(self._backend.fft.rfft(values, self._padded))

    def _along_leading_axes(self, spectrum: Array) -> Array:
        axes = tuple(range(len(self._shape) - 1))
        return self._backend.fft.fftn(spectrum, axes=axes, overwrite_x=True) if axes else spectrum

    def of_table(self, table: Array) -> Array:
        spectrum = self._transform(table, min(self._length - 1, self._padded - self._length))
        self._backend.xp.conjugate(spectrum, out=spectrum)
        spectrum *= self._scale
        return spectrum

    def of_signal(self, signal: Array) -> Array:
        return self._transform(signal, 0)

    def product(self, table: Array, signal: Array, overwrite: bool = False) -> Array:
        return self._backend.xp.multiply(table, signal, out=signal if overwrite else None)

    def finish(self, product: Array, out: Array) -> None:
        # The product is the conjugate of the result's spectrum, so forward transforms invert it.
        values = self._backend.fft.hfft(self._along_leading_axes(product), self._padded, overwrite_x=True)
        out.reshape(self._shape)[...] = values[..., : self._length]


class FoldedCorrelation(FftCorrelation):
    """A correlation along one long axis by the four-step FFT, which folds it into a matrix."""

    def __init__(self, backend: Backend, level: GroupLevel) -> None:
        super().__init__(backend, level)
        self._rows = max(d for d in divisors(self._padded) if d <= isqrt(self._padded))
        self._columns = self._padded // self._rows
        row = np.arange(self._rows // 2 + 1)[:, None]
        angles = (
            -2 * np.pi / self._padded * (row * c)
            for c in (np.arange(0, self._columns, _FINE), np.arange(_FINE))
        )
        self._twiddles = [backend.xp.asarray(np.stack([np.cos(a), np.sin(a)], axis=1)) for a in angles]

    def _turn(self, spectrum: Array) -> None:
        pairs = spectrum.view(np.float64)
        self._backend.launch(
            _twiddle, len(pairs), pairs, self._columns, *self._twiddles, cost=self._columns * 3 / 4
        )

    def _along_rows(self, spectrum: Array) -> None:
        rows = spectrum[:, : self._columns]
        result = self._backend.fft.fft(rows, overwrite_x=True)
        if not self._backend.xp.may_share_memory(result, rows):
            rows[...] = result

    def _transform(self, values: Array, repeats: int) -> Array:
        if repeats:
            values = self._backend.xp.concatenate([values, values[:repeats]])
        whole, rest = divmod(len(values), self._columns)
        matrix = self._backend.xp.empty((self._rows, self._columns + _GAP))
        matrix[:whole, : self._columns] = values[: len(values) - rest].reshape(whole, -1)
        matrix[:whole, self._columns :] = matrix[whole:] = 0
        matrix[whole : whole + 1, :rest] = values[len(values) - rest :]
        del values
        spectrum = self._backend.fft.rfft(matrix, axis=0)
        self._turn(spectrum)
        self._along_rows(spectrum)
        return spectrum

    def finish(self, product: Array, out: Array) -> None:
        self._along_rows(product)
        self._turn(product)
        matrix = self._backend.fft.hfft(product, self._rows, axis=0)
        whole, rest = divmod(len(out), self._columns)
        out[: len(out) - rest].reshape(whole, -1)[...] = matrix[:whole, : self._columns]
        out[len(out) - rest :] = matrix[whole % self._rows, :rest]


Correlation = DenseCorrelation | FftCorrelation


def correlation(group: ResidueGroup, piece: int) -> Correlation:
    """The fastest way to correlate a piece of the group on its device."""
    backend, level = group.backend, group.levels[piece]
    if level.size <= backend.dense_limit:
        return DenseCorrelation(group, group.levels_of(piece))
    if backend.batched_fft and len(level.shape) == 1 and padded_length(level.size) >= _FOLD_FROM:
        return FoldedCorrelation(backend, level)
    return FftCorrelation(backend, level)
