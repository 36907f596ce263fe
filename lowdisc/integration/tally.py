"""What is kept of a stream of values: enough for a Student interval, and for doubting it."""

from dataclasses import dataclass
from math import log, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from lowdisc.backend import Array, Backend
from lowdisc.common.arrays import Floats

# Fewer values than this, off a plateau, say nothing about how far the others may lie from it.
_FEW = 16
_LOPSIDED = 16
# NumPy reduces a shorter last axis slowly.
_LONG_ROW = 32


class Spread(NamedTuple):
    """For each output."""

    estimate: Floats
    standard_error: Floats
    half_width: Floats


@dataclass(frozen=True)
class Batch:
    """The summary of some rows of some replications."""

    rows: int
    sums: Floats
    """Of the values times their Jacobians, of shape (replications, outputs)."""
    scatter: Floats | None
    """The norm of all those products' distances from their mean."""
    extremes: Floats
    """Of shape (2, outputs): the largest of the values, and of the negated ones."""
    ties: Floats
    """How often each extreme occurs."""
    terms: Floats | None
    """The products themselves."""


def _scatter(rows: Array) -> Array:
    """The norm of each row less its mean. Without scaling, the squares of tiny values would be 0."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    size = abs(centred).max(axis=1, keepdims=True)
    centred /= size + (size == 0)
    return size[:, 0] * (centred * centred).sum(axis=1) ** 0.5


def summarize(
    backend: Backend, values: Array, jacobian: Array | None, *, scatter: bool = False, keep: bool = False
) -> Batch:
    """`values` has the shape (replications, rows, outputs), and `jacobian` lacks the last axis."""
    host = backend.to_host
    values = values.transpose(2, 0, 1)
    if len(values) < _LONG_ROW:
        values = backend.xp.ascontiguousarray(values)
    terms = values if jacobian is None else values * jacobian
    flat = values.reshape(len(values), -1)
    extremes, ties = np.empty((2, 2, len(flat)))
    for side, value in enumerate((flat.max(axis=1), flat.min(axis=1))):
        extremes[side], ties[side] = host(value), host((flat == value[:, None]).sum(axis=1, dtype=np.uint32))
    extremes[1] *= -1
    spread = host(_scatter(terms.reshape(flat.shape))) if scatter else None
    kept = host(terms[:, 0].T).copy() if keep else None
    return Batch(values.shape[2], host(terms.sum(axis=2)).T, spread, extremes, ties, kept)


class Tally:
    def __init__(self, replications: int, outputs: int) -> None:
        self.count = 0
        self.sums = np.zeros((replications, outputs))
        self._scatter: Floats | None = None
        self._extremes, self._ties = np.full((2, outputs), -np.inf), np.zeros((2, outputs))

    def __copy__(self) -> "Tally":
        """Only `sums` is ever changed in place."""
        other = object.__new__(Tally)
        vars(other).update(vars(self), sums=self.sums.copy())
        return other

    def add(self, replications: slice, batch: Batch) -> None:
        count = batch.rows * len(batch.sums)
        if self._scatter is None or batch.scatter is None:
            self._scatter = batch.scatter
        else:
            gap = batch.sums.sum(axis=0) / count - self.sums.sum(axis=0) / self.count
            between = gap * sqrt(count * self.count / (count + self.count))
            self._scatter = np.hypot(np.hypot(self._scatter, batch.scatter), between)
        self.sums[replications] += batch.sums
        self.count += count
        extremes = np.maximum(self._extremes, batch.extremes)
        self._ties = self._ties * (self._extremes == extremes) + batch.ties * (batch.extremes == extremes)
        self._extremes = extremes

    @property
    def means(self) -> Floats:
        """Of each replication."""
        return self.sums * len(self.sums) / self.count

    def student(self, confidence: float) -> Spread:
        """From the replications' means, or from all the values if they are independent."""
        if self._scatter is None:
            units, scatter = len(self.sums), _scatter(self.means.T)
        else:
            units, scatter = self.count, self._scatter
        error = scatter / sqrt(units * (units - 1))
        return Spread(self.means.mean(axis=0), error, stdtrit(units - 1, (1 + confidence) / 2) * error)

    @property
    def size(self) -> Floats:
        return np.asarray(np.maximum(*self._extremes))

    @property
    def constant(self) -> Floats:
        """For each output, its value if it has only one, and otherwise NaN."""
        return np.where(self._ties[0] == self.count, self._extremes[0], np.nan)

    def flat(self) -> Array:
        """Which outputs have had one value at all, or nearly all, of the points."""
        others = self.count - np.maximum(*self._ties)
        return others < min(_FEW, self.count / 8)

    def stepped(self) -> Array:
        """Which outputs have a plateau, and replications that agree exactly.

        The means of a step function are multiples of 1/n, so they can agree and all be wrong.
        """
        plateau = np.maximum(*self._ties) > 2 + self.count / 256
        gaps = np.diff(np.sort(self.means, axis=0), axis=0)
        return plateau & ((gaps <= 1e-14 * self.size).sum(axis=0) * 2 >= len(gaps))

    def skewed(self) -> Array:
        """Which outputs reach far further to one side of their mean than to the other."""
        mean = self.means.mean(axis=0)
        above, below = self._extremes[0] - mean, self._extremes[1] + mean
        return np.maximum(above, below) > _LOPSIDED * np.abs(np.minimum(above, below))

    def unseen(self, confidence: float, at_least: Floats | float = 0.0) -> Floats:
        """The effect of a region that all the points have missed, with values as far apart as those seen."""
        reach = np.maximum(np.add(*self._extremes), at_least)
        return np.asarray(-log(1 - confidence) / self.count * reach)
