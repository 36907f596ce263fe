"""Cyclic correlations along one axis by the four-step FFT, for all of a group's levels at once.

A level of R · N entries is *folded* into a matrix of R rows, where N is a power of 2 and R is small. A
direct Fourier transform of its columns and a twist leave R/2 + 1 complex rows, whose own correlations
`Rows` takes. A level of any other size is padded with zeros to twice its size, and its table repeated.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple, TypeAlias

import numpy as np

from lowdisc.backend import Array, Backend, kernel, lane, lanes
from lowdisc.backend.rows import SHORTEST, Rows, aligned_zeros, in_vectors, unit_roots
from lowdisc.backend.vectors import WIDTH, load, spread, spread_at, store, width
from lowdisc.common.arrays import Floats
from lowdisc.construction.groups import GroupLevel, worker_count

# The columns that are folded at once. A tile of every row fits the fastest cache.
_TILE = 256
_PITCH = _TILE + 8
_MOST_ROWS = 16


class Channels(NamedTuple):
    """Several arrays over a group's levels, which lie `distance` apart in one."""

    array: Array
    distance: int
    number: int

    def part(self, channel: int, start: int, size: int) -> Array:
        return self.array[channel * self.distance + start :][:size]


Launches: TypeAlias = list[Callable[[], object]]


class Piece(NamedTuple):
    """A level to correlate."""

    level: GroupLevel
    depth: int
    """How many levels join its signal, itself included (see `FloatMachine`)."""
    slot: int
    """Where its results start."""


def _extent(size: int, columns: int) -> int:
    """How many results a level gives. They repeat, so that a vector can be read from any of its entries."""
    return size + (WIDTH - 1) * (size % columns > 0)


def _row_count(size: int, columns: int) -> int:
    return -(-(size + _extent(size, columns) - 1) // columns) if size % columns else size // columns


def _shapes(size: int) -> list[tuple[int, int]]:
    """The rows and columns that a level can have, the fewest columns first."""
    shapes = [(_row_count(size, SHORTEST << power), SHORTEST << power) for power in range(size.bit_length())]
    return [shape for shape in shapes if shape[0] <= _MOST_ROWS]


@lru_cache(maxsize=1024)
def best_shape(size: int) -> tuple[int, int]:
    """The rows and columns at which a level takes the least work."""

    def work(shape: tuple[int, int]) -> float:
        rows, columns = shape
        return (rows // 2 + 1) * columns * (columns.bit_length() + 2 + 1.5 * size / columns)

    return min(_shapes(size), key=work)


@lru_cache(maxsize=32)
def _factors(backend: Backend, rows: int, columns: int) -> Floats:
    """The twists within a tile, and then each tile's Fourier matrix with the twist of its first column."""
    tile, frequencies = min(columns, _TILE), np.arange(rows // 2 + 1)[:, None]
    twists = unit_roots(frequencies * np.arange(tile), rows * columns)
    places = np.arange(0, columns, tile)[:, None, None] + columns * np.arange(rows)
    matrices = unit_roots(frequencies * places, rows * columns)
    return np.concatenate([in_vectors(backend, twists), matrices.ravel()])


@kernel(reorder=True)
def _fold(
    first: int, last: int, workers: int, tiles: Array, factors: Array, scratch: Array, gain: float,
    rows: Array, stride: int, signals: Array, distance: int, tables: bool,
) -> None:  # fmt: skip
    """Fill each channel of the rows from a signal or a table. Those lie `distance` apart."""
    begin, step = lane() * width(), lanes() * width()
    for worker in range(first, last):
        own = worker * (np.int64(len(scratch)) // workers)
        for item in range(worker, tiles.shape[0], workers):
            column, tile, height = tiles[item, 0], tiles[item, 1], tiles[item, 2]
            columns, size, pitch = tiles[item, 3], tiles[item, 4], tiles[item, 6]
            end = min(size + tiles[item, 5] - 1, height * columns) if tables else size
            depth = 1 + 0 * size if tables else tiles[item, 11]
            used = (end - column + columns - 1) // columns
            for channel in range(np.int64(len(rows)) // stride):
                source = channel * distance + tiles[item, 10]
                for q in range(used):
                    for j in range(begin, tile, step):
                        at, out = q * columns + column + j, own + q * _PITCH + j
                        if at + width() <= size:
                            value, span, below, factor = load(signals, source + at), size, source, 1.0
                            for _ in range(depth - 1):
                                span, factor = span >> 1, factor * gain
                                below -= span
                                value = value + factor * load(signals, below + (at & span - 1))
                            store(scratch, out, value)
                        else:
                            for k in range(at, at + width()):
                                scratch[out + k - at] = signals[source + k % size] if k < end else 0.0
                for r in range(height // 2 + 1):
                    out = channel * stride + tiles[item, 7] + r * pitch
                    twist, matrix = tiles[item, 8] + 2 * r * tile, tiles[item, 9] + 2 * r * height
                    # Two vectors at a time, so that no sum waits for its last term.
                    for j in range(begin, tile, 2 * step):
                        partner = j + step if j + step < tile else j
                        x, y, u, v = spread(0.0), spread(0.0), spread(0.0), spread(0.0)
                        for q in range(used):
                            c, s = spread_at(factors, matrix + 2 * q), spread_at(factors, matrix + 2 * q + 1)
                            one, other = (
                                load(scratch, own + q * _PITCH + j),
                                load(scratch, own + q * _PITCH + partner),
                            )
                            x, y, u, v = x + c * one, y + s * one, u + c * other, v + s * other
                        for at in range(2 * j, 2 * partner + 1, 2 * step):
                            c, s = load(factors, twist + at), load(factors, twist + at + width())
                            store(rows, out + at, c * x - s * y)
                            store(rows, out + at + width(), c * y + s * x)
                            x, y = u, v


@kernel(reorder=True)
def _unfold(
    first: int, last: int, workers: int, tiles: Array, factors: Array, scratch: Array,
    rows: Array, stride: int, results: Array, distance: int, channels: int,
) -> None:  # fmt: skip
    """The inverse of `_fold`, times the level's multiplicity over the length of a row."""
    begin, step = lane() * width(), lanes() * width()
    for worker in range(first, last):
        own = worker * (np.int64(len(scratch)) // workers)
        for item in range(worker, tiles.shape[0], workers):
            column, tile, height = tiles[item, 0], tiles[item, 1], tiles[item, 2]
            columns, end, pitch = tiles[item, 3], tiles[item, 5], tiles[item, 6]
            for channel in range(channels if column < end else 0 * channels):
                for r in range(height // 2 + 1):
                    source, twist = (
                        channel * stride + tiles[item, 7] + r * pitch,
                        tiles[item, 8] + 2 * r * tile,
                    )
                    # A row also stands for its conjugate, unless it is real.
                    scale = (2.0 if r > 0 and 2 * r < height else 1.0) * tiles[item, 13] / (height * columns)
                    for j in range(begin, tile, step):
                        c, s = load(factors, twist + 2 * j), load(factors, twist + 2 * j + width())
                        x, y = load(rows, source + 2 * j), load(rows, source + 2 * j + width())
                        store(scratch, own + 2 * r * _PITCH + j, scale * (c * x + s * y))
                        store(scratch, own + (2 * r + 1) * _PITCH + j, scale * (c * y - s * x))
                for q in range((end - column + columns - 1) // columns):
                    out, matrix = (
                        channel * distance + tiles[item, 12] + q * columns + column,
                        tiles[item, 9] + 2 * q,
                    )
                    count = min(tile, end - q * columns - column)
                    for j in range(begin, count, 2 * step):
                        partner = j + step if j + step < count else j
                        x, y, u, v = spread(0.0), spread(0.0), spread(0.0), spread(0.0)
                        for r in range(height // 2 + 1):
                            at, entry = own + 2 * r * _PITCH, matrix + 2 * r * height
                            c, s = spread_at(factors, entry), spread_at(factors, entry + 1)
                            x, y = x + c * load(scratch, at + j), y + s * load(scratch, at + _PITCH + j)
                            u, v = (
                                u + c * load(scratch, at + partner),
                                v + s * load(scratch, at + _PITCH + partner),
                            )
                        store(results, out + j, x + y)
                        store(results, out + partner, u + v)


class Folding:
    """Correlates levels of one axis. `gain` is that of their bundles.

    A work item is a tile, with these numbers:

        0, 1    its first column, and how many it has
        2, 3    the rows and columns of its level's matrix
        4, 5    the level's size and `_extent`
        6, 7    the distance between its complex rows, and its start in the first
        8, 9    the starts of its twists and its Fourier matrix
        10-13   the level's offset, depth, slot and multiplicity
    """

    def __init__(self, backend: Backend, pieces: Sequence[Piece], gain: float) -> None:
        self._backend, self._gain = backend, gain
        shapes = [best_shape(piece.level.size) for piece in pieces]
        if backend.name == "gpu":  # One length, for one batch of transforms. Short levels fill a row too.
            columns = max(_shapes(piece.level.size)[0][1] for piece in pieces)
            shapes = [(_row_count(piece.level.size, columns), columns) for piece in pieces]
        self._rows = Rows(backend, [columns for height, columns in shapes for _ in range(height // 2 + 1)])
        factors = {shape: _factors(backend, *shape) for shape in shapes}
        starts = dict(zip(factors, accumulate(map(len, factors.values()), initial=0), strict=False))
        firsts, steps, row = [], [], 0
        for (level, depth, slot), (height, columns) in zip(pieces, shapes, strict=True):
            tile, count, twists = min(columns, _TILE), height // 2 + 1, starts[height, columns]
            sizes = tile, height, columns, level.size, _extent(level.size, columns)
            places = 2 * columns + self._rows.gap, self._rows.starts[row], twists, twists + 2 * count * tile
            firsts.append((0, *sizes, *places, level.offset, depth, slot, level.multiplicity))
            steps.append((columns // tile, tile, 2 * tile, 2 * count * height))
            row += count
        counts = [step[0] for step in steps]
        tiles, numbers = np.repeat(firsts, counts, axis=0), np.concatenate(list(map(np.arange, counts)))
        tiles[:, [0, 7, 9]] += numbers[:, None] * np.repeat(steps, counts, axis=0)[:, 1:]
        self._workers = worker_count(backend, len(tiles), self._rows.stride)
        scratch = aligned_zeros(backend, self._workers * (max(shapes)[0] + 2) * _PITCH)
        constants = backend.xp.asarray(tiles), backend.xp.asarray(np.concatenate([*factors.values()]))
        self._common = self._workers, *constants, scratch

    def _folding(self, rows: Array, source: Channels, tables: bool) -> Callable[[], None]:
        arguments = self._gain, rows, self._rows.stride, source.array, source.distance, tables
        return self._backend.prepare(_fold, self._workers, *self._common, *arguments, cost=self._cost(rows))

    def _cost(self, rows: Array) -> float:
        return max(_TILE, 2 * len(rows) / self._workers)

    def load(self, tables: Channels) -> None:
        self._spectra, self._work = self._rows.zeros(tables.number), self._rows.zeros(tables.number)
        self._folding(self._spectra, tables, True)()
        self._rows.transform(self._spectra)

    def prepare(self, signals: Channels, results: Channels, terms: Floats) -> Launches:
        rows = self._work[: signals.number * self._rows.stride]
        arguments = *self._common, rows, self._rows.stride, *results
        return [
            self._folding(rows, signals, False),
            self._rows.correlation(rows, self._spectra, terms),
            self._backend.prepare(_unfold, self._workers, *arguments, cost=self._cost(rows)),
        ]
