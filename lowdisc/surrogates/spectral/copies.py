"""Designs that are made of shifted copies of a model's own, on which one transform predicts everywhere."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.points.design import ResolvedDesign
from lowdisc.points.generate import PointSet
from lowdisc.surrogates.spectral.pairing import Integers, Pairing, pairing_of

_SAME = ("dimension", "transform", "measure", "construction")
# Below this, predicting point by point costs less than the calls for a copy.
_SMALLEST = 64


@dataclass(frozen=True)
class Copy:
    whole: Pairing
    index: Integers
    """The natural index in `whole` of each point of the copy, in the copy's own natural order."""
    rows: Integers
    """The row of each in the design's points, replications included."""

    def points(self, part: slice) -> Floats:
        return self.whole.points(self.index[part])


def shifted_copies(own: Pairing, design: ResolvedDesign, points: PointSet) -> Iterator[Copy] | None:
    """The copies of `own`, the group of `design`, that make up `points`; None if they are no such union."""
    other = points.design
    boxes = [
        np.broadcast_to(b or 0, d.dimension).tolist() for d in (design, other) for b in (d.lower, d.upper)
    ]
    if (
        own.folded
        or own.n < _SMALLEST
        or other.count != other.n
        or other.n % own.n
        or other.dtype != "float64"
        or any(getattr(other, name) != getattr(design, name) for name in _SAME)
        or boxes[:2] != boxes[2:]
        # Each replication has its own linear scramble.
        or (other.randomize == "lms" and (other.replications or 1) > 1)
    ):
        return None
    first = pairing_of(points)
    if first is None or not np.array_equal(first.subgroup(own.n)[0].generators, own.generators):
        return None

    def copies() -> Iterator[Copy]:
        everything, rows = np.arange(other.n), np.empty(other.n, np.int64)
        rows[first.natural(other.order)] = everything
        for replication in range(other.replications or 1):
            whole = pairing_of(points, replication) or first
            for number in range(other.n // own.n):
                place = whole.coset(own.n, number)
                yield Copy(whole, everything[place], rows[place] + replication * other.n)

    return copies()
