"""Points of a shifted Kronecker sequence, in 64-bit fixed point."""

from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Array, Backend, kernel, lane, lanes
from lowdisc.generators.base import CubeDesign
from lowdisc.generators.sampling.randomness import Purpose, Randomness
from lowdisc.generators.sampling.segments import WIDTH, Segments

U = np.uint64


@kernel
def kronecker_points(
    first: int,
    last: int,
    out: Array,
    width: int,
    begin: int,
    end: int,
    start: int,
    fold: int,
    steps: Array,
    near: Array,
    odd: int,
) -> None:
    """Rows from `start` on, `fold` in a segment. `near` has the words of each replication's first segment."""
    segments = (end + width - 1) // width
    for item in range(first, last):
        r = item // segments
        g = item - r * segments
        row, base = U(start) + U(g * fold), r * end + g * width
        for e in range(lane(), min(width, end - g * width), lanes()):
            word = row * steps[U(e)] + near[r, U(e)]
            out[U(base + e)] = np.float64(np.int64(word >> U(11) | U(odd))) * 2.0**-53


class KroneckerPoints:
    """The `Sampler` of the fractional parts of i · step + shift."""

    uses_scratch: ClassVar[bool] = False

    def __init__(
        self, backend: Backend, design: CubeDesign, steps: npt.NDArray[Any], replications: range
    ) -> None:
        xp = backend.xp
        if design.seed is None:
            given = design.shift or (0.0,) * design.dimension
            shifts = xp.asarray(np.array([[int(shift * 2.0**64) for shift in given]], U))
        else:
            randomness = Randomness(backend, design.seed, replications)
            shifts = randomness.words(Purpose.SHIFT, 1, design.dimension)[:, 0]
        self._segments = segments = Segments(backend, design.dimension, design.rows)
        tiled = segments.tile(xp.asarray(steps))
        near = segments.spread(np.arange(WIDTH, dtype=U)) * tiled + segments.tile(shifts)
        self._sequence = (segments.fold, tiled, near, int(design.seed is not None))

    def fill(self, out: Array, start: int) -> None:
        self._segments.launch(kronecker_points, out, 0, start, *self._sequence)
