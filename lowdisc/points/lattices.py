"""Points of a shifted rank-1 lattice."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Array, Backend
from lowdisc.generators import Lattice
from lowdisc.points import kernels
from lowdisc.points.design import ResolvedDesign
from lowdisc.points.randomness import Purpose, Randomness, count_tiles


def lattice_vector(generator: Lattice, design: ResolvedDesign) -> npt.NDArray[np.uint32]:
    """The generating vector of the design's n and dimension."""
    return (np.array(generator.z[: design.dimension], np.int64) % design.n).astype(np.uint32)


@dataclass(frozen=True)
class LatticePoints:
    """Some replications of {k z / n + shift}."""

    backend: Backend
    design: ResolvedDesign
    z: Array
    shifts: Array
    """Of shape (replications, dimension); zero if the points are not randomised."""

    @classmethod
    def make(
        cls, backend: Backend, design: ResolvedDesign, z: npt.NDArray[Any], replications: range
    ) -> "LatticePoints":
        shifts = backend.xp.zeros((len(replications), 1, design.dimension))
        if design.seed is not None:
            Randomness(backend, design.seed, replications).uniform(Purpose.SHIFT, shifts)
        elif design.shift is not None:
            shifts += backend.xp.asarray(design.shift)
        return cls(backend, design, backend.xp.asarray(z), shifts.reshape(-1, design.dimension))

    def fill(self, out: Array, start: int) -> None:
        """Write the rows from `start` on to `out`, of shape (replications, count, dimension)."""
        replications, count, dimension = out.shape
        tiles, cost = count_tiles(count), min(count, kernels.TILE) * dimension
        self.backend.launch(
            kernels.lattice_points, replications * tiles, out, tiles, start, *self._rule, cost=cost
        )

    @cached_property
    def _rule(self) -> tuple[Any, ...]:
        n, order = self.design.n, self.design.order
        quotients = ((self.z.astype(np.int64) << 32) // n).astype(np.uint32)
        # A drawn shift is an odd multiple of 2⁻⁵³. Less 1, it adds exactly to any multiple of 2⁻⁵² in [0, 1).
        snap = float(self.design.seed is not None)
        reversed_bits = 0 if order == "linear" else n.bit_length() - 1
        return n, self.z, quotients, self.shifts - snap, snap, reversed_bits, int(order == "gray")
