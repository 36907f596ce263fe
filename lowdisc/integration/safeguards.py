"""Widens an interval where values can agree without being right, and decides whether a tolerance is met.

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
from lowdisc.integration.jumps import jump_size
from lowdisc.integration.requests import FEWEST_POINTS, Accuracy
from lowdisc.integration.summary import Interval, Summary
from lowdisc.integration.tails import Tail, fit_tail
from lowdisc.observations.upload import MAX_MAGNITUDE

STOPPING_MARGIN = 0.6
"""Over √(replications − 1): a little under the relative error of their standard deviation."""
FEWEST_HITS = 16
"""With fewer values than this off a plateau, an output may hide larger ones."""
FLAT_AFTER = 1 << 18
"""After so many evaluations, a constant output, or a step with fewer hits, is taken for what it seems."""
CONSTANT_AFTER = {"replications": 1 << 22, "bayesian": 1 << 20}
"""The same if no output has varied at all, as with a narrow bump. The default budgets reach these."""
ROUNDING = 8 * float(np.finfo(float).eps)


class Verdict(NamedTuple):
    """The final interval, in arrays of shape (outputs,), and what it says of the tolerance."""

    estimate: Floats
    standard_error: Floats
    lower: Floats
    upper: Floats
    converged: bool | None
    notes: tuple[str, ...]


def judge(
    interval: Interval, summary: Summary, accuracy: Accuracy, sequential: bool, known_constant: Any = False
) -> Verdict:
    """Apply the safeguards to a method's interval.

    Args:
        interval: Student's, or the posterior's.
        summary: The statistics of the values.
        accuracy: The confidence and the tolerances.
        sequential: Whether the verdict decides when the values end.
        known_constant: Which outputs are known not to depend on the variables.
    """
    (low, high), count = summary.extremes, summary.count
    size, constant = np.maximum(-low, high), low == high
    estimate = np.where(constant, low, interval.estimate)
    spread = np.where(constant, 0, np.maximum(interval.half_width, ROUNDING * size))
    if sequential and accuracy.method == "replications":
        spread *= 1 + STOPPING_MARGIN / sqrt(
            (summary.replications if summary.replications > 1 else count) - 1
        )

    # With this confidence, a region that no point has hit has less than this volume: the rule of three.
    missed = -log((1 - accuracy.confidence) / 2) / count
    # A constant may be a step whose other side was missed. If it is 0, that can only be guessed to be 1.
    jump = np.where(constant, np.where(known_constant, 0, size + (size == 0)), jump_size(summary))
    half = np.hypot(spread, missed * jump)
    tail = fit_tail(summary, accuracy.confidence)
    if accuracy.method == "bayesian":  # Its own term for the largest misfit is a part of the allowance.
        tail = tail._replace(allowance=np.maximum(tail.allowance - spread, 0))
    lower, upper = _bounds(estimate, half, tail, summary)

    few_hits = count - summary.ties.max(axis=0) < min(FEWEST_HITS, count / 8)
    flat = few_hits & ~np.asarray(known_constant)
    # One hit alone may be the foot of a peak. Two equal ones are a step.
    needed = CONSTANT_AFTER[accuracy.method] if constant.all() else FLAT_AFTER
    believed = summary.two_valued & (summary.ties.min(axis=0) > 1) & (count >= needed)
    reasons = {
        "has one value at all or nearly all of the points, so it may hide a rare event": flat,
        "has a jump, so its interval allows for a region that the points missed": ~flat
        & (half > 1.2 * spread),
        "has a heavy tail, so its interval allows for larger values than were seen": (
            ~tail.unresolved & (tail.allowance > 0.2 * half)
        ),
        "is dominated by a few points, as a peak or a tail is that they do not resolve; take more": (
            tail.unresolved
        ),
        "has no bound on the side of those points": tail.unbounded,
    }
    notes = [_note(reason, which) for reason, which in reasons.items() if which.any()]

    converged = None
    if accuracy.has_tolerance:
        error = half + tail.allowance
        relative = (accuracy.rel_tol or 0) * np.maximum(np.abs(estimate) - error, 0)
        met = (error <= np.maximum(accuracy.abs_tol or 0, relative)) & ~tail.unresolved & (believed | ~flat)
        enough = count // summary.replications >= FEWEST_POINTS
        converged = enough and bool(met.all())
        if not enough:
            notes.append(f"No tolerance counts as met with n below {FEWEST_POINTS}.")
    return Verdict(estimate, ~constant * interval.standard_error, lower, upper, converged, tuple(notes))


def _bounds(estimate: Floats, half: Floats, tail: Tail, summary: Summary) -> tuple[Floats, Floats]:
    """The interval, with the tail's allowance on its side, and cut off where the values are."""
    low, high = summary.extremes
    below, above = summary.centre - low, high - summary.centre
    allowance = np.where(tail.unbounded, np.inf, tail.allowance)
    lower = estimate - half - np.where(4 * below >= above, allowance, 0)
    upper = estimate + half + np.where(4 * above >= below, allowance, 0)
    # Values of one sign have a mean of that sign, and an indicator's is at most 1.
    indicator = summary.two_valued & (low * (1 - low) == 0) & (high * (1 - high) == 0)
    least = np.where(low >= 0, 0, -MAX_MAGNITUDE)
    most = np.where(indicator, 1, np.where(high <= 0, 0, MAX_MAGNITUDE))
    return np.minimum(np.maximum(lower, least), estimate), np.maximum(np.minimum(upper, most), estimate)


def _note(reason: str, which: Any) -> str:
    if len(which) == 1:
        return f"The integrand {reason}."
    others = f", like {more} more," if (more := int(which.sum()) - 1) else ""
    return f"Output {int(which.argmax())} (counting from 0){others} {reason}."
