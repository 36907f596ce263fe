"""Widens an interval where values can agree without being right.

Student's interval and a Gaussian process both judge by the spread that was seen. That misleads in three
ways: a rule stops when the spread is small by chance; a jump makes the means multiples of 1/n, so that they
can agree and all be wrong; and a peak or a heavy tail holds mass where no point has come yet.

Every test compares values with values, so their units do not matter. `python -m benchmarks.coverage`
measures the effect.
"""

from math import log, sqrt
from typing import Any, NamedTuple

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.integration.options import Accuracy
from lowdisc.integration.statistics.jumps import jump_size
from lowdisc.integration.statistics.sample import MeanInterval, SampleStatistics
from lowdisc.integration.statistics.tails import fit_tail
from lowdisc.observations.upload import MAX_MAGNITUDE

STOPPING_MARGIN = 0.6
"""Over √(replications − 1): a little under the relative error of their standard deviation."""
SKEW_MARGIN = 0.5
"""Likewise, and in addition, for unbounded variables. A replication's mean then has the skewness of its most
extreme point, so a spread that is too small comes with an estimate that is off."""
FEWEST_HITS = 16
"""With fewer values than this off a plateau, an output may hide larger ones."""
FLAT_AFTER = 1 << 18
"""After so many evaluations, a constant output, or a step with fewer hits, is taken for what it seems."""
CONSTANT_AFTER = {"replications": 1 << 22, "bayesian": 1 << 20}
"""The same if no output has varied at all, as with a narrow bump. The default budgets reach these."""
ROUNDING = 8 * float(np.finfo(float).eps)


class Doubts(NamedTuple):
    """What the values show beyond their spread. Each field has the shape (outputs,)."""

    size: Floats
    """The largest magnitude, which sets the rounding."""
    constant: Any
    jump: Floats
    """The height of the largest one."""
    allowance: Floats
    """For a heavy tail. It, `unresolved` and `unbounded` are those of `Tail`."""
    unresolved: Any
    unbounded: Any
    below: Any
    above: Any
    """The sides on which the tail lies."""
    flat: Any
    """Whether nearly all values are equal, so that a rare event may hide."""
    believed: Any
    """Whether there are enough values to take a flat output for what it seems."""
    least: Floats
    most: Floats
    """Bounds on the mean, from the values' sign."""

    def of(self, outputs: Any) -> "Doubts":
        """Those of some outputs, by their numbers."""
        return Doubts(*(field[outputs] for field in self))


class Verdict(NamedTuple):
    """The final interval, in arrays of shape (outputs,)."""

    estimate: Floats
    standard_error: Floats
    lower: Floats
    upper: Floats
    error: Floats
    """The longer half of the interval, before it is cut off."""
    trusted: Any
    """Whether a tolerance may count as met."""
    notes: tuple[str, ...]


def assess(summary: SampleStatistics, accuracy: Accuracy, known_constant: Any = False) -> Doubts:
    """Look for jumps, tails and plateaus. `known_constant` marks outputs that ignore the variables."""
    (low, high), count = summary.extremes, summary.count
    size, constant, tail = np.maximum(-low, high), low == high, fit_tail(summary, accuracy.confidence)
    below, above = summary.centre - low, high - summary.centre
    few_hits = count - summary.ties.max(axis=0) < min(FEWEST_HITS, count / 8)
    needed = CONSTANT_AFTER[accuracy.method] if constant.all() else FLAT_AFTER
    indicator = summary.two_valued & (low * (1 - low) == 0) & (high * (1 - high) == 0)
    return Doubts(
        size=size,
        constant=constant,
        # A constant may be a step whose other side was missed. If it is 0, that can only be guessed to be 1.
        jump=np.where(constant, np.where(known_constant, 0, size + (size == 0)), jump_size(summary)),
        allowance=tail.allowance,
        unresolved=tail.unresolved,
        unbounded=tail.unbounded,
        below=4 * below >= above,
        above=4 * above >= below,
        flat=few_hits & ~np.asarray(known_constant),
        # One hit alone may be the foot of a peak. Two equal ones are a step.
        believed=summary.two_valued & (summary.ties.min(axis=0) > 1) & (count >= needed),
        # Values of one sign have a mean of that sign, and an indicator's is at most 1.
        least=np.where(low >= 0, 0, -MAX_MAGNITUDE),
        most=np.where(indicator, 1, np.where(high <= 0, 0, MAX_MAGNITUDE)),
    )


def judge(
    interval: MeanInterval,
    summary: SampleStatistics,
    accuracy: Accuracy,
    sequential: bool,
    known_constant: Any = False,
) -> Verdict:
    """`assess` and `widen` in one, for an interval of the summary's own outputs."""
    doubts = assess(summary, accuracy, known_constant)
    return widen(exact_for_constants(interval, summary), doubts, summary, accuracy, sequential)


def exact_for_constants(interval: MeanInterval, summary: SampleStatistics) -> MeanInterval:
    """An output with one value has that as its estimate, whatever the rounding of its sums."""
    low, high = summary.extremes
    return interval._replace(estimate=np.where(low == high, low, interval.estimate))


def widen(
    interval: MeanInterval, doubts: Doubts, summary: SampleStatistics, accuracy: Accuracy, sequential: bool
) -> Verdict:
    """Apply the safeguards to a method's interval.

    Args:
        interval: Student's, or the posterior's.
        doubts: Of the same outputs.
        summary: For the number of values and of replications.
        accuracy: The method and the confidence.
        sequential: Whether the verdict decides when the values end.
    """
    estimate, count = interval.estimate, summary.count
    spread = np.where(doubts.constant, 0, np.maximum(interval.half_width, ROUNDING * doubts.size))
    if sequential and accuracy.method == "replications":
        spread *= 1 + STOPPING_MARGIN / sqrt(
            (summary.replications if summary.replications > 1 else count) - 1
        )
    # With this confidence, a region that no point has hit has less than this volume: the rule of three.
    missed = -log((1 - accuracy.confidence) / 2) / count
    half, allowance = np.hypot(spread, missed * doubts.jump), doubts.allowance
    if accuracy.method == "bayesian":  # Its own term for the largest misfit is a part of the allowance.
        allowance = np.maximum(allowance - spread, 0)
    reach = np.where(doubts.unbounded, np.inf, allowance)
    lower = np.maximum(estimate - half - np.where(doubts.below, reach, 0), doubts.least)
    upper = np.minimum(estimate + half + np.where(doubts.above, reach, 0), doubts.most)

    reasons = {
        "has one value at all or nearly all of the points, so it may hide a rare event": doubts.flat,
        "has a jump, so its interval allows for a region that the points missed": ~doubts.flat
        & (half > 1.2 * spread),
        "has a heavy tail, so its interval allows for larger values than were seen": (
            ~doubts.unresolved & (allowance > 0.2 * half)
        ),
        "is dominated by a few points, as a peak or a tail is that they do not resolve; take more": (
            doubts.unresolved
        ),
        "has no bound on the side of those points": doubts.unbounded,
    }
    return Verdict(
        estimate,
        ~doubts.constant * interval.standard_error,
        np.minimum(lower, estimate),
        np.maximum(upper, estimate),
        half + allowance,
        ~doubts.unresolved & (doubts.believed | ~doubts.flat),
        tuple(_note(reason, which) for reason, which in reasons.items() if which.any()),
    )


def allowed_errors(estimates: Floats, errors: Floats, accuracy: Accuracy) -> Floats:
    """The half-width that each of the outputs and ratios may have; infinite if it has no tolerance."""
    absolute, relative = (np.array(part, float) for part in accuracy.tolerances(len(estimates)))
    allowed = np.fmax(absolute, relative * np.maximum(np.abs(estimates) - errors, 0))
    return np.where(np.isnan(allowed), np.inf, allowed)


def _note(reason: str, which: Any) -> str:
    if len(which) == 1:
        return f"The integrand {reason}."
    others = f", like {more} more," if (more := int(which.sum()) - 1) else ""
    return f"Output {int(which.argmax())} (counting from 0){others} {reason}."
