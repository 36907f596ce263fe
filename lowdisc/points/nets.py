"""Points of base-2 digital nets: polynomial lattice rules, interlacing and scrambling.

Matrices are arrays of words (see `kernels`) with the axes (column, dimension).
"""

from dataclasses import dataclass
from functools import cache
from math import gcd
from typing import Any

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Array, Backend
from lowdisc.generators import DigitalNet, PolynomialLattice
from lowdisc.points import kernels
from lowdisc.points.design import ResolvedDesign
from lowdisc.points.randomness import Purpose, Randomness, count_tiles, to_unit

_OWEN_KEYS = 6
# A row of this many words repays the set-up of a vectorised loop; Owen's loop needs more.
_FULL_ROW = 24
# The digits of a word that are kept, and those that are set.
_ALL = (np.uint64(2**64 - 1), np.uint64(0))
_FIRST_53 = (np.uint64(2**64 - 2**11), np.uint64(0))
_ODD_53 = (np.uint64(2**64 - 2**12), np.uint64(2**11))


def net_columns(generator: DigitalNet | PolynomialLattice, design: ResolvedDesign) -> npt.NDArray[np.uint64]:
    """The log2(n) columns of the design's dimension × interlacing matrices, before interlacing."""
    count, used = design.n.bit_length() - 1, design.dimension * design.interlacing
    if isinstance(generator, PolynomialLattice):
        return _laurent_columns(generator.modulus, generator.z[:used], count)
    columns = np.array([matrix[:count] for matrix in generator.matrices[:used]], np.uint64)
    return np.ascontiguousarray(columns.T) << np.uint64(64 - generator.bits)


def _laurent_columns(modulus: int, polynomials: tuple[int, ...], count: int) -> npt.NDArray[np.uint64]:
    """Column c holds digits c + 1 … c + m of q/P, which long division yields for any P of degree m."""
    degree = modulus.bit_length() - 1
    tail = np.uint64((modulus ^ 1 << degree) << 64 - degree)
    remainder = np.array(polynomials, np.uint64) << np.uint64(64 - degree)
    digits = np.zeros_like(remainder)
    columns = np.empty((count, len(polynomials)), np.uint64)
    for c in range(1 - degree, count):
        digit = remainder >> 63
        remainder = remainder << 1 ^ digit * tail
        digits = digits << 1 | digit
        if c >= 0:
            columns[c] = digits << 64 - degree
    return columns


@cache
def _spreading(factor: int) -> list[tuple[np.uint64, np.uint64]]:
    """The (shift, mask) steps that move digit t to place t·`factor`, by one bit of t at a time."""
    digits = range(-(-64 // factor))
    steps = []
    moved = 0
    for bit in reversed(range(digits[-1].bit_length() + 1)):
        places = ((t >> bit << bit) * factor + t % (1 << bit) for t in digits)
        steps.append((np.uint64(moved), np.uint64(sum(1 << 63 - place for place in places))))
        moved = (factor - 1) << bit >> 1
    return steps


def interlace(words: Array, factor: int) -> Array:
    """Merge each `factor` neighbours on the last axis into one word, taking their digits in turn."""
    if factor == 1:
        return words
    spread = words.copy()
    for shift, mask in _spreading(factor):
        spread |= spread >> shift
        spread &= mask
    merged = spread[..., ::factor].copy()
    for place in range(1, factor):
        merged |= spread[..., place::factor] >> np.uint64(place)
    return merged


def _scramble_linearly(randomness: Randomness, columns: npt.NDArray[Any]) -> Array:
    backend = randomness.backend
    used = int(np.bitwise_or.reduce(columns, axis=None)) | 1 << 63
    digits = 65 - (used & -used).bit_length()
    words = randomness.words(Purpose.LMS, digits, columns.shape[1])
    out = backend.xp.empty((len(words), *columns.shape), np.uint64)
    cost = digits * columns.size
    backend.launch(kernels.scramble_columns, len(out), out, backend.xp.asarray(columns), words, cost=cost)
    return out


@dataclass(frozen=True)
class NetPoints:
    """Some replications of a net: point i is the XOR of a shift and the columns that the bits of i choose."""

    backend: Backend
    design: ResolvedDesign
    columns: Array
    """Of shape (replications or 1, log2(n), dimension): scrambled and interlaced, unless there are `keys`."""
    shifts: Array
    """Of shape (replications, dimension); zero without a digital shift."""
    keys: Array | None = None
    """Of Owen's scramble, which acts before interlacing. With them, `columns` has its digits reversed."""

    @classmethod
    def make(
        cls, backend: Backend, design: ResolvedDesign, columns: npt.NDArray[Any], replications: range
    ) -> "NetPoints":
        xp = backend.xp
        if design.seed is None:
            matrices = interlace(xp.asarray(columns[None]), design.interlacing)
            return cls(backend, design, matrices, xp.zeros((1, design.dimension), np.uint64))
        randomness = Randomness(backend, design.seed, replications)
        if design.randomize == "owen":
            keys = randomness.words(Purpose.OWEN, _OWEN_KEYS, columns.shape[1])
            reversed_bytes = np.packbits(np.unpackbits(columns.byteswap().view(np.uint8)), bitorder="little")
            matrices = xp.asarray(reversed_bytes.view(np.uint64).reshape(1, *columns.shape))
            return cls(backend, design, matrices, xp.zeros((len(keys), columns.shape[1]), np.uint64), keys)
        linear = design.randomize == "lms"
        matrices = _scramble_linearly(randomness, columns) if linear else xp.asarray(columns[None])
        shifts = randomness.words(Purpose.DIGITAL_SHIFT, 1, design.dimension).reshape(-1, design.dimension)
        return cls(backend, design, interlace(matrices, design.interlacing), shifts)

    def fill(self, out: Array, start: int) -> None:
        """Write the rows from `start` on to `out`, of shape (replications, count, dimension)."""
        backend, xp = self.backend, self.backend.xp
        replications, count, _ = out.shape
        width = self.shifts.shape[1]
        # The two tables are smallest when each has about √count rows.
        bits = min(count.bit_length() // 2, kernels.TILE.bit_length() - 1, self.columns.shape[1])
        tables = self._tables(start, count, bits)
        items, cost = replications * (tables.shape[1] - (1 << bits)), width << bits
        # Short rows are joined, `fold` at a time, so that the innermost loop is worth vectorising.
        wanted = (_FULL_ROW if self.keys is None else 8 * _FULL_ROW) // width
        fold = gcd(start, count, 1 << max(0, min(wanted.bit_length(), bits - 3)))
        if fold > 1:
            low, high = tables[:, : 1 << bits], xp.tile(tables[:, 1 << bits :], fold)
            tables = xp.concatenate([low.reshape(replications, -1, fold * width), high], axis=1)
        shape = (replications, count // fold, fold * width)
        net = (tables, start // fold, bits + 1 - fold.bit_length())
        if self.keys is None:
            backend.launch(kernels.net_points, items, out.reshape(shape), *net, cost=cost)
        else:
            factor = self.design.interlacing
            points = out.reshape(shape) if factor == 1 else xp.empty(shape)
            backend.launch(kernels.owen_points, items, points, *net, xp.tile(self.keys, fold), cost=cost)
            if factor > 1:
                points *= 2.0**53
                to_unit(backend, out, interlace(points.astype(np.int64).view(np.uint64) << 11, factor))

    def _tables(self, start: int, count: int, bits: int) -> Array:
        replications, width = self.shifts.shape
        rows = (1 << bits) + (start + count - 1 >> bits) - (start >> bits) + 1
        out = self.backend.xp.empty((replications, rows, width), np.uint64)
        digits = _ALL if self.keys is not None else _FIRST_53 if self.design.seed is None else _ODD_53
        net = (self.columns, self.shifts, int(self.design.order == "gray"), *digits)
        tiles, cost = count_tiles(rows), min(rows, kernels.TILE) * width
        self.backend.launch(
            kernels.net_tables, replications * tiles, out, tiles, start, bits, *net, cost=cost
        )
        return out
