"""One output's runs as the dense solvers take them: distinct points, in a random order."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Array, Backend
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.gp.dense.twins import Twins, find_twins
from lowdisc.surrogates.gp.dense.warping import Warping

# So many repeats tell the noise's variance well enough to take it as known.
_REPEATS = 8
# Repeats that differ by less, relative to the values' spread, differ by rounding.
_ROUNDING = 1e-7


@dataclass(frozen=True)
class Runs:
    y: Array
    """The points in standard coordinates, on the device."""
    values: Floats
    noise: Floats | None = None
    """The variance of each value's noise, if it is known."""
    twins: Twins = ()

    @classmethod
    def distinct(cls, y: Floats, values: Floats, noise: Floats | None, backend: Backend) -> Self:
        """Each repeated point once, with its mean. The order does not depend on the user's."""
        _, first, which, counts = np.unique(
            np.round(y, 12) + 0.0, axis=0, return_index=True, return_inverse=True, return_counts=True
        )
        spread = values.std() or 1.0
        precisions = np.ones(len(y)) if noise is None else 1 / (noise / spread**2 + 1e-30)
        totals = np.bincount(which, precisions)
        # About one of the point's values, so that a single or a constant one keeps every bit.
        means = values[first] + np.bincount(which, precisions * (values - values[first][which])) / totals
        if noise is not None:
            noise = spread**2 / totals
        elif (repeats := len(y) - len(first)) >= _REPEATS:
            pooled = (((values - means[which]) / spread) ** 2).sum() / repeats
            noise = spread**2 * pooled / counts if pooled > _ROUNDING**2 else None
        order = np.random.default_rng(0).permutation(len(first))
        y = y[first[order]]
        return cls(
            backend.xp.asarray(y), means[order], None if noise is None else noise[order], find_twins(y)
        )

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | npt.NDArray[np.bool_ | np.intp]) -> "Runs":
        noise = None if self.noise is None else self.noise[rows]
        return Runs(self.y[rows], self.values[rows], noise, self.twins)

    @property
    def constant(self) -> Floats:
        """What each of the `values` would be for the function 1."""
        return np.ones(len(self))

    def warped(self, warping: Warping) -> tuple[Floats, Floats]:
        """As `Warping.forward`."""
        return warping.forward(self.values)

    def warping_derivatives(self, warping: Warping) -> tuple[Floats, Floats]:
        """As `Warping.derivatives`."""
        return warping.derivatives(self.values)

    @property
    def spread(self) -> float:
        """The values' standard deviation, also where their squares would underflow."""
        centred = self.values - self.values[0]
        peak = abs(centred).max()
        return float(peak and peak * (centred / peak).std())

    def in_units_of(self, size: float) -> "Runs":
        noise = None if self.noise is None else self.noise / size / size
        return Runs(self.y, self.values / size, noise, self.twins)
