"""Points of a shifted rank-1 lattice."""

from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Array, Backend
from lowdisc.generators.base import CubeDesign
from lowdisc.generators.sampling import kernels
from lowdisc.generators.sampling.randomness import random_shifts
from lowdisc.generators.sampling.segments import WIDTH, Segments

_ROWS = np.arange(WIDTH, dtype=np.uint32)
_REVERSED = np.array([int(f"{row:032b}"[::-1], 2) for row in range(WIDTH)], np.uint32)
# For each order, the index k of each row of the first segment, as if n were 2³².
_STEPS = {"linear": _ROWS, "radical_inverse": _REVERSED, "gray": _REVERSED[_ROWS ^ _ROWS >> 1]}


class LatticePoints:
    """The `Sampler` of a shifted lattice: the fractional parts of k z / n + shift."""

    uses_scratch: ClassVar[bool] = False
    z: Array
    shifts: Array
    """Of shape (replications, dimension); zero if the points are not randomised."""

    def __init__(
        self, backend: Backend, design: CubeDesign, z: npt.NDArray[Any], replications: range
    ) -> None:
        xp, n, dimension = backend.xp, design.n, design.dimension
        self.z = xp.asarray(z)
        self.shifts = random_shifts(backend, design, replications)
        self._segments = segments = Segments(backend, dimension, design.rows)
        reversed_bits = 0 if design.order == "linear" else n.bit_length() - 1
        steps = segments.spread(_STEPS[design.order or "linear"] >> -reversed_bits % 32)
        order = (segments.bits, int(design.order == "gray"), reversed_bits, steps)
        quotients = ((self.z.astype(np.int64) << 32) // n).astype(np.uint32)
        # A drawn shift is an odd multiple of 2⁻⁵³. Less 1, it adds exactly to any multiple of 2⁻⁵² in [0, 1).
        snap = float(design.seed is not None)
        self._rule = (*order, n, *map(segments.tile, (self.z, quotients, self.shifts - snap)), snap)

    def fill(self, out: Array, start: int) -> None:
        """Write the rows from `start` on to `out`, of shape (replications, count, dimension)."""
        self._segments.launch(kernels.lattice_points, out, start, start >> self._segments.bits, *self._rule)
