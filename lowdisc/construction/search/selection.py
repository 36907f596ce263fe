"""Selecting the best candidate from scores that are known only to within an error.

Of the candidates whose objective is within a relative `TIE` of the least, the smallest is chosen.
"""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Array, kernel, lane, lanes
from lowdisc.common.arrays import Floats
from lowdisc.construction.arithmetic.machine import ByLevel
from lowdisc.construction.groups import BLOCK, ResidueGroup

TIE = 1e-9

Integers = npt.NDArray[np.int64]


class ComponentObjective(NamedTuple):
    """What a component minimises: its score T, or for an embedded lattice its worst level's.

    That is the largest, over the levels, of offset + slope · T.
    The offsets are known to within `slack`, and the slopes to within a relative `spread`.
    """

    offsets: ByLevel = 0.0
    slopes: ByLevel = 1.0
    slack: ByLevel = 0.0
    spread: ByLevel = 0.0

    def certain(self) -> "ComponentObjective":
        return self._replace(slack=0.0, spread=0.0)

    def line(self, errors: ByLevel, side: int) -> tuple[ByLevel, ByLevel]:
        """Each level's intercept and slope in T for the lower (side −1) or upper (side 1) bound."""
        slopes = self.slopes * (1 + side * self.spread)
        return self.offsets + side * (self.slack + slopes * errors), slopes

    def bound(self, values: ByLevel, errors: ByLevel, side: int) -> ByLevel:
        intercepts, slopes = self.line(errors, side)
        return intercepts + slopes * values


class Shortlist(NamedTuple):
    """The candidates still in question. They include the minimiser, and the one that wins a tie."""

    z: Integers
    values: Floats
    """T, by candidate and then `ByLevel`."""
    errors: ByLevel

    def take(self, which: npt.NDArray[np.bool] | Integers) -> "Shortlist":
        return Shortlist(self.z[which], self.values[which], self.errors)


@kernel
def _raise_envelope(
    first: int, last: int, out: Array, below: Array, scores: Array, run: int, intercept: float, slope: float
) -> None:
    """out ← the larger of `below`, repeated, and a line in the scores, a `run` of entries at a time."""
    for item in range(first, last):
        start = item * run
        for i in range(lane(), run, lanes()):
            own = intercept + slope * scores[np.uint64(start + i)]
            out[np.uint64(start + i)] = max(own, below[np.uint64(start % len(below) + i)])


class Scan(NamedTuple):
    """The scores of all candidates: T = constants + weight · scores, to within the errors."""

    scores: Array
    weight: float
    constants: ByLevel
    errors: ByLevel


def _envelope(
    group: ResidueGroup, levels: Integers, scores: Array, intercepts: Floats, slopes: Floats
) -> Array:
    """For each candidate, the largest of the levels' lines in their scores."""
    backend, envelope = group.backend, group.backend.xp.full(1, -np.inf)
    # With powers of 2, a candidate's place in a lower level is its own, modulo that level's size.
    for index, intercept, slope in zip(levels, intercepts, slopes, strict=True):
        level, run = group.levels[index], min(len(envelope), BLOCK)
        below, envelope = envelope, backend.xp.empty(level.size)
        arguments = envelope, below, scores[level.span], run, intercept, slope
        backend.launch(_raise_envelope, level.size // run, *arguments, cost=run)
    return envelope


def shortlist(
    group: ResidueGroup, levels: ByLevel, objective: ComponentObjective, scan: Scan, excluded: Integers
) -> Shortlist:
    """The candidates that a scan of these levels cannot rule out."""
    scores, weight, constants, errors = scan
    backend, xp, top = group.backend, group.backend.xp, group.levels[-1]
    intercepts, slopes = objective.line(errors, -1)
    shift, slope = intercepts + slopes * constants, slopes * weight
    if embedded := isinstance(levels, np.ndarray):
        envelope, shift, slope = _envelope(group, levels, scores, shift, slope), 0, 1
        offsets, sizes = xp.asarray(group.offsets[levels]), xp.asarray(group.sizes[levels])
    else:
        envelope = scores[top.span]
    if len(excluded):
        envelope[group.positions[xp.asarray(excluded)] - top.offset] = np.inf

    def values(places: Array) -> ByLevel:
        found = scores[offsets + places[:, None] % sizes] if embedded else envelope[places]
        return weight * backend.to_host(found) + constants

    ceiling = objective.bound(values(envelope.argmin(keepdims=True)), errors, 1).max() * (1 + TIE)
    places = xp.flatnonzero(envelope <= (ceiling - shift) / slope)
    return Shortlist(backend.to_host(group.candidates[places]).astype(np.int64), values(places), errors)


def _representatives(
    found: Shortlist, objective: ComponentObjective, points: Integers
) -> tuple[Shortlist, ComponentObjective]:
    """One candidate for each set that agrees on all the levels that can be its largest."""
    lower, upper = (objective.bound(found.values, found.errors, side) for side in (-1, 1))
    active = upper >= lower.max(axis=1, keepdims=True)
    if active.any(axis=0).sum() == 1:  # One level decides, so its offset and slope cannot matter.
        objective = objective.certain()._replace(offsets=np.where(active[0], objective.offsets, -np.inf))
    modulus = points[-1 - active[:, ::-1].argmax(axis=1)]
    keys = modulus + np.minimum(found.z % modulus, -found.z % modulus)
    ascending = np.argsort(found.z)
    return found.take(ascending[np.unique(keys[ascending], return_index=True)[1]]), objective


def narrow(found: Shortlist, objective: ComponentObjective, points: ByLevel) -> Shortlist:
    """Drop the candidates that cannot matter. If one is left, it is the choice."""
    if len(found.z) > 1 and found.values.ndim > 1:
        found, objective = _representatives(found, objective, points)
    if len(found.z) == 1:
        return found
    lower, upper = (
        objective.bound(found.values, found.errors, side).reshape(len(found.z), -1).max(axis=1)
        for side in (-1, 1)
    )
    may_tie = lower <= upper.min() * (1 + TIE)
    must_tie = upper <= lower.min() * (1 + TIE)
    if must_tie.any():
        may_tie &= found.z <= found.z[must_tie].min()
    if may_tie.sum() == 1:
        return found.take(may_tie)
    return found.take(may_tie | (lower <= upper.min()))
