"""From the runs as the user has them to the rows that a network is trained on."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from lowdisc.common.arrays import Floats
from lowdisc.observations.observations import Observations
from lowdisc.surrogates.dnn.network import rms

Rows = npt.NDArray[np.intp]


def row_keys(x: npt.NDArray[Any]) -> npt.NDArray[np.void]:
    """One sortable item for each row, equal for equal rows."""
    return np.ascontiguousarray(x + 0.0).view(f"V{x.itemsize * x.shape[1]}").ravel()  # −0 + 0 is 0.


def _even_order(data: Observations) -> Rows:
    """An order of the runs in which the first ones, however many, cover the domain."""
    index = np.arange(len(data.values))
    if data.point_set is None:
        # Sorting first makes the fit independent of the order in which the runs came.
        return np.random.default_rng(0).permutation(np.argsort(row_keys(data.x), kind="stable"))
    if data.point_set.design.order != "linear":
        return index
    bits = (len(index) - 1).bit_length()
    return np.argsort(sum(((index >> bit & 1) << (bits - 1 - bit) for bit in range(bits)), 0 * index))


@dataclass(frozen=True)
class NetworkRuns:
    """Runs that gave a value, in an order in which the first ones, however many, cover the domain."""

    x: Floats
    """Of shape (runs, dimension)."""
    values: Floats
    """Of shape (runs, outputs), with NaN where only some outputs of a run failed."""
    noise: Floats | None = None
    """The variance of each value's noise, if it is known."""
    repeats: Floats | None = None
    """How many runs each value is the mean of. None for 1."""

    @classmethod
    def of(cls, data: Observations) -> Self:
        rows = _even_order(data)
        rows = rows[(~np.isnan(data.values)).sum(axis=1)[rows] > 0]
        noise = data.noise[rows] if data.noise is not None and data.noise.any() else None
        return cls(data.x[rows], data.values[rows], noise)

    def merged(self) -> "NetworkRuns":
        """With one row for each distinct point, so that no held-out point is also a fitted one.

        Its value is the mean of that point's runs, weighted by their noise where that is known.
        """
        _, first, group = np.unique(row_keys(self.x), return_index=True, return_inverse=True)
        if len(first) == len(self.x):
            return self
        group, first = np.argsort(np.argsort(first))[group], np.sort(first)

        def reduced(operation: np.ufunc, rows: Floats, start: float) -> Floats:
            out = np.full((len(first), rows.shape[1]), start)
            operation.at(out, group, rows)
            return out

        present = ~np.isnan(self.values)
        shares = present.astype(float)
        if self.noise is not None:
            # Relative to a point's most exact run, so that a variance of 0 is allowed.
            least = reduced(np.minimum, np.where(present, self.noise, np.inf), np.inf)[group]
            np.divide(least, self.noise, out=shares, where=present & (self.noise > least))
        totals = reduced(np.add, shares, 0.0)
        shares /= np.where(totals > 0, totals, 1)[group]
        # Measured from one of the runs, the mean of equal values is exact.
        base = reduced(np.fmax, self.values, np.nan)
        values = base + reduced(np.add, shares * np.nan_to_num(self.values - base[group]), 0.0)
        if self.noise is not None:
            return NetworkRuns(self.x[first], values, reduced(np.add, shares**2 * self.noise, 0.0))
        return NetworkRuns(self.x[first], values, repeats=totals)


def least_squares_weights(
    counts: Floats, deviations: Floats | None, floor: float
) -> tuple[Floats | None, float]:
    """The factor of each residual, with a mean square of 1 (None if all are equal), and the weighted noise.

    Args:
        counts: How many runs stand behind each value; 0 if it is missing.
        deviations: The standard deviation of each value's noise, if it is known.
        floor: The error that the network is allowed beside the noise, so that no weight is infinite.
    """
    weights, noise = np.sqrt(counts), 0.0
    if deviations is not None:
        total = np.where(counts > 0, np.hypot(deviations, max(floor, 1e-6 * deviations.max())), np.inf)
        weights = weights * (total.min() / total)
    weights /= np.sqrt(np.mean(weights**2))
    if deviations is not None:
        noise = rms(weights * np.where(counts > 0, total, 0))
    return (None if weights.min() == weights.max() else weights), noise
