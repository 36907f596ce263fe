"""Cyclic correlations of many complex rows, whose lengths are powers of 2.

A GPU takes cuFFT. A CPU takes the FFT below: SciPy's costs more to call than a short row takes, and
does not use the processor's vectors within a row. It splits x^length − 1 into four factors at a time, and
leaves the spectrum in the order in which it falls, which a product of spectra does not mind.

A row is an array of doubles: a vector of real parts, then one of their imaginary parts, and so on.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from lowdisc.backend.base import Array, Backend
from lowdisc.backend.kernels import formula, kernel, lane, lanes
from lowdisc.backend.native import compiled
from lowdisc.backend.vectors import WIDTH, load, spread, spread_at, store, transpose, width
from lowdisc.common.arrays import Floats

SHORTEST = WIDTH * WIDTH
# A transform finishes this many doubles, which fit the fastest cache, before it goes on to the next.
_LEAF = 2048
# Spare doubles between a CPU's rows, without which their columns would compete for the same cache lines.
_GAP = 72
_THREADS_FROM = 1 << 17
_PAIR = 2 * WIDTH


def aligned_zeros(backend: Backend, size: int, dtype: Any = np.float64) -> Array:
    """Zeros that start on a cache line, so that no vector lies across two."""
    if backend.name == "gpu":
        return backend.xp.zeros(size, dtype)
    spare = np.zeros(size + 16, dtype)
    return spare[-spare.__array_interface__["data"][0] % 64 // spare.itemsize :][:size]


def unit_roots(numerators: Any, denominator: int) -> Floats:
    """The real and imaginary parts of exp(2πi · numerators / denominator), along a new last axis."""
    quarters, rest = np.divmod(4 * numerators + denominator // 2, denominator)
    turned = np.exp(0.5j * np.pi / denominator * (rest - denominator // 2))
    return np.asarray((turned * np.array([1, 1j, -1, -1j])[quarters % 4])[..., None].view(np.float64))


def in_vectors(backend: Backend, pairs: Floats) -> Floats:
    """Complex numbers, as `unit_roots` gives them, in the order of a row."""
    return pairs.reshape(-1, 1 if backend.name == "gpu" else WIDTH, 2).swapaxes(1, 2).ravel()


@lru_cache(maxsize=4)
def _twiddles(length: int) -> Floats:
    """w, w² and w³ for each factor x^(4 m) − w⁴, of four factors at a time."""
    reversal = np.zeros(1, np.int64)
    while len(reversal) < length // 4:
        reversal = np.concatenate([2 * reversal, 2 * reversal + 1])
    roots = unit_roots(reversal.reshape(-1, 1, WIDTH) * np.arange(1, 4)[:, None], length)
    return roots.swapaxes(2, 3).ravel()


@formula
def _get(x: Array, at: int) -> Any:
    return load(x, at), load(x, at + WIDTH)


@formula
def _put(x: Array, at: int, value: Any) -> None:
    store(x, at, value[0])
    store(x, at + WIDTH, value[1])


@formula
def _times(a: Any, b: Any) -> Any:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@formula
def _over(a: Any, b: Any) -> Any:
    """a times the conjugate of b."""
    return a[0] * b[0] + a[1] * b[1], a[1] * b[0] - a[0] * b[1]


@formula
def _four(a: Any, b: Any, c: Any, d: Any) -> Any:
    """a + b x + c x² + d x³ at x = 1, −1, i and −i."""
    p, q, r, s = a[0] + c[0], a[1] + c[1], a[0] - c[0], a[1] - c[1]
    t, u, v, w = b[0] + d[0], b[1] + d[1], b[0] - d[0], b[1] - d[1]
    return (p + t, q + u), (p - t, q - u), (r - w, s + v), (r + w, s - v)


@formula
def _across(a: Any, b: Any, c: Any, d: Any) -> Any:
    x, y = transpose(a[0], b[0], c[0], d[0]), transpose(a[1], b[1], c[1], d[1])
    return (x[0], y[0]), (x[1], y[1]), (x[2], y[2]), (x[3], y[3])


@formula
def _split(x: Array, start: int, end: int, size: int, factor: int, roots: Array, back: bool) -> None:
    """Split each `size` doubles from `start` to `end` in four, or join them. The first is this factor's."""
    step = size >> 2
    for first in range(start, end, size):
        at = (factor >> 2) * 3 * _PAIR + (factor & 3)
        u = spread_at(roots, at), spread_at(roots, at + WIDTH)
        v = spread_at(roots, at + 2 * WIDTH), spread_at(roots, at + 3 * WIDTH)
        w = spread_at(roots, at + 4 * WIDTH), spread_at(roots, at + 5 * WIDTH)
        for i in range(first, first + step, _PAIR):
            a, b, c, d = _get(x, i), _get(x, i + step), _get(x, i + 2 * step), _get(x, i + 3 * step)
            if back:
                a, c, d, b = _four(a, c, b, d)
                b, c, d = _over(b, u), _over(c, v), _over(d, w)
            else:
                a, b, c, d = _four(a, _times(b, u), _times(c, v), _times(d, w))
            _put(x, i, a)
            _put(x, i + step, b)
            _put(x, i + 2 * step, c)
            _put(x, i + 3 * step, d)
        factor += 1


@formula
def _split_vectors(x: Array, start: int, end: int, at: int, roots: Array, back: bool) -> None:
    """The last split, within each vector. It takes four at a time, with the roots from `at` on."""
    for i in range(start, end, 4 * _PAIR):
        u, v, w = _get(roots, at), _get(roots, at + _PAIR), _get(roots, at + 2 * _PAIR)
        a, b, c, d = _get(x, i), _get(x, i + _PAIR), _get(x, i + 2 * _PAIR), _get(x, i + 3 * _PAIR)
        if back:
            a, c, d, b = _four(a, c, b, d)
            a, b, c, d = _across(a, _over(b, u), _over(c, v), _over(d, w))
        else:
            a, b, c, d = _across(a, b, c, d)
            a, b, c, d = _four(a, _times(b, u), _times(c, v), _times(d, w))
        _put(x, i, a)
        _put(x, i + _PAIR, b)
        _put(x, i + 2 * _PAIR, c)
        _put(x, i + 3 * _PAIR, d)
        at += 3 * _PAIR


@formula
def _transform(x: Array, start: int, doubles: int, roots: Array, back: bool) -> None:
    """The FFT of a row in place, or `back` its inverse times the length."""
    stages = 0
    while _PAIR << 2 * stages + 2 <= doubles:
        stages += 1
    top = _PAIR << 2 * stages
    leaf = min(top, _LEAF)
    for turn in range(2):
        if turn == back:  # An odd power of 2 is first halved.
            for i in range(start, start + doubles - top, WIDTH):
                a, b = load(x, i), load(x, i + top)
                store(x, i, a + b)
                store(x, i + top, a - b)
            continue
        for done in range(0, doubles, leaf):
            for count in range(stages + 1):
                shift = 3 + 2 * (count if back else stages - count)
                size = 1 << shift
                # A long part is split before its first leaf, and joined after its last.
                length = max(size, leaf)
                first = done + leaf - length if back else done
                if size == _PAIR:
                    _split_vectors(x, start + done, start + done + leaf, 3 * done >> 2, roots, back)
                elif first & length - 1 == 0:
                    _split(x, start + first, start + first + length, size, first >> shift, roots, back)


@formula
def _multiply(x: Array, tables: Array, stride: int, terms: Array, start: int, end: int) -> None:
    """Carry out the `terms` on these doubles of each channel."""
    done = 0 * start
    while done < terms.shape[0]:
        place, last = terms[done, 0], done + 1
        while last < terms.shape[0] and terms[last, 0] == place:
            last += 1
        for i in range(start + 2 * width() * lane(), end, 2 * width() * lanes()):
            real, imaginary = spread(0.0), spread(0.0)
            for term in range(done, last):
                table, signal = i + int(terms[term, 1]) * stride, i + int(terms[term, 2]) * stride
                a, b = load(tables, table), load(tables, table + width())
                c, d = load(x, signal), load(x, signal + width())
                real = real + terms[term, 3] * (a * c + b * d)
                imaginary = imaginary + terms[term, 3] * (b * c - a * d)
            store(x, i + int(place) * stride, real)
            store(x, i + int(place) * stride + width(), imaginary)
        done = last


@kernel(reorder=True)
def _multiply_spectra(first: int, last: int, x: Array, tables: Array, stride: int, terms: Array) -> None:
    _multiply(x, tables, stride, terms, 2 * first, 2 * last)


@compiled
def _correlate_rows(
    first: int, last: int, rows: Array, roots: Array, stride: int, x: Array, tables: Array, terms: Array
) -> None:
    """Transform every channel of these rows. If there are terms, carry them out and transform back."""
    for row in range(first, last):
        start, doubles = rows[row, 0], rows[row, 1]
        for turn in range(2 if len(terms) else 1):
            if turn:
                _multiply(x, tables, stride, terms, start, start + doubles)
            for channel in range(int(terms[0, 0]) + 1 if turn else len(x) // stride):
                _transform(x, start + channel * stride, doubles, roots, turn == 1)


class Rows:
    """The places of rows of these lengths in an array, which has one *channel* of them after another.

    On a GPU all the lengths must be equal.
    """

    def __init__(self, backend: Backend, lengths: Sequence[int]) -> None:
        self._backend, self._longest = backend, max(lengths)
        self.gap = 0 if backend.name == "gpu" else _GAP
        """The doubles between two rows."""
        self.starts, self.stride = [], 0
        for length in lengths:
            self.starts.append(self.stride)
            self.stride += 2 * length + self.gap
        self._table = np.array([self.starts, [2 * length for length in lengths]]).T.copy()

    def zeros(self, channels: int) -> Array:
        if self._backend.name != "gpu":
            return aligned_zeros(self._backend, channels * self.stride)
        rows = self._backend.xp.zeros((channels * len(self.starts), self._longest), np.complex128)
        return rows.view(np.float64).reshape(-1)

    def _on_cpu(self, x: Array, tables: Array, terms: Floats) -> Callable[[], object]:
        arguments = self._table, _twiddles(self._longest), self.stride, x, tables, terms
        count = len(self._table)
        if len(x) < _THREADS_FROM:
            return partial(_correlate_rows, 0, count, *arguments)
        return partial(
            self._backend.map, lambda row: _correlate_rows(row, row + 1, *arguments), range(count), 4 * len(x)
        )

    def _on_gpu(self, x: Array, transform: Callable[..., Array], norm: str) -> None:
        # CuPy transforms in place only an array that is no view.
        rows = x.base if x.size == 2 * x.base.size else x.view(np.complex128).reshape(-1, self._longest)
        found = transform(rows, overwrite_x=True, norm=norm)
        if not self._backend.xp.may_share_memory(found, rows):
            rows[...] = found

    def transform(self, tables: Array) -> None:
        """Replace the rows by their spectra."""
        if self._backend.name == "gpu":
            self._on_gpu(tables, self._backend.fft.fft, "backward")
        else:
            self._on_cpu(tables, tables, np.empty((0, 4)))()

    def correlation(self, x: Array, tables: Array, terms: Floats) -> Callable[[], object]:
        """A call that correlates the rows of `x` in place with those whose spectra are in `tables`.

        Each term (p, t, s, factor) adds factor · length · Σ_k table_t[j + k] · conj(x_s[k]) to entry j of
        channel p. The terms go from the highest p down to 0, and read no channel that is finished.
        """
        backend = self._backend
        if backend.name != "gpu":
            return self._on_cpu(x, tables, terms)
        arguments = x, tables, self.stride, backend.xp.asarray(terms)
        results = x[: (int(terms[0, 0]) + 1) * self.stride]

        def correlate() -> None:
            self._on_gpu(x, backend.fft.fft, "backward")
            backend.launch(_multiply_spectra, self.stride // 2, *arguments)
            self._on_gpu(results, backend.fft.ifft, "forward")

        return correlate
