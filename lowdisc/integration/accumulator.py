"""Builds a `Summary` from batches of values, in a few passes over each while it is in the cache."""

from itertools import pairwise
from math import sqrt
from typing import NamedTuple

import numba
import numpy as np

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.integration.summary import (
    CENTRE_ROWS,
    FIRST_BLOCK,
    TAIL_SIZE,
    Summary,
    block_of,
    sample_size,
    scatter_of,
)
from lowdisc.points.point_set import PointSet

# NumPy reduces a shorter last axis slowly.
_LONG_ROW = 32


class Batch(NamedTuple):
    """The values at some rows of some replications."""

    replication: int
    row: int
    """The first of each, within the slice of the design that is being added."""
    values: Array
    """Of shape (replications, rows, outputs)."""
    jacobian: Array | None
    """Of shape (replications, rows)."""


class Reduction(NamedTuple):
    """The statistics of a batch that need no place in the design. They are those of `Summary`."""

    sums: Floats
    """Of shape (replications, outputs)."""
    extremes: Floats
    ties: Floats
    scatter: Floats | None


@numba.njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _push_deviations(heaps: Floats, values: Floats, jacobian: Floats, centre: Floats) -> None:
    """Keep each output's largest deviations in its row of `heaps`, a min-heap. `jacobian` may be empty."""
    (rows, outputs), size, least = values.shape, heaps.shape[1], heaps[:, 0].copy()
    for row in range(rows):
        weight = jacobian[row] if len(jacobian) else 1.0
        for output in range(outputs):
            deviation = abs(values[row, output] - centre[output]) * weight
            if deviation > least[output]:
                at, child = 0, 1
                while child < size:
                    child += child + 1 < size and heaps[output, child + 1] < heaps[output, child]
                    if heaps[output, child] >= deviation:
                        break
                    heaps[output, at] = heaps[output, child]
                    at, child = child, 2 * child + 1
                heaps[output, at] = deviation
                least[output] = heaps[output, 0]


def warm(device: str = "cpu") -> None:
    """Load the compiled loop, so that no request waits for it."""
    _push_deviations(np.zeros((1, 1)), np.zeros((1, 1)), np.zeros(0), np.zeros(1))


class Accumulator:
    """Adds the batches of a slice of a design, in its order, to the summary of the rows before.

    Args:
        points: The slice.
        earlier: The summary of the rows before it, if any. It is left as it was.
        keep_terms: Whether `terms` collects every term, in pieces of shape (rows, outputs). The design
            must then have no replications.
    """

    def __init__(self, points: PointSet, earlier: Summary | None, keep_terms: bool) -> None:
        self._backend, self._independent = points.backend, points.generator.independent
        self._replications = points.design.replications or 1
        self._first_row = 0 if earlier is None else earlier.count // self._replications
        self._blocks = block_of(self._first_row + points.design.count - 1) + 1
        self._keep_terms, self._count = keep_terms, 0
        self.terms: list[Floats] = []
        if earlier is not None:
            self._start(earlier.centre)
            self._block_sums[: len(earlier.block_sums)] = earlier.block_sums
            self._count, self._scatter, self._tail = earlier.count, earlier.scatter, np.sort(earlier.tail)
            self._extremes, self._ties, self._sample = earlier.extremes, earlier.ties, [earlier.sample]

    def _start(self, centre: Floats) -> None:
        self._centre, outputs = centre, len(centre)
        self._block_sums = np.zeros((self._blocks, self._replications, outputs))
        self._extremes = np.full((2, outputs), [[np.inf], [-np.inf]])
        self._ties, self._tail = np.zeros((2, outputs)), np.zeros((outputs, TAIL_SIZE))
        self._sample, self._scatter = [], None

    def reduce(self, values: Array, jacobian: Array | None) -> Reduction:
        """Most of the work of `add`, which any thread may do beforehand."""
        host, values = self._backend.to_host, self._by_output(values)
        terms, flat = values if jacobian is None else values * jacobian, values.reshape(len(values), -1)
        extremes, ties = np.zeros((2, 2, len(flat)))
        for side, (sign, end) in enumerate(((-1, flat.min(axis=1)), (1, flat.max(axis=1)))):
            extremes[side] = host(end)
            if not self._count or (sign * (extremes[side] - self._extremes[side]) >= 0).any():
                ties[side] = host((flat == end[:, None]).sum(axis=1, dtype=np.uint32))
        scatter = host(scatter_of(terms.reshape(flat.shape))) if self._independent else None
        return Reduction(host(terms.sum(axis=2)).T, extremes, ties, scatter)

    def add(self, batch: Batch, reduction: Reduction | None = None) -> None:
        """Take the next batch, with what `reduce` gave for it if that is at hand."""
        host, values, row = self._backend.to_host, batch.values, self._first_row + batch.row
        replications, rows, outputs = values.shape
        if not self._count:
            # The lower median is one of the values, so the deviations on a plateau are exactly 0.
            first = np.sort(host(values[0, :CENTRE_ROWS]), axis=0)
            self._start(first[(len(first) - 1) // 2].copy())
        elif outputs != len(self._centre):
            raise InvalidRequest(
                f"values: there are {outputs} outputs, but earlier ones had {len(self._centre)}"
            )
        reduction = reduction or self.reduce(values, batch.jacobian)
        self._add_scatter(reduction, replications * rows)
        self._add_sums(batch, row, reduction.sums)
        self._add_extremes(reduction)
        self._add_tail(values.reshape(-1, outputs), batch.jacobian)
        size = sample_size(outputs)
        sampled = values[: max(0, size - batch.replication), : max(0, -(-size // self._replications) - row)]
        if sampled.size:
            self._sample.append(np.array(host(sampled)).reshape(-1, outputs).T)
        if self._keep_terms:
            self.terms.append(np.array(host(_terms(batch)[0])))
        self._count += replications * rows

    def finish(self) -> Summary:
        """The summary of the earlier rows and of all the batches."""
        return Summary(
            count=self._count,
            block_sums=self._block_sums,
            extremes=self._extremes,
            ties=self._ties,
            centre=self._centre,
            tail=self._tail,
            sample=np.concatenate(self._sample, axis=1),
            scatter=self._scatter,
        )

    def _by_output(self, values: Array) -> Array:
        """The values in the shape (outputs, replications, rows), laid out for reducing the rows quickly."""
        values = values.transpose(2, 0, 1)
        return self._backend.xp.ascontiguousarray(values) if len(values) < _LONG_ROW else values

    def _add_scatter(self, new: Reduction, count: int) -> None:
        """By the update of Chan, Golub and LeVeque (1979)."""
        if self._scatter is None or new.scatter is None:
            self._scatter = new.scatter
            return
        gap = new.sums.sum(axis=0) / count - self._block_sums.sum(axis=(0, 1)) / self._count
        between = gap * sqrt(count * self._count / (count + self._count))
        self._scatter = np.hypot(np.hypot(self._scatter, new.scatter), between)

    def _add_sums(self, batch: Batch, row: int, sums: Floats) -> None:
        blocks = self._block_sums[:, batch.replication : batch.replication + len(sums)]
        first, last = block_of(row), block_of(row + batch.values.shape[1] - 1)
        if first < last:
            # The last block, which is the largest, gets what the others leave.
            ends = [(FIRST_BLOCK << block) - row for block in range(first, last)]
            head = batch._replace(values=batch.values[:, : ends[-1]])
            terms = self._by_output(_terms(head))
            for block, (begin, end) in enumerate(pairwise([0, *ends]), first):
                part = self._backend.to_host(terms[..., begin:end].sum(axis=2)).T
                blocks[block] += part
                sums = sums - part
        blocks[last] += sums

    def _add_extremes(self, new: Reduction) -> None:
        old, extremes = self._extremes, np.maximum(self._extremes, new.extremes)
        np.minimum(old[0], new.extremes[0], out=extremes[0])
        self._ties = self._ties * (old == extremes) + new.ties * (new.extremes == extremes)
        self._extremes = extremes

    def _add_tail(self, values: Array, jacobian: Array | None) -> None:
        """Few values of a later batch belong to the tail, and a plain loop passes the others fastest."""
        xp = self._backend.xp
        if self._count and xp is np:
            weights = np.zeros(0) if jacobian is None else np.ravel(jacobian)
            _push_deviations(self._tail, np.ascontiguousarray(values), weights, self._centre)
            return
        deviations = abs(xp.ascontiguousarray(values.T) - xp.asarray(self._centre)[:, None])
        if jacobian is not None:
            deviations *= jacobian.reshape(-1)
        if len(values) > TAIL_SIZE:
            deviations.partition(len(values) - TAIL_SIZE, axis=1)
        largest = self._backend.to_host(deviations[:, -TAIL_SIZE:])
        self._tail = np.sort(np.concatenate([self._tail, largest], axis=1))[:, -TAIL_SIZE:].copy()


def _terms(batch: Batch) -> Array:
    if batch.jacobian is None:
        return batch.values
    return batch.values * batch.jacobian[:, : batch.values.shape[1], None]
