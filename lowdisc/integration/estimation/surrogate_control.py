"""The surrogate as a control variate: for each output, either f or (f − g) + E[g] is averaged.

Each replication has its own independent estimate of E[g]. So the replications' spread holds the errors of
both terms, and Student's interval, the covariance and the ratios follow as they do without a surrogate.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.integration.estimation.conclusion import Evidence
from lowdisc.integration.options import SurrogateControl
from lowdisc.integration.statistics.jumps import splits_in_sums
from lowdisc.integration.statistics.safeguards import Doubts
from lowdisc.integration.statistics.sample import SampleStatistics, scatter_of

# The surrogate is used if it multiplies the error by less than this.
_GAIN = 0.8
# A surrogate errs most at a few points near the corners, so its residuals often look unresolved. Their
# allowance then grows by this factor, to about 400 times the largest residual over the number of runs.
_UNRESOLVED = 10
# A gap is of the size of the residuals if it is within this factor of their range.
_LIKE_RESIDUALS = 4


def errors_by_size(summary: SampleStatistics) -> Floats:
    """The scatter of the replications' means at n = 16, 32, 64, …, of shape (sizes, outputs)."""
    sums = summary.block_sums.cumsum(axis=0)
    n = summary.count // summary.replications
    return np.array([scatter_of(one.T) / (n >> i) for i, one in enumerate(sums[::-1])][::-1])


def _helps(summary: SampleStatistics, doubts: Doubts, control: SurrogateControl) -> Any:
    """By the sizes before the last: the smaller of two final spreads would be too small by chance."""
    errors = errors_by_size(summary)
    plain, residual = np.split((errors[-3:-1] if len(errors) > 1 else errors).mean(axis=0), 2)
    allowance, residual_allowance = np.split(doubts.allowance, 2)
    spread = np.split(summary.student_interval(0.95).half_width, 2)[0]
    affordable = residual_allowance + control.allowances <= allowance + spread / 2
    return (residual < _GAIN * plain) & affordable & ~np.split(doubts.unbounded, 2)[1]


def _jump_by_residuals(summary: SampleStatistics) -> Floats:
    """Few replications often agree at a jump. But a smooth surrogate misses a jump by about half its height.

    So one split of the sums, of either kind of column, counts as a jump if it is of the residuals' size.
    """
    gaps = np.hstack(np.split(splits_in_sums(summary, fewest=1, isolation=3), 2))
    low, high = np.split(summary.extremes, 2, axis=1)[1]
    span = (high - low)[:, None]
    return np.asarray(
        (gaps * ((gaps > span / _LIKE_RESIDUALS) & (gaps < span * _LIKE_RESIDUALS))).max(axis=1)
    )


def apply_control(evidence: Evidence, control: SurrogateControl) -> Evidence:
    """From the columns f and then f − g, to those that are averaged.

    Only the tail is judged by f − g, as g takes that of f with it. Jumps, plateaus and unresolved peaks of
    f count all the same: g smears them out, but the points can still miss them.
    """
    summary, doubts = evidence.summary, evidence.doubts
    control.check_shape(summary.replications, summary.outputs)
    of_residuals = np.arange(summary.outputs) >= summary.outputs // 2
    factors = np.where(doubts.unresolved & of_residuals, _UNRESOLVED, 1)
    doubts = doubts._replace(allowance=factors * doubts.allowance)
    used = _helps(summary, doubts, control)
    outputs = np.arange(len(used))
    columns = outputs + len(used) * used
    chosen, own, averaged = summary.of(columns), doubts.of(outputs), doubts.of(columns)
    sums, integrals = chosen.block_sums.copy(), used * np.array(control.integrals)
    sums[0] += integrals * (summary.count // summary.replications)
    level = integrals.mean(axis=0)
    chosen = replace(
        chosen,
        block_sums=sums,
        extremes=chosen.extremes + level,
        centre=chosen.centre + level,
        sample=chosen.sample + level[:, None],
    )
    joined = own._replace(
        jump=np.max([own.jump, averaged.jump * ~averaged.constant, _jump_by_residuals(summary)], axis=0),
        allowance=averaged.allowance + used * np.array(control.allowances),
        below=own.below | used,
        above=own.above | used,
    )
    return replace(
        evidence,
        summary=chosen,
        doubts=joined,
        controlled=tuple(used.tolist()),
        earlier_evaluations=control.earlier_evaluations,
    )
