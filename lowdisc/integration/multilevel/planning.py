"""Which levels get more points next, and whether a finer level is added.

A plan doubles, on paper, whichever level removes the most error for its cost, or adds a level, until the
tolerance would be met (after Giles and Waterhouse, 2009). Its first steps are run, and then it is remade.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lowdisc.integration.multilevel.assessment import Assessment

# On paper, a doubling multiplies a half-width by this. It is hopeful, so planned points are seldom too many.
_GAIN_OF_QMC, _GAIN_OF_MC = 0.5, 0.5**0.5
# With no finer level to be had, sampling goes on to this share of the tolerance, or of a larger bias.
_LEAST_SHARE, _SHARE_OF_BIAS = 0.1, 0.25
_MOST_DOUBLINGS = 2
"""Of one level in one step."""


class Prices(NamedTuple):
    """What the planner may buy. The lists run over the terms of an assessment."""

    doubling: Sequence[float]
    """The cost of each term's next doubling."""
    room: Sequence[int]
    """How often it may still double."""
    new_levels: Sequence[float]
    """The cost of starting each finer level that is allowed."""
    independent: bool


class LevelPlan(NamedTuple):
    doublings: list[int]
    new_levels: int
    cost: float

    def first_step(self) -> list[int]:
        """The doublings to run at once. Each level's last waits for the end, when more is known."""
        if self.new_levels or max(self.doublings) > 1:
            return [min(max(count - 1, 0), _MOST_DOUBLINGS) for count in self.doublings]
        return self.doublings


def make_plan(state: Assessment, prices: Prices) -> LevelPlan:
    """The plan for an assessment that has not converged. It is empty if nothing allowed would help."""
    error, size = state.error, np.abs(state.estimate)
    # A mean that is lost in its error may be as large as that.
    tolerance = state.tolerance(np.maximum(size - error, np.maximum(size, np.minimum(error, 1e100)) / 2))
    tolerance = np.maximum(tolerance, np.finfo(float).tiny)
    with np.errstate(over="ignore"):
        # In units of the tolerance. A term with no bound is only asked to double.
        widths, bias = np.minimum(state.half_widths / tolerance, 1e12), state.remainder.bound / tolerance
    unbounded = state.half_widths.max(axis=1) > 1e140
    unbounded[0] |= not state.terms[0].trusted
    if (urgent := unbounded & (np.array(prices.room) > 0)).any():
        return LevelPlan(urgent.astype(int).tolist(), 0, float(np.dot(urgent, prices.doubling)))

    gain = _GAIN_OF_MC if prices.independent else _GAIN_OF_QMC
    fall = state.remainder.ratio.clip(0.25, 0.5)
    squares, costs, room = widths**2, np.array(prices.doubling), np.array(prices.room)
    # More points remove the part of the bias that is noise, and finer levels the rest.
    doubt = np.zeros_like(squares)
    doubt[-2:] = state.remainder.doubt[-len(doubt) :] / tolerance * (room[-2:, None] > 0)
    bias = np.maximum(bias - doubt.sum(axis=0), 0)
    doublings, added, total = np.zeros(len(room), int), 0, 0.0
    while True:
        variance = squares.sum(axis=0)
        allowed = 1 - bias
        if added == len(prices.new_levels):
            allowed = np.where(bias < 1, np.maximum(allowed, _LEAST_SHARE), _SHARE_OF_BIAS * bias)
        failing = np.sqrt(variance) + doubt.sum(axis=0) > allowed
        if not failing.any():
            break
        after = np.sqrt(np.maximum(variance - (1 - gain**2) * squares, 0))
        removed = np.sqrt(variance) - after + (1 - gain) * doubt
        worth = removed[:, failing].sum(axis=1) / costs * (doublings < room)
        # Points are of no use once the levels that cannot double exceed the tolerance by far.
        stuck = squares[doublings >= room].sum(axis=0)
        hopeless = (stuck > np.maximum(0.9 * variance, 1))[failing].all()
        if added < len(prices.new_levels) and not hopeless:
            # A new level will need its share of points too, at about the cost of the last one's.
            price = max(prices.new_levels[added], costs[-1])
            if (bias * (1 - fall))[failing].sum() / price > worth.max() or (bias >= 1).any():
                bias, doubt, total, added = bias * fall, 0 * doubt, total + price, added + 1
                continue
        if hopeless or worth.max() <= 0:
            break
        best = int(worth.argmax())
        total += costs[best]
        squares[best] *= gain**2
        doubt[best] *= gain
        costs[best] *= 2
        doublings[best] += 1
    return LevelPlan(doublings.tolist(), added, total)
