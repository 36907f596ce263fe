"""The tie rule, applied to values that are known only to within an error.

Of the candidates whose objective is within a relative `TIE` of the least, the smallest is chosen.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Array, kernel, lane, lanes
from lowdisc.construction.groups import BLOCK, Group
from lowdisc.construction.weights import Floats

TIE = 1e-9

Integers = npt.NDArray[np.int64]


@dataclass(frozen=True)
class Objective:
    """The largest, over some levels, of offset + slope · T. For a rule of one size it is just T.

    The offsets are known to within `slack`, and the slopes to within a relative `spread`.
    """

    levels: Integers
    offsets: Floats
    slopes: Floats
    slack: Floats
    spread: Floats

    @classmethod
    def of_level(cls, level: int) -> Self:
        return cls(np.array([level]), np.zeros(1), np.ones(1), np.zeros(1), np.zeros(1))

    def certain(self) -> Self:
        return replace(self, slack=0 * self.spread, spread=0 * self.spread)

    def line(self, errors: Floats, side: int) -> tuple[Floats, Floats]:
        """Each level's intercept and slope in T for the lower (side −1) or upper (side 1) bound."""
        slopes = self.slopes * (1 + side * self.spread)
        return self.offsets + side * (self.slack + slopes * errors), slopes

    def bound(self, values: Floats, errors: Floats, side: int) -> Floats:
        intercepts, slopes = self.line(errors, side)
        return intercepts[:, None] + slopes[:, None] * values


@dataclass(frozen=True)
class Shortlist:
    """Candidates among which are the least and the choice."""

    z: Integers
    values: Floats
    """T, of shape (levels, candidates)."""
    errors: Floats
    """One for each level."""

    def take(self, which: npt.NDArray[np.bool] | Integers | list[int]) -> Self:
        return replace(self, z=self.z[which], values=self.values[:, which])


@kernel
def _raise(
    first: int, last: int, out: Array, below: Array, scores: Array, run: int, intercept: float, slope: float
) -> None:
    """out ← the larger of `below`, repeated, and a line in the scores, a `run` of entries at a time."""
    for item in range(first, last):
        start = item * run
        for i in range(lane(), run, lanes()):
            own = intercept + slope * scores[np.uint64(start + i)]
            out[np.uint64(start + i)] = max(own, below[np.uint64(start % len(below) + i)])


class Scan(NamedTuple):
    """T = constants + weight · scores, to within the errors, at each of an objective's levels."""

    scores: Array
    weight: float
    constants: Floats
    errors: Floats


def shortlist(group: Group, objective: Objective, scan: Scan, excluded: Integers) -> Shortlist:
    """The candidates that a scan cannot rule out."""
    scores, weight, constants, errors = scan
    backend, xp = group.backend, group.backend.xp
    levels = [group.levels[index] for index in objective.levels]
    intercepts, slopes = objective.line(errors, -1)
    intercepts, slopes = intercepts + slopes * constants, slopes * weight
    if len(levels) == 1:
        envelope, shift, slope = scores[levels[0].span], intercepts[0], slopes[0]
    else:
        # With powers of 2, a candidate's place in a lower level is its own, modulo that level's size.
        envelope, shift, slope = xp.full(1, -np.inf), 0, 1
        for level, intercept, factor in zip(levels, intercepts, slopes, strict=True):
            below, envelope = envelope, xp.empty(level.size)
            run = min(len(below), BLOCK)
            backend.launch(
                _raise,
                level.size // run,
                envelope,
                below,
                scores[level.span],
                run,
                intercept,
                factor,
                cost=run,
            )
    if len(excluded):
        envelope[group.positions[xp.asarray(excluded)] - levels[-1].offset] = np.inf

    offsets, sizes = (xp.asarray([[getattr(level, name)] for level in levels]) for name in ("offset", "size"))

    def values(places: Array) -> Floats:
        return np.asarray(weight * backend.to_host(scores[offsets + places % sizes]) + constants[:, None])

    ceiling = objective.bound(values(envelope.argmin()), errors, 1).max() * (1 + TIE)
    places = xp.flatnonzero(envelope <= (ceiling - shift) / slope)
    return Shortlist(backend.to_host(group.candidates[places]).astype(np.int64), values(places), errors)


def _representatives(found: Shortlist, objective: Objective, points: Integers) -> tuple[Shortlist, Objective]:
    """One candidate for each set that agrees on all the levels that can be its largest."""
    lower, upper = (objective.bound(found.values, found.errors, side) for side in (-1, 1))
    active = upper >= lower.max(axis=0)
    if active.any(axis=1).sum() == 1:  # One level decides, so its offset and slope cannot matter.
        objective = replace(objective.certain(), offsets=np.where(active[:, 0], objective.offsets, -np.inf))
    modulus = points[objective.levels][len(active) - 1 - active[::-1].argmax(axis=0)]
    keys = modulus + np.minimum(found.z % modulus, -found.z % modulus)
    ascending = np.argsort(found.z)
    return found.take(ascending[np.unique(keys[ascending], return_index=True)[1]]), objective


def narrow(found: Shortlist, objective: Objective, points: Integers) -> Shortlist:
    """Drop the candidates that cannot matter. If one is left, it is the choice."""
    if len(found.z) > 1 and len(objective.levels) > 1:
        found, objective = _representatives(found, objective, points)
    if len(found.z) == 1:
        return found
    lower, upper = (objective.bound(found.values, found.errors, side).max(axis=0) for side in (-1, 1))
    may_tie = lower <= upper.min() * (1 + TIE)
    must_tie = upper <= lower.min() * (1 + TIE)
    if must_tie.any():
        may_tie &= found.z <= found.z[must_tie].min()
    if may_tie.sum() == 1:
        return found.take(may_tie)
    return found.take(may_tie | (lower <= upper.min()))
