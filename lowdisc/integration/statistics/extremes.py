"""Keeps each output's smallest and largest value, and its largest deviations, as batches of values arrive."""

import numba
import numpy as np

from lowdisc.backend import Array, Backend, formula
from lowdisc.common.arrays import Floats
from lowdisc.integration.statistics.sample import TAIL_SIZE, SampleStatistics


@formula
def _replace_least(heap: Floats, deviation: float) -> None:
    at, child = 0, 1
    while child < len(heap):
        child += child + 1 < len(heap) and heap[child + 1] < heap[child]
        if heap[child] >= deviation:
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = deviation


@formula
def _range_of(numbers: Floats) -> tuple[float, float]:
    """In a loop that the compiler vectorises."""
    least = most = numbers[0]
    for i in range(len(numbers)):
        least = numbers[i] if numbers[i] < least else least
        most = numbers[i] if numbers[i] > most else most
    return least, most


@formula
def _ranges_of(values: Floats, low: Floats, high: Floats) -> None:
    """Of each column."""
    for j in range(len(low)):
        low[j] = high[j] = values[0, j]
    for row in range(1, len(values)):
        for j in range(len(low)):
            low[j], high[j] = min(low[j], values[row, j]), max(high[j], values[row, j])


@numba.njit(nogil=True, cache=True, _nrt=False, fastmath={"nnan", "nsz"})  # type: ignore[untyped-decorator]
def _scan(
    values: Floats, flat: Floats, jacobian: Floats, scratch: Floats,
    centre: Floats, ends: Floats, ties: Floats, heaps: Floats,
) -> None:  # fmt: skip
    """Update the last three from values of shape (rows, outputs), which `flat` has in one row.

    `jacobian` may be empty, and `scratch` has two rows. Most chunks of rows can change nothing, which their
    range shows, so they are not looked at again.
    """
    outputs = len(centre)
    low, high, chunk = scratch[0], scratch[1], 128 if outputs == 1 else 16
    for begin in range(0, len(values), chunk):
        end = min(begin + chunk, len(values))
        if outputs == 1:
            low[0], high[0] = _range_of(flat[begin:end])
        else:
            _ranges_of(values[begin:end], low, high)
        heaviest = _range_of(jacobian[begin:end])[1] if len(jacobian) else 1.0
        for j in range(outputs):
            if low[j] < ends[0, j]:
                ends[0, j], ties[0, j] = low[j], 0
            if high[j] > ends[1, j]:
                ends[1, j], ties[1, j] = high[j], 0
            for side, value in enumerate((low[j], high[j])):
                if value == ends[side, j]:
                    equal = 0
                    for row in range(begin, end):
                        equal += values[row, j] == value
                    ties[side, j] += equal
            if max(high[j] - centre[j], centre[j] - low[j]) * heaviest > heaps[j, 0]:
                for row in range(begin, end):
                    deviation = abs(values[row, j] - centre[j]) * (jacobian[row] if len(jacobian) else 1.0)
                    if deviation > heaps[j, 0]:
                        _replace_least(heaps[j], deviation)


class Extremes:
    """The `extremes`, `ties` and `tail` of a `SampleStatistics` to be. Rows of `tail` are min-heaps."""

    def __init__(self, centre: Floats, earlier: SampleStatistics | None = None) -> None:
        self.centre, self._empty, outputs = centre, earlier is None, len(centre)
        if earlier is None:
            self.ends = np.full((2, outputs), [[np.inf], [-np.inf]])
            self.ties, self.tail = np.zeros((2, outputs)), np.zeros((outputs, TAIL_SIZE))
        else:
            self.ends, self.ties, self.tail = (
                earlier.extremes.copy(),
                earlier.ties.copy(),
                np.sort(earlier.tail),
            )

    def add(self, backend: Backend, values: Array, jacobian: Array | None) -> None:
        """Take finite values of shape (rows, outputs), with their Jacobians."""
        if self._empty or backend.xp is not np:
            self._add_by_arrays(backend, values, jacobian)
        else:
            weights = np.zeros(0) if jacobian is None else np.ravel(jacobian)
            self._add_by_scan(np.ascontiguousarray(values), weights)
        self._empty = False

    def _add_by_scan(self, values: Floats, jacobian: Floats) -> None:
        scratch = np.empty_like(self.ends)
        _scan(values, values.ravel(), jacobian, scratch, self.centre, self.ends, self.ties, self.tail)

    def _add_by_arrays(self, backend: Backend, values: Array, jacobian: Array | None) -> None:
        """For a GPU, and for a first batch, in which many values count."""
        host, rows = backend.to_host, backend.xp.ascontiguousarray(values.T)
        for side, (end, outer) in enumerate(((rows.min(axis=1), np.minimum), (rows.max(axis=1), np.maximum))):
            new, ties = host(end), host((rows == end[:, None]).sum(axis=1, dtype=np.uint32))
            both = outer(self.ends[side], new)
            self.ties[side] = self.ties[side] * (self.ends[side] == both) + ties * (new == both)
            self.ends[side] = both
        deviations = abs(rows - backend.xp.asarray(self.centre)[:, None])
        if jacobian is not None:
            deviations *= jacobian.reshape(-1)
        if len(values) > TAIL_SIZE:
            deviations.partition(len(values) - TAIL_SIZE, axis=1)
        largest = np.concatenate([self.tail, host(deviations[:, -TAIL_SIZE:])], axis=1)
        self.tail = np.sort(largest)[:, -TAIL_SIZE:].copy()


def warm(device: str = "cpu") -> None:
    """Load the compiled loop, so that no request waits for it."""
    Extremes(np.zeros(1))._add_by_scan(np.zeros((1, 1)), np.zeros(0))
