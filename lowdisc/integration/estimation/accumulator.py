"""Builds a `SampleStatistics` from batches of values."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from lowdisc.backend import Array, Backend
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.integration.options import MAX_COVARIANCE
from lowdisc.integration.statistics.extremes import Extremes
from lowdisc.integration.statistics.sample import (
    CENTRE_ROWS,
    FIRST_BLOCK,
    SampleStatistics,
    block_of,
    norm_of,
    sample_size,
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


def check_same_outputs(outputs: int, before: int) -> None:
    if outputs != before:
        raise InvalidRequest(f"values: there are {outputs} outputs, but earlier ones had {before}")


def _terms(backend: Backend, batch: Batch) -> Array:
    """The values times their Jacobians, as (outputs, replications, rows), laid out for summing the rows."""
    values = batch.values.transpose(2, 0, 1)
    if len(values) < _LONG_ROW:
        values = backend.xp.ascontiguousarray(values)
    return values if batch.jacobian is None else values * batch.jacobian


class Accumulator:
    """Adds the batches of a slice of a design, in its order, to the summary of the rows before.

    Args:
        points: The slice.
        earlier: The summary of the rows before it, if any. It is left as it was.
        keep_terms: Whether `terms` collects every term, in pieces of shape (rows, outputs). The design
            must then have no replications.
    """

    def __init__(self, points: PointSet, earlier: SampleStatistics | None, keep_terms: bool) -> None:
        self._backend, self._independent = points.backend, points.generator.independent
        self._replications = points.design.replications or 1
        self._first_row = 0 if earlier is None else earlier.count // self._replications
        self._blocks = block_of(self._first_row + points.design.count - 1) + 1
        self._keep_terms = keep_terms
        self._count, self._scatter = (0, None) if earlier is None else (earlier.count, earlier.scatter)
        self._correlation = None if earlier is None else earlier.correlation
        self._sample = [] if earlier is None else [earlier.sample]
        self.terms: list[Floats] = []
        if earlier is not None:
            self._start(Extremes(earlier.centre, earlier))
            self._block_sums[: len(earlier.block_sums)] = earlier.block_sums

    def _start(self, extremes: Extremes) -> None:
        self._extremes = extremes
        self._block_sums = np.zeros((self._blocks, self._replications, len(extremes.centre)))

    def add(self, batch: Batch) -> None:
        """Take the next batch."""
        host, values, row = self._backend.to_host, batch.values, self._first_row + batch.row
        replications, rows, outputs = values.shape
        if not self._count:
            # The lower median is one of the values, so the deviations on a plateau are exactly 0.
            first = np.sort(host(values[0, :CENTRE_ROWS]), axis=0)
            self._start(Extremes(first[(len(first) - 1) // 2].copy()))
        check_same_outputs(outputs, len(self._extremes.centre))
        terms = _terms(self._backend, batch)
        if self._independent:
            self._add_scatter(terms.reshape(outputs, -1))
        self._add_sums(terms, batch.replication, row)
        self._extremes.add(self._backend, values.reshape(-1, outputs), batch.jacobian)
        size = sample_size(outputs)
        sampled = values[: max(0, size - batch.replication), : max(0, -(-size // self._replications) - row)]
        if sampled.size:
            self._sample.append(np.array(host(sampled)).reshape(-1, outputs).T)
        if self._keep_terms:
            self.terms.append(np.array(host(terms[:, 0].T), order="C"))
        self._count += replications * rows

    def finish(self) -> SampleStatistics:
        """The summary of the earlier rows and of all the batches."""
        return SampleStatistics(
            count=self._count,
            block_sums=self._block_sums,
            extremes=self._extremes.ends,
            ties=self._extremes.ties,
            centre=self._extremes.centre,
            tail=self._extremes.tail,
            sample=np.concatenate(self._sample, axis=1),
            scatter=self._scatter,
            correlation=self._correlation,
        )

    def _add_scatter(self, terms: Array) -> None:
        """By the update of Chan, Golub and LeVeque (1979)."""
        host, count = self._backend.to_host, terms.shape[1]
        mean = terms.mean(axis=1, keepdims=True)
        centred = terms - mean
        scatter = host(norm_of(centred))
        before = between = np.zeros(len(terms))
        if self._scatter is not None:
            gap = host(mean[:, 0]) - self._block_sums.sum(axis=(0, 1)) / self._count
            before, between = self._scatter, gap * sqrt(count * self._count / (count + self._count))
            scatter = np.hypot(np.hypot(before, scatter), between)
        if 1 < len(terms) <= MAX_COVARIANCE and (self._correlation is not None or not self._count):
            unit = scatter + (scatter == 0)
            centred /= self._backend.xp.asarray(unit)[:, None]
            earlier = 0 if self._correlation is None else self._correlation
            self._correlation = (
                earlier * np.outer(before / unit, before / unit)
                + np.outer(between / unit, between / unit)
                + host(centred @ centred.T)
            )
        self._scatter = scatter

    def _add_sums(self, terms: Array, replication: int, row: int) -> None:
        blocks, begin = self._block_sums[:, replication : replication + terms.shape[1]], 0
        for block in range(block_of(row), block_of(row + terms.shape[2] - 1) + 1):
            end = (FIRST_BLOCK << block) - row
            blocks[block] += self._backend.to_host(terms[..., begin:end].sum(axis=2)).T
            begin = end
