"""Cyclic cross-correlation on one level: out[i] = Σ_k table[i + k] · signal[k], for every i at once."""

from math import isqrt, log2, prod

import numpy as np
import numpy.typing as npt
from scipy.fft import next_fast_len

from lowdisc.backend import Array, Backend, kernel, lane, lanes
from lowdisc.construction.integers import divisors, factorize
from lowdisc.construction.weights import Floats

_SPLIT_FROM = 4096
_FINE = 64


def padded_length(length: int) -> int:
    """The transform length for a cyclic axis. Large prime factors cost more than doubling it."""
    if sum(factorize(length).elements()) <= 4 * log2(length) + 16:
        return length
    return int(next_fast_len(2 * length - 1, real=True))


def rounding(sizes: npt.ArrayLike) -> Floats:
    """Bounds the rounding error of one correlation, as a multiple of ‖table‖₂ ‖signal‖₂."""
    return np.asarray(2.0**-53 * (np.log2(sizes) + 8))


@kernel(reorder=True)
def _twiddle(first: int, last: int, spectrum: Array, coarse: Array, fine: Array) -> None:
    columns = spectrum.shape[1]
    for row in range(first, last):
        for part in range(coarse.shape[1]):
            factor = coarse[row, part]
            for i in range(lane(), min(_FINE, columns - part * _FINE), lanes()):
                at = np.uint64(part * _FINE + i)
                spectrum[row, at] = spectrum[row, at] * (factor * fine[row, np.uint64(i)])


class Dense:
    """A short correlation, as a product with the circulant matrix."""

    def __init__(self, backend: Backend, shape: tuple[int, ...]) -> None:
        index = np.indices(shape).reshape(len(shape), -1)
        sums = tuple(index[:, :, None] + index[:, None, :])
        self._index = backend.xp.asarray(np.ravel_multi_index(sums, shape, mode="wrap"))

    def of_table(self, table: Array) -> Array:
        return table[self._index]

    def of_signal(self, signal: Array) -> Array:
        return signal.copy()

    def product(self, table: Array, signal: Array, overwrite: bool = False) -> Array:
        return table @ signal

    def finish(self, product: Array) -> Array:
        return product


class Fourier:
    """A correlation by FFT. Sums of `product`s may be formed before `finish`.

    Where short transforms are faster, one long axis is folded into a matrix, whose columns and rows
    are transformed with twiddle factors in between. The spectrum's order does not matter here.
    """

    def __init__(self, backend: Backend, shape: tuple[int, ...]) -> None:
        self._backend, self._shape = backend, shape
        padded = padded_length(shape[-1])
        self._padded = (*shape[:-1], padded)
        self._folded, self._real_axis = self._padded, len(shape) - 1
        self._twiddles: tuple[Array, Array] | None = None
        if backend.batched_fft and len(shape) == 1 and padded >= _SPLIT_FROM:
            rows = max(d for d in divisors(padded) if d <= isqrt(padded))
            self._folded, self._real_axis = (rows, padded // rows), 0
            row = np.arange(rows // 2 + 1)[:, None]
            coarse, fine = (
                backend.xp.asarray(np.exp(-2j * np.pi / padded * (row * columns)))
                for columns in (np.arange(0, padded // rows, _FINE), np.arange(_FINE))
            )
            self._twiddles = coarse, fine
        self._other_axes = [axis for axis in range(len(self._folded)) if axis != self._real_axis]

    def _turn(self, spectrum: Array) -> None:
        if self._twiddles:
            self._backend.launch(_twiddle, len(spectrum), spectrum, *self._twiddles)

    def _along_other_axes(self, spectrum: Array) -> Array:
        for axis in self._other_axes:
            spectrum = self._backend.fft.fft(spectrum, axis=axis, overwrite_x=True)
        return spectrum

    def _transform(self, values: Array, periodic: bool) -> Array:
        length = self._shape[-1]
        values = values.reshape(self._shape)
        if self._padded != self._shape:
            longer = self._backend.xp.empty(self._padded)
            longer[..., :length] = values
            longer[..., length:] = 0
            if periodic:
                longer[..., length : 2 * length - 1] = values[..., :-1]
            values = longer
        spectrum = self._backend.fft.rfft(values.reshape(self._folded), axis=self._real_axis)
        self._turn(spectrum)
        return self._along_other_axes(spectrum)

    def of_table(self, table: Array) -> Array:
        spectrum = self._transform(table, periodic=True)
        self._backend.xp.conjugate(spectrum, out=spectrum)
        spectrum *= 1 / prod(self._padded)
        return spectrum

    def of_signal(self, signal: Array) -> Array:
        return self._transform(signal, periodic=False)

    def product(self, table: Array, signal: Array, overwrite: bool = False) -> Array:
        return self._backend.xp.multiply(table, signal, out=signal if overwrite else None)

    def finish(self, product: Array) -> Array:
        # The product is the conjugate of the result's spectrum, so forward transforms invert it.
        product = self._along_other_axes(product)
        self._turn(product)
        axis = self._real_axis
        values = self._backend.fft.hfft(product, self._folded[axis], axis=axis, overwrite_x=True)
        return values.reshape(self._padded)[..., : self._shape[-1]].reshape(-1)


Correlation = Dense | Fourier


def correlation(backend: Backend, shape: tuple[int, ...]) -> Correlation:
    return (Dense if prod(shape) <= backend.dense_limit else Fourier)(backend, shape)
