"""Finds the size of a jump in an integrand from its values alone.

A lattice or a net spreads each coordinate evenly, so a jump at u = t has ⌊nt⌋ or ⌈nt⌉ points on one side.
Where nt is near a whole number, all replications have the same count, and their spread shows nothing of an
error of up to a few jumps over the number of evaluations.
"""

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.integration.statistics.sample import SampleStatistics

# A gap among the values is a jump if it is this share of their range at least, and
# so many times as wide as the span of the nearest few on either side.
_LEAST_SHARE, _ISOLATION, _NEIGHBOURS = 1 / 8, 8, 4
# Fewer sums than this fall into two clusters by chance.
_FEWEST_REPLICATIONS = 8
# Gaps among the sums at two sizes are of one jump if their ratio is below this.
_SAME_GAP = 1.25


def jump_size(summary: SampleStatistics) -> Floats:
    """For each output, the height of the largest jump that shows, or 0."""
    low, high = summary.extremes
    found = np.maximum(_gap_in_values(summary.sample), _gap_in_sums(summary))
    return np.where(summary.two_valued, high - low, found)


def _widest_gap(rows: Floats) -> tuple[Floats, np.ndarray]:
    """For sorted rows of shape (count, length): the widest gap of each, and the place of its lower end."""
    gaps = rows[:, 1:] - rows[:, :-1]
    return gaps.max(axis=1), gaps.argmax(axis=1)


def _gap_in_values(sample: Floats) -> Floats:
    """A jump that is higher than the rest of the integrand leaves a gap among the sorted values."""
    if sample.shape[1] < 4 * _NEIGHBOURS:
        return np.zeros(len(sample))
    values, each = np.sort(sample, axis=1), np.arange(len(sample))
    gap, at = _widest_gap(values[:, _NEIGHBOURS:-_NEIGHBOURS])
    at += _NEIGHBOURS
    below = values[each, at] - values[each, at - _NEIGHBOURS]
    above = values[each, at + 1 + _NEIGHBOURS] - values[each, at + 1]
    isolated = gap > _ISOLATION * np.maximum(below, above)
    return np.where(isolated & (gap >= _LEAST_SHARE * (values[:, -1] - values[:, 0])), gap, 0)


def splits_in_sums(summary: SampleStatistics, fewest: int, isolation: float) -> Floats:
    """The gap between two clusters of the replications' sums, or 0, of shape (outputs, sizes).

    Each cluster has at least `fewest` sums, and is `isolation` times narrower than the gap.
    """
    sizes, replications, outputs = summary.block_sums.shape
    sums = np.sort(summary.block_sums.cumsum(axis=0).transpose(2, 0, 1).reshape(-1, replications), axis=1)
    (gap, at), each = _widest_gap(sums), np.arange(len(sums))
    width = np.maximum(sums[each, at] - sums[:, 0], sums[:, -1] - sums[each, at + 1])
    split = (gap > isolation * width) & (np.minimum(at + 1, replications - 1 - at) >= fewest)
    return np.asarray(gap * (split & (gap > 1e-12 * np.abs(sums[:, 0])))).reshape(outputs, sizes)


def _gap_in_sums(summary: SampleStatistics) -> Floats:
    """A jump of any height splits the replications' sums into two clusters, that far apart, at most sizes.

    A smooth integrand's sums can form clusters too, but not with the same gap at two sizes.
    """
    sizes, replications, outputs = summary.block_sums.shape
    if sizes < 2 or replications < _FEWEST_REPLICATIONS:
        return np.zeros(outputs)
    gaps = np.sort(splits_in_sums(summary, fewest=2, isolation=2), axis=1)
    return np.asarray((gaps[:, :-1] * (gaps[:, 1:] < _SAME_GAP * gaps[:, :-1])).max(axis=1))
