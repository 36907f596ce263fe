"""The statistics of one level: of its values Q_l, and of its corrections Q_l − Q_{l−1}."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.integration.estimation.estimator import Estimator
from lowdisc.integration.options import Accuracy
from lowdisc.integration.statistics.safeguards import FEWEST_HITS, judge
from lowdisc.integration.statistics.sample import MeanInterval, SampleStatistics
from lowdisc.points.point_set import PointSet

# Values are spiky if the largest deviation is so many times the median one.
_SPIKY = 30
# A doubling is believed to shorten an interval by this factor at best.
_BEST_GAIN = 0.5
_PARTS = ("values", "corrections")


class Term(NamedTuple):
    """One term of the telescoping sum. The arrays have the shape (outputs,)."""

    mean: Floats
    standard_error: Floats
    half_width: Floats
    """With the allowances of `safeguards`, on the wider side."""
    size: Floats
    """The root mean square of a single value."""
    largest: Floats
    """The largest deviation from the median."""
    spiky: Any
    """Whether most values are nearly equal, and a few far off."""
    few_spikes: Any
    """Whether too few are far off to show how often that happens."""
    trusted: bool
    """Whether the safeguards would let a single-level rule stop here."""
    notes: tuple[str, ...]


def _steadied(summary: SampleStatistics, confidence: float) -> MeanInterval:
    """Student's interval, but no shorter than the first half of the points would lead one to expect.

    Points go to the levels whose spread is large, so a level tends to be left where it is small by chance.
    """
    interval = summary.student_interval(confidence)
    if len(summary.block_sums) < 2 or summary.scatter is not None:
        return interval
    half = replace(summary, block_sums=summary.block_sums[:-1], count=summary.count // 2)
    expected = _BEST_GAIN * half.student_interval(confidence).half_width
    return interval._replace(half_width=np.maximum(interval.half_width, expected))


def _term(summary: SampleStatistics, accuracy: Accuracy, known_constant: Any) -> Term:
    verdict = judge(_steadied(summary, accuracy.confidence), summary, accuracy, True, known_constant)
    median = np.median(summary.sample, axis=1)
    largest = np.abs(summary.extremes - median).max(axis=0)
    deviations = np.abs(summary.sample - median[:, None])
    typical = np.median(deviations, axis=1)
    return Term(
        verdict.estimate,
        verdict.standard_error,
        np.maximum(verdict.upper - verdict.estimate, verdict.estimate - verdict.lower),
        np.hypot.reduce(summary.sample, axis=1) / summary.sample.shape[1] ** 0.5,
        largest,
        largest > _SPIKY * typical,
        (deviations > _SPIKY * typical[:, None]).sum(axis=1) < FEWEST_HITS,
        bool(np.all(verdict.trusted)),
        verdict.notes,
    )


@dataclass(frozen=True)
class Level:
    """What the runs on one level have shown. Adding runs makes a new one."""

    values: Estimator
    corrections: Estimator
    known_constant: bool = False
    n: int = 0
    paired_n: int = 0
    """The points of a replication that were also run on the level below."""

    @classmethod
    def empty(cls, confidence: float, known_constant: bool) -> Self:
        accuracy = Accuracy(confidence=confidence)
        return cls(Estimator(accuracy, "none"), Estimator(accuracy, "none"), known_constant)

    def added(self, points: PointSet, fine: Array, coarse: Array | None) -> "Level":
        """With the values, of shape (rows, outputs), at the next points."""
        values, corrections, n = copy(self.values), copy(self.corrections), points.design.n
        shape = (points.design.replications, points.design.count, -1)
        values.add(fine.reshape(shape), points)
        if coarse is not None:
            corrections.add((fine - coarse).reshape(shape), points)
        return Level(values, corrections, self.known_constant, n, self.paired_n if coarse is None else n)

    @cached_property
    def value(self) -> Term:
        """The estimate of E[Q_l]."""
        return _term(self.values.summary, self.values.accuracy, self.known_constant)

    @cached_property
    def correction(self) -> Term:
        """The estimate of E[Q_l − Q_{l−1}]. What a constant one may hide, only the other levels can tell."""
        return _term(self.corrections.summary, self.corrections.accuracy, True)

    def to_arrays(self, prefix: str) -> dict[str, Any]:
        parts = {part: getattr(self, part).to_arrays() for part in _PARTS}
        return {f"{prefix}{part}.{name}": array for part in _PARTS for name, array in parts[part].items()}

    def restored(self, arrays: Mapping[str, Any], prefix: str) -> "Level":
        """The level whose `to_arrays` are among these, given an empty one."""
        estimators, sizes = [copy(getattr(self, part)) for part in _PARTS], [0, 0]
        for place, (part, estimator) in enumerate(zip(_PARTS, estimators, strict=True)):
            start = f"{prefix}{part}."
            if own := {name.removeprefix(start): arrays[name] for name in arrays if name.startswith(start)}:
                estimator.restore(own)
                sizes[place] = estimator.summary.count // estimator.summary.replications
        return Level(estimators[0], estimators[1], self.known_constant, *sizes)
