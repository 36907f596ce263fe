"""Points of digital nets in base 2: plain, digitally shifted, or scrambled linearly or by Owen's method.

Matrices are arrays of words (see `kernels`) with the axes (column, dimension).
"""

from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Array, Backend
from lowdisc.generators.base import CubeDesign
from lowdisc.generators.interlacing import interlace
from lowdisc.generators.sampling import kernels
from lowdisc.generators.sampling.randomness import Purpose, Randomness, to_unit
from lowdisc.generators.sampling.segments import Segments

_OWEN_KEYS = 6
# The table of the first segments has at most 2 to this power, and stays in a core's cache.
_RUN_BITS = 5


def _scramble_linearly(randomness: Randomness, columns: npt.NDArray[Any]) -> Array:
    """Matoušek's linear matrix scramble of the columns, for each replication."""
    backend = randomness.backend
    used = int(np.bitwise_or.reduce(columns, axis=None)) | 1 << 63
    digits = 65 - (used & -used).bit_length()
    words = randomness.words(Purpose.LMS, digits, columns.shape[1])
    out = backend.xp.empty((len(words), *columns.shape), np.uint64)
    items, cost = len(out) * len(columns), digits * columns.shape[1]
    backend.launch(kernels.scramble_columns, items, out, backend.xp.asarray(columns), words, cost=cost)
    return out


def _reverse_digits(words: npt.NDArray[np.uint64]) -> npt.NDArray[np.uint64]:
    digits = np.unpackbits(words.byteswap().view(np.uint8))
    return np.packbits(digits, bitorder="little").view(np.uint64).reshape(words.shape)


class _Tables:
    """Two small tables from which any row of a net follows by one XOR, for `kernels.net_points`.

    `near` has the net's first rows, and `far` the rows at the multiples of that many.
    """

    def __init__(self, backend: Backend, design: CubeDesign, columns: Array, shifts: Array) -> None:
        self._backend, self._columns, self._shifts = backend, columns, shifts
        self._gray = int(design.order == "gray")
        self.segments = segments = Segments(backend, shifts.shape[1], design.rows)
        self._run_bits = min((design.rows >> segments.bits).bit_length() // 2, _RUN_BITS)
        unshifted = backend.xp.zeros((len(columns), shifts.shape[1]), np.uint64)
        near = self._words(range(segments.fold << self._run_bits), 0, unshifted)
        self._near = near.reshape(len(near), -1, segments.width)

    def _words(self, multiples: range, bits: int, shifts: Array) -> Array:
        out = self._backend.xp.empty((len(shifts), len(multiples), shifts.shape[1]), np.uint64)
        net = (multiples.start, bits, self._gray, self._columns, shifts)
        self._backend.launch(kernels.net_words, len(out) * len(multiples), out, *net, cost=shifts.shape[1])
        return out

    def arguments(self, start: int, count: int) -> tuple[int, Array, Array]:
        """The kernel's `skipped`, `near` and `far`, for `count` rows from `start` on."""
        bits = self.segments.bits + self._run_bits
        far = self._words(range(start >> bits, (start + count - 1 >> bits) + 1), bits, self._shifts)
        return start % (1 << bits) >> self.segments.bits, self._near, self.segments.tile(far)


class NetPoints:
    """The `Sampler` of a net: point i is the XOR of a shift and the columns that the bits of i choose."""

    uses_scratch: ClassVar[bool] = False
    columns: Array
    """Of shape (replications or 1, columns, dimension): scrambled and interlaced."""
    shifts: Array
    """Of shape (replications, dimension); zero without a digital shift."""

    def __init__(
        self, backend: Backend, design: CubeDesign, columns: npt.NDArray[Any], replications: range
    ) -> None:
        xp, randomness = backend.xp, Randomness(backend, design.seed or 0, replications)
        linear = design.randomize == "lms"
        matrices = _scramble_linearly(randomness, columns) if linear else xp.asarray(columns[None])
        self.columns = interlace(matrices, design.interlacing)
        if design.seed is None:
            self.shifts = xp.zeros((1, design.dimension), np.uint64)
        else:
            self.shifts = randomness.words(Purpose.DIGITAL_SHIFT, 1, design.dimension)[:, 0]
        # A double holds 53 digits. With a seed the last is 1, so that none of 0, ½ and 1 can result.
        last = np.uint64(0 if design.seed is None else 1 << 11)
        kept = np.uint64(2**64 - 2**11) ^ last
        self._tables = _Tables(backend, design, self.columns & kept, self.shifts & kept | last)

    def fill(self, out: Array, start: int) -> None:
        """Write the rows from `start` on to `out`, of shape (replications, count, dimension)."""
        tables = self._tables
        tables.segments.launch(kernels.net_points, out, start, *tables.arguments(start, out.shape[1]))


class OwenPoints:
    """The `Sampler` of a net under Owen's scramble, which acts before interlacing."""

    uses_scratch: ClassVar[bool] = True

    def __init__(
        self, backend: Backend, design: CubeDesign, columns: npt.NDArray[Any], replications: range
    ) -> None:
        self._xp, self._factor, used = backend.xp, design.interlacing, columns.shape[1]
        matrices = backend.xp.asarray(_reverse_digits(columns)[None])
        self._tables = _Tables(backend, design, matrices, backend.xp.zeros((1, used), np.uint64))
        keys = Randomness(backend, design.seed or 0, replications).words(Purpose.OWEN, _OWEN_KEYS, used)
        self._keys = self._tables.segments.tile(keys)

    def fill(self, out: Array, start: int) -> None:
        tables, factor = self._tables, self._factor
        points = out if factor == 1 else self._xp.empty((*out.shape[:2], factor * out.shape[2]))
        segments, net = tables.segments, tables.arguments(start, out.shape[1])
        items = len(out) * len(segments.covering(start, out.shape[1]))
        scratch = self._xp.empty((items, segments.width), np.uint64)
        segments.launch(kernels.owen_points, points, start, *net, self._keys, scratch)
        if factor > 1:
            points *= 2.0**53
            out[...] = to_unit(interlace(points.astype(np.int64).view(np.uint64) << 11, factor))
