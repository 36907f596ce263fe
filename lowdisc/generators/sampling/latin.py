"""Points of a Latin hypercube, any row alone.

A coordinate's permutation is never stored. It is a Feistel network on a grid of at least n places, applied
again while the result is n or more (Black and Rogaway, 2002). A random rotation then makes each row's cell
uniform, whatever the network does.
"""

from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Array, Backend, formula, kernel, lane, lanes
from lowdisc.generators.base import CubeDesign
from lowdisc.generators.sampling.randomness import IidPoints, Purpose, Randomness
from lowdisc.generators.sampling.segments import WIDTH, Segments

U = np.uint64
Word = np.uint64


@formula
def _mix(half: Word, key: Word, step: int) -> Word:
    """32 pseudo-random bits."""
    x = (half + key + (U(step) << U(32))) * U(0x3C79AC492BA7B653)
    return (x ^ x >> U(32)) * U(0x1C69B3F74AC4AE35) >> U(32)


@formula
def _shuffled(x: float, key: Word, sweep: int, bits: int, height: int) -> float:
    """x with its whole part moved by six rounds, on a grid of 2^`bits` by `height`."""
    place, mask = U(np.int64(x)), (U(1) << U(bits)) - U(1)
    low, high = place & mask, place >> U(bits)
    key += U(6 * sweep) << U(32)
    for pair in range(3):
        low = low + (_mix(high, key, 2 * pair) >> U(32 - bits)) & mask
        high += _mix(low, key, 2 * pair + 1) * U(np.uint32(height)) >> U(32)
        high = min(high, high - U(height))
    return x + np.float64(np.int64((high << U(bits) | low) - place))


@kernel
def latin_points(
    first: int,
    last: int,
    out: Array,
    width: int,
    begin: int,
    end: int,
    start: int,
    fold: int,
    rows: Array,
    keys: Array,
    turns: Array,
    n: int,
    bits: int,
    height: int,
    grain: float,
) -> None:
    """Move the independent points in `out` to their cells, within which they keep `grain` positions."""
    segments = (end + width - 1) // width
    # Two rounds bring the law of two rows only a side of the grid nearer to uniform, so small grids get more.
    sweeps = (bits + 7) // bits
    for item in range(first, last):
        r = item // segments
        g = item - r * segments
        base, size = r * end + g * width, min(width, end - g * width)
        for e in range(lane(), size, lanes()):
            inside = (np.floor(out[U(base + e)] * grain) + 0.5) * (1.0 / grain)
            out[U(base + e)] = np.float64(start + g * fold + rows[U(e)]) + inside
        for sweep in range(sweeps):
            for e in range(lane(), size, lanes()):
                out[U(base + e)] = _shuffled(out[U(base + e)], keys[r, U(e)], sweep, bits, height)
        # This seldom has work, and would keep the other loops from being vectorised.
        for e in range(lane(), size * int(height << bits > n), lanes()):
            while out[U(base + e)] > n:
                for sweep in range(sweeps):
                    out[U(base + e)] = _shuffled(out[U(base + e)], keys[r, U(e)], sweep, bits, height)
        for e in range(lane(), size, lanes()):
            x = out[U(base + e)] + turns[r, U(e)]
            x = (x - np.float64(x > n) * n) / n
            out[U(base + e)] = (np.floor(x * 2.0**52) + 0.5) * 2.0**-52


class LatinPoints:
    """The `Sampler` of a Latin hypercube."""

    uses_scratch: ClassVar[bool] = True

    def __init__(
        self, backend: Backend, design: CubeDesign, grid: npt.NDArray[Any], replications: range
    ) -> None:
        randomness = Randomness(backend, design.seed or 0, replications)
        self._inside = IidPoints(randomness, design.dimension, design.rows, Purpose.LATIN_INSIDE)
        self._segments = segments = Segments(backend, design.dimension, design.rows)
        words = randomness.words(Purpose.LATIN_CELLS, 2, design.dimension)
        keys, turns = words[:, 0].copy(), (words[:, 1] % U(design.n)).astype(float)
        side, height = grid.tolist()
        # So few positions that a cell's number adds exactly, and no rounding leaves the cell.
        grain = 2.0 ** (50 - (side * height).bit_length())
        by_value = (segments.spread(np.arange(WIDTH)), segments.tile(keys), segments.tile(turns))
        self._hypercube = (segments.fold, *by_value, design.n, side.bit_length() - 1, height, grain)

    def fill(self, out: Array, start: int) -> None:
        self._inside.fill(out, start)
        self._segments.launch(latin_points, out, 0, start, *self._hypercube)
