"""Designs that are unions of shifted copies of a model's own. One transform predicts on each such coset."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.points.design import ResolvedDesign
from lowdisc.points.point_set import PointSet
from lowdisc.surrogates.spectral.groups import Integers, PointGroup, group_of

_SAME = ("dimension", "transform", "measure", "construction", "inputs", "correlation")
# Below this, predicting point by point costs less than the calls for a coset.
_SMALLEST = 64


@dataclass(frozen=True)
class Coset:
    """A shifted copy of a model's points, within the larger design `whole`."""

    whole: PointGroup
    index: Integers
    """The natural index in `whole` of each point of the coset, in the coset's own natural order."""
    rows: Integers
    """The row of each in the design's points, replications included."""

    def points(self, part: slice) -> Floats:
        return self.whole.points(self.index[part])


def cosets_of(own: PointGroup, design: ResolvedDesign, points: PointSet) -> Iterator[Coset] | None:
    """The cosets of `own`, the group of `design`, that make up `points`; None if they are no such union."""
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
        # A discrete input's points are predicted at the middles of their values' intervals.
        or any(one.values for one in design.inputs or ())
        or boxes[:2] != boxes[2:]
        # Each replication has its own linear scramble.
        or (other.randomize == "lms" and (other.replications or 1) > 1)
    ):
        return None
    first = group_of(points)
    if first is None or not np.array_equal(first.subgroup(own.n)[0].generators, own.generators):
        return None

    def cosets() -> Iterator[Coset]:
        everything, rows = np.arange(other.n), np.empty(other.n, np.int64)
        rows[first.natural(other.order)] = everything
        for replication in range(other.replications or 1):
            whole = group_of(points, replication) or first
            for number in range(other.n // own.n):
                place = whole.coset(own.n, number)
                yield Coset(whole, everything[place], rows[place] + replication * other.n)

    return cosets()
