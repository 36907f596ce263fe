"""One output's values and derivatives, as the dense likelihood takes them."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Backend
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.gp.dense.runs import Runs
from lowdisc.surrogates.gp.dense.warping import Warping


@dataclass(frozen=True)
class DerivativeRuns(Runs):
    """Its rows are observations, as `derivative_kernels.py` has them: first the values of `count` distinct
    points in a random order, and then derivatives at those, the more telling ones mostly first."""

    owners: npt.NDArray[np.intp] = field(kw_only=True)
    """For each row, that of the value at its point."""
    count: int = field(kw_only=True)

    @classmethod
    def of(cls, y: Floats, values: Floats, noise: Floats | None, slopes: Floats, backend: Backend) -> Self:
        """From points, their values and the gradients (runs, dimension) with respect to y, which may lack
        entries. A repeated point has the means of its own."""
        runs = Runs.distinct(y, values, noise, backend)
        points = backend.to_host(runs.y)
        which = np.unique(np.round(np.vstack([points, y]), 12) + 0.0, axis=0, return_inverse=True)[1]
        rows = np.argsort(which[: len(points)])[which[len(points) :]]
        sums, counts = np.zeros((2, *points.shape))
        np.add.at(sums, rows, np.nan_to_num(slopes))
        np.add.at(counts, rows, ~np.isnan(slopes))
        owners, inputs = np.nonzero(counts)
        sizes = np.sqrt(abs(sums).sum(axis=0) / np.maximum(counts.sum(axis=0), 1))
        sizes += 0.05 * sizes.max() + 1e-300
        order = np.argsort(np.random.default_rng(0).exponential(size=len(owners)) / sizes[inputs])
        owners, inputs = owners[order], inputs[order]
        every = np.append(np.arange(len(points)), owners)
        return cls(
            backend.xp.asarray(np.column_stack([points[every], np.append(np.full(len(points), -1), inputs)])),
            np.append(runs.values, sums[owners, inputs] / counts[owners, inputs]),
            None if runs.noise is None else np.append(runs.noise, np.zeros(len(owners))),
            owners=every,
            count=len(points),
        )

    def first(self, most: int, count: int) -> Self:
        """The values at the first `count` points, and as many derivatives there as make `most` rows."""
        rows = np.flatnonzero(self.owners < count)[:most]
        noise = None if self.noise is None else self.noise[rows]
        return type(self)(
            self.y[rows], self.values[rows], noise, owners=self.owners[rows], count=min(count, self.count)
        )

    @property
    def constant(self) -> Floats:
        return (np.arange(len(self)) < self.count).astype(float)

    def warped(self, warping: Warping) -> tuple[Floats, Floats]:
        z, log_slopes = warping.forward(self.values[self.owners])
        z[self.count :] = (warping.sign * np.exp(log_slopes) * self.values)[self.count :]
        return z, log_slopes

    def warping_derivatives(self, warping: Warping) -> tuple[Floats, Floats]:
        moves, log_slopes = warping.derivatives(self.values[self.owners])
        moves[:, self.count :] = (self.warped(warping)[0] * log_slopes)[:, self.count :]
        return moves, log_slopes
