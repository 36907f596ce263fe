"""Selecting the best candidate from scores that are known only to within an error.

Of the candidates whose objective is within a relative `TIE` of the least, the smallest is chosen.
"""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Array, kernel, lane, lanes
from lowdisc.backend.bits import length
from lowdisc.backend.vectors import WIDTH, larger, load, spread, store, width
from lowdisc.common.arrays import Floats
from lowdisc.construction.arithmetic.machine import ByLevel, Scan
from lowdisc.construction.arithmetic.verdicts import TIE, may_tie
from lowdisc.construction.groups import BLOCK, ResidueGroup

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
def _envelope(first: int, last: int, out: Array, scores: Array, levels: Array, lines: Array) -> None:
    """For each candidate, the largest line (intercept, slope) in the scores of the levels (slot, size).

    With powers of 2, a candidate's place in a lower level is its own, modulo that level's size.
    """
    for block in range(first, last):
        for i in range(
            block * BLOCK + lane() * width(), min((block + 1) * BLOCK, length(len(out))), lanes() * width()
        ):
            value = spread(-np.inf)
            for level in range(levels.shape[0]):
                score = load(scores, levels[level, 0] + (i & levels[level, 1] - 1))
                value = larger(value, spread(lines[0, level]) + lines[1, level] * score)
            store(out, i, value)


def shortlist(
    group: ResidueGroup, levels: ByLevel, objective: ComponentObjective, scan: Scan, excluded: Integers
) -> Shortlist:
    """The candidates that a scan of these levels cannot rule out."""
    correlator, weight, constants, errors, _ = scan
    backend, xp, top, scores = group.backend, group.backend.xp, group.levels[-1], correlator.scores
    intercepts, slopes = objective.line(errors, -1)
    shift, slope = intercepts + slopes * constants, slopes * weight
    if embedded := isinstance(levels, np.ndarray):
        envelope, places = xp.empty(max(top.size, WIDTH)), correlator.followed
        arguments = envelope, scores, places, backend.parameter(np.array([shift, slope]))
        backend.launch(_envelope, -(-top.size // BLOCK), *arguments, cost=BLOCK * len(levels))
        envelope, shift, slope, slots, sizes = envelope[: top.size], 0, 1, places[:, 0], places[:, 1]
    else:
        envelope = scores[correlator.top :][: top.size]
    if len(excluded):
        envelope[group.positions[xp.asarray(excluded)] - top.offset] = np.inf

    def values(places: Array) -> ByLevel:
        found = scores[slots + places[:, None] % sizes] if embedded else envelope[places]
        return weight * backend.to_host(found) + constants

    ceiling = objective.bound(values(envelope.argmin(keepdims=True)), errors, 1).max() * (1 + TIE)
    places = (envelope <= (ceiling - shift) / slope).nonzero()[0]
    return Shortlist(backend.to_host(group.candidates[places]).astype(np.int64), values(places), errors)


def clear_choice(scan: Scan) -> tuple[int, float] | None:
    """The candidate with the least T and that T, if the scan of a single level rules out all others."""
    _, weight, constant, error, (best, second, z) = scan
    value = constant + weight * best
    return None if may_tie(constant + weight * second, value, error) else (int(z), value)


def _representatives(
    found: Shortlist, objective: ComponentObjective, points: Integers
) -> tuple[Shortlist, ComponentObjective]:
    """One candidate for each set that agrees on all the levels that can be its largest."""
    lower, upper = (objective.bound(found.values, found.errors, side) for side in (-1, 1))
    active = upper >= lower.max(axis=1, keepdims=True)
    if np.count_nonzero(active.any(axis=0)) == 1:  # One level decides, so its offset and slope cannot matter.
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
    lower, upper = (objective.bound(found.values, found.errors, side) for side in (-1, 1))
    if found.values.ndim > 1:
        lower, upper = lower.max(axis=1), upper.max(axis=1)
    ceiling = upper.min()
    may = lower <= ceiling * (1 + TIE)
    if len(certain := found.z[upper <= lower.min() * (1 + TIE)]):
        may &= found.z <= certain.min()
    return found.take(may if np.count_nonzero(may) == 1 else may | (lower <= ceiling))
