"""The statistics of a stream of values: the sums for an estimate, and what its safeguards need.

Their size does not grow with the number of values, beyond one row of sums for each doubling. They do not
depend on how the values were cut into batches, so a stopping rule and a fixed design judge alike.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from math import sqrt
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats

TAIL_SIZE = 65
"""How many of the largest deviations are kept."""
CENTRE_ROWS = 32
"""The centre is the median of the first replication's first rows. A first batch has so many, or all."""
FIRST_BLOCK = 16
"""The rows of the first block of sums. Each further block doubles the rows so far."""


class MeanInterval(NamedTuple):
    """An estimate with its error. Each field has the shape (outputs,)."""

    estimate: Floats
    standard_error: Floats
    half_width: Floats


@dataclass(frozen=True)
class SampleStatistics:
    """The statistics of the values on a design. A *term* is a value times its Jacobian."""

    count: int
    """The number of values of each output, over all replications."""
    block_sums: Floats
    """Sums of terms, (blocks, replications, outputs), over the rows 0 to 15, 16 to 31, 32 to 63, …"""
    extremes: Floats
    """The smallest and the largest value, (2, outputs)."""
    ties: Floats
    """How often each of the two occurs."""
    centre: Floats
    """A typical value, (outputs,)."""
    tail: Floats
    """The largest of |value − centre| × Jacobian, unsorted, (outputs, `TAIL_SIZE`), padded with 0."""
    sample: Floats
    """The values in the first rows of the replications, unsorted, (outputs, any)."""
    scatter: Floats | None = None
    """For independent points, the Euclidean norm of the terms less their mean, (outputs,)."""
    correlation: Floats | None = None
    """For independent points, that of the terms, if there are from 2 to `MAX_COVARIANCE` outputs."""

    @property
    def replications(self) -> int:
        return int(self.block_sums.shape[1])

    @property
    def outputs(self) -> int:
        return len(self.centre)

    @cached_property
    def means(self) -> Floats:
        """The mean of each replication, (replications, outputs)."""
        return np.asarray(self.block_sums.sum(axis=0) * self.replications / self.count)

    @cached_property
    def two_valued(self) -> Any:
        """Which outputs have taken one or two values only, as an indicator does."""
        return self.ties.sum(axis=0) >= self.count

    @property
    def units(self) -> int:
        """How many independent estimates there are: the replications, or all terms of independent points."""
        return self.replications if self.scatter is None else self.count

    def of(self, outputs: Any) -> "SampleStatistics":
        """That of some outputs, by their numbers, on points that are not independent."""
        by_row = (array[outputs] for array in (self.centre, self.tail, self.sample))
        by_column = (array[..., outputs] for array in (self.block_sums, self.extremes, self.ties))
        return SampleStatistics(self.count, *by_column, *by_row)

    def root(self) -> Floats | None:
        """A matrix (any, outputs) whose Gram matrix is the covariance of the estimates, if that is known."""
        if self.scatter is None:
            root = self.means - self.means.mean(axis=0)
        elif self.outputs == 1:
            root = self.scatter[None]
        elif self.correlation is None:
            return None
        else:  # Smaller eigenvalues are lost in the rounding of the correlations.
            variances, axes = np.linalg.eigh(self.correlation)
            root = (axes * np.sqrt(np.maximum(variances, 1e-15))).T * self.scatter
        return np.asarray(root / sqrt(self.units * (self.units - 1)))

    def student_interval(self, confidence: float) -> MeanInterval:
        """Student's interval, from the replications' means, or from all terms if they are independent."""
        means, units = self.means, self.units
        scatter = scatter_of(means.T) if self.scatter is None else self.scatter
        error = scatter / sqrt(units * (units - 1))
        return MeanInterval(means.mean(axis=0), error, stdtrit(units - 1, (1 + confidence) / 2) * error)

    def to_arrays(self) -> dict[str, Any]:
        named = ((field.name, getattr(self, field.name)) for field in fields(self))
        return {name: np.asarray(value) for name, value in named if value is not None}

    @classmethod
    def from_arrays(cls, arrays: Any) -> Self:
        found = {field.name: arrays[field.name] for field in fields(cls) if field.name in arrays}
        return cls(count=int(found.pop("count")), **found)


def scatter_of(rows: Array) -> Array:
    """The norm of each row less its mean."""
    return norm_of(rows - rows.mean(axis=1, keepdims=True))


def norm_of(rows: Array) -> Array:
    """The Euclidean norm of each row. Without scaling, the squares of tiny values would be 0."""
    size = abs(rows).max(axis=1, keepdims=True)
    scaled = rows / (size + (size == 0))
    scaled *= scaled
    return size[:, 0] * scaled.sum(axis=1) ** 0.5


def block_of(row: int) -> int:
    """The block of `SampleStatistics.block_sums` that a row belongs to."""
    return (row // FIRST_BLOCK).bit_length()


def sample_size(outputs: int) -> int:
    """About how many values of each output the sample has: fewer if there are many outputs."""
    return min(4096, max(64, (1 << 16) // outputs))


def summary_bytes(replications: int, rows: int, outputs: int) -> int:
    """About the most memory that a summary takes, with the copies that merging and judging it make."""
    return 8 * outputs * 5 * (replications * (block_of(rows - 1) + 2) + 2 * TAIL_SIZE)
