"""How much of an integral may lie beyond the largest values seen, by a Pareto tail that is fitted to them.

For deviations x_1 ≥ x_2 ≥ … from a typical value, Hill's estimate of the tail index (1975) is
ξ = mean(log(x_i / x_{k+1}), i ≤ k). The variance is finite for ξ < ½, and the mean for ξ < 1. One in N
deviations exceeds about q = x_{k+1} k^ξ, and those beyond add q ξ / (1 − ξ) / N to the mean. A peak that the
points have only grazed has ξ far above 1, which falls as they resolve it.
"""

from math import log
from typing import Any, NamedTuple

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.integration.statistics.sample import TAIL_SIZE, SampleStatistics

LIGHT_INDEX, HEAVY_INDEX = 0.3, 0.4
"""The allowance sets in between these. Smooth integrands stay below the first, also of normal variables."""
UNRESOLVED_INDEX = 1.0
"""From this index on, no tolerance counts as met."""
OUTLIER_RATIO = 100
"""Where the largest deviation is so many times the fifth, nothing bounds the next one."""
ALLOWANCE = 2.0
"""At 95%, the allowance is this multiple of q ξ / (1 − ξ) / N."""
# The formula stops at this index, so that it stays finite. From 1 to 3, the index multiplies it.
_HIGHEST_INDEX = 0.95
# The index is at most this multiple of that of so many largest deviations. A Pareto tail rarely has less.
_TOP_FACTOR, _TOP = 3, 8
# The tail is one part in so many of the values, between `_TOP` and what the summary keeps.
_PART = 64


class Tail(NamedTuple):
    """Each field has the shape (outputs,)."""

    allowance: Floats
    """What to add to the interval on the side of the tail."""
    unresolved: Any
    """Whether the tail, as far as it was seen, has no mean."""
    unbounded: Any
    """Whether it is so steep that an interval can have no end on its side. It is then unresolved too."""


def fit_tail(summary: SampleStatistics, confidence: float) -> Tail:
    """The tail of each output. One that takes only two values has none, and under 32 values show none."""
    deviations, each = np.sort(summary.tail, axis=1)[:, ::-1], np.arange(summary.outputs)
    largest, positive = deviations[:, 0], (deviations > 0).sum(axis=1)
    # The tail is at most a quarter of the values that are off a plateau.
    varying = np.where(deviations[:, -1] > 0, summary.count - summary.ties.max(axis=0) + 1, positive)
    most = min(max(_TOP, summary.count // _PART), TAIL_SIZE - 1)
    k = np.minimum(np.maximum(varying // 4, 1), most).astype(int)
    fitted = (positive > k) & ~summary.two_valued & (summary.count >= 4 * _TOP)
    logs = np.log(np.maximum(deviations, np.finfo(float).tiny))
    hill = logs.cumsum(axis=1)[:, :-1] / np.arange(1, logs.shape[1]) - logs[:, 1:]
    # Where the very largest values lie close together, the points have reached the top of a peak.
    index = fitted * np.minimum(hill[each, k - 1], _TOP_FACTOR * hill[each, np.minimum(k, _TOP) - 1])

    capped = np.minimum(index, _HIGHEST_INDEX)
    reach = np.maximum(deviations[each, k] * k**capped, largest)
    factor = ALLOWANCE * log((1 - confidence) / 2) / log(0.025)
    # Of few values the tail is a larger part, where a light one's index is higher, as 1 / log(N / k).
    share = np.interp(
        index * min(1, log(summary.count / most, _PART)), (LIGHT_INDEX, HEAVY_INDEX, 1, 3), (0, 1, 1, 3)
    )
    allowance = share * factor * reach * capped / (1 - capped) / summary.count
    unbounded = fitted & (
        largest > OUTLIER_RATIO * deviations[each, np.minimum(np.maximum(positive - 1, 0), 4)]
    )
    return Tail(allowance, unbounded | (index >= UNRESOLVED_INDEX), unbounded)
