"""Cyclic cross-correlation on each level: out[i] = Σ_k table[i + k] · signal[k], for every i at once.

k runs over the points, so an entry that stands for two counts twice. There may be several tables and
signals, which *terms* combine: (p, t, s, factor) adds factor times the correlation of table t with signal s
to result p. They go from the highest p down, and none reads a signal with the number of a finished result.
"""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from math import log2, prod
from typing import Any

import numpy as np
import numpy.typing as npt
import scipy

from lowdisc.backend import Array, Backend, kernel, lane, lanes
from lowdisc.common.arrays import Floats
from lowdisc.common.integers import factorize
from lowdisc.construction.arithmetic.folding import Channels, Folding, Launches, Piece
from lowdisc.construction.groups import ResidueGroup


def padded_length(length: int) -> int:
    """A library's transform length for a cyclic axis. Large prime factors cost more than doubling it."""
    if sum(factorize(length).elements()) <= 4 * log2(length) + 16:
        return length
    return int(scipy.fft.next_fast_len(2 * length - 1, real=True))


def rounding(sizes: npt.ArrayLike) -> Floats:
    """Bounds the rounding error of one correlation, as a multiple of ‖table‖₂ ‖signal‖₂."""
    return np.asarray(2.0**-53 * (np.log2(sizes) + 8))


@kernel(reorder=True)
def _sum_directly(
    first: int, last: int, entries: Array, n: int, residues: Array, positions: Array, terms: Array,
    tables: Array, length: int, results: Array, apart: int, signals: Array, distance: int,
) -> None:  # fmt: skip
    """An entry has its place in the results and its unit, and its level's offset, size, multiplicity, and
    start in the tables."""
    for i in range(first + lane(), last, lanes()):
        offset, found = entries[i, 2], 0.0
        for term in range(terms.shape[0]):
            table = int(terms[term, 1]) * length + entries[i, 5] - offset
            signal, products = int(terms[term, 2]) * distance, 0.0
            for k in range(offset, offset + entries[i, 3]):
                image = residues[k] * entries[i, 1] % n
                products += tables[table + positions[min(image, n - image)]] * signals[signal + k]
            found += terms[term, 3] * products
            if term + 1 == terms.shape[0] or terms[term + 1, 0] != terms[term, 0]:
                results[int(terms[term, 0]) * apart + entries[i, 0]] = found * entries[i, 4]
                found = 0.0


class DirectSums:
    """Correlates the short levels of a lattice by the definition, all in one launch."""

    def __init__(self, group: ResidueGroup, pieces: Sequence[Piece]) -> None:
        xp, self._group = group.backend.xp, group
        sizes = [piece.level.size for piece in pieces]
        columns = [
            (slot - start, max(level.first, 1), level.offset, level.size, level.multiplicity, start)
            for (level, _, slot), start in zip(pieces, accumulate(sizes, initial=0), strict=False)
        ]
        self._entries, count = xp.asarray(np.repeat(columns, sizes, axis=0)), xp.arange(sum(sizes))
        self._places = count + self._entries[:, 2] - self._entries[:, 5]
        self._entries[:, 0] += count
        self._entries[:, 1] = group.residues[self._places] // self._entries[:, 1]

    def load(self, tables: Channels) -> None:
        parts = [tables.part(t, 0, self._group.size)[self._places] for t in range(tables.number)]
        self._tables = self._group.backend.xp.concatenate(parts)

    def prepare(self, signals: Channels, results: Channels, terms: Floats) -> Launches:
        group, backend, size = self._group, self._group.backend, len(self._entries)
        arguments = (
            self._entries,
            group.n,
            group.residues,
            group.positions,
            backend.xp.asarray(terms),
            self._tables,
            size,
        )
        return [backend.prepare(_sum_directly, size, *arguments, *results[:2], *signals[:2])]


class SeveralAxes:
    """Correlates levels of several axes, each by the device's own FFT."""

    def __init__(self, backend: Backend, pieces: Sequence[Piece]) -> None:
        self._backend, self._pieces = backend, pieces[::-1]
        self._size = sum(piece.level.size for piece in pieces)

    def _spectra(self, piece: Piece, channels: Channels, repeated: bool) -> list[Array]:
        level, backend = piece.level, self._backend
        *leading, length = level.shape
        padded, found = padded_length(length), []
        for channel in range(channels.number):
            values = channels.part(channel, level.offset, level.size).reshape(level.shape)
            if repeated and padded > length:
                values = backend.xp.concatenate([values, values[..., :-1]], axis=-1)
            found.append(self._along_leading_axes(backend.fft.rfft(values, padded)))
            if repeated:
                backend.xp.conjugate(found[-1], out=found[-1])
                found[-1] *= level.multiplicity / (prod(leading) * padded)
        return found

    def _along_leading_axes(self, spectrum: Array) -> Array:
        return self._backend.fft.fftn(spectrum, axes=tuple(range(spectrum.ndim - 1)), overwrite_x=True)

    def _correlate(self, signals: Channels, results: Channels, terms: Any, item: tuple[Piece, Any]) -> None:
        (piece, tables), sums = item, dict[float, Array]()
        spectra, shape = self._spectra(piece, signals, False), piece.level.shape
        for place, table, signal, factor in terms:
            product = tables[int(table)] * spectra[int(signal)]
            if factor != 1:
                product *= factor
            if place in sums:
                product += sums[place]
            sums[place] = product
        for place, product in sums.items():
            # The product is the conjugate of the result's spectrum, so forward transforms invert it.
            product = self._along_leading_axes(product)
            values = self._backend.fft.hfft(product, padded_length(shape[-1]), overwrite_x=True)
            results.part(int(place), piece.slot, piece.level.size).reshape(shape)[...] = values[
                ..., : shape[-1]
            ]

    def load(self, tables: Channels) -> None:
        self._items = [(piece, self._spectra(piece, tables, True)) for piece in self._pieces]

    def prepare(self, signals: Channels, results: Channels, terms: Floats) -> Launches:
        correlate = partial(self._correlate, signals, results, terms.tolist())
        return [partial(self._backend.map, correlate, self._items, 4 * signals.number * self._size)]


def methods(
    group: ResidueGroup, pieces: Sequence[Piece], gain: float
) -> list[DirectSums | Folding | SeveralAxes]:
    """The fastest ways to correlate these pieces. Each `load`s tables, and then `prepare`s its launches."""
    backend, limit = group.backend, 0 if group.nested else group.backend.dense_limit
    found: list[DirectSums | Folding | SeveralAxes] = []
    if short := [piece for piece in pieces if piece.level.size <= limit]:
        found.append(DirectSums(group, short))
    if straight := [piece for piece in pieces if piece.level.size > limit and len(piece.level.axes) == 1]:
        found.append(Folding(backend, straight, gain))
    if others := [piece for piece in pieces if piece.level.size > limit and len(piece.level.axes) > 1]:
        found.append(SeveralAxes(backend, others))
    return found
