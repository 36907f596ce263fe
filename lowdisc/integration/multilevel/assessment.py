"""From the levels' statistics to one estimate, its sampling error and its bias."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log
from typing import Self

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.integration.multilevel.bias import Remainder, no_remainder, remainder
from lowdisc.integration.multilevel.level import Level, Term
from lowdisc.integration.multilevel.requests import MultilevelGoal

# A level has missed the spikes of the level below if all its deviations are so many times smaller.
_MISSED = 16


def _with_missed_spikes(levels: Sequence[Level], base: int, confidence: float) -> list[Term]:
    """The corrections above `base`, widened where a few points may all have missed a rare, large one.

    An indicator's correction is 0 but for the few points at which the two levels disagree. So where the
    level below had spikes and this one shows none, the rule of three allows for spikes of that height. It
    does so too where this level shows only a few, since those of both signs can cancel in every replication.
    """
    terms, spike = [], np.zeros_like(levels[base].value.mean)
    for number, level in enumerate(levels[base + 1 :], base + 1):
        term = level.correction
        if number == base + 1:
            sample = np.sort(levels[base].values.summary.sample, axis=1)
            discrete = (sample[:, 1:] == sample[:, :-1]).any(axis=1)
            spike = (sample[:, -1] - sample[:, 0]) * (discrete & (term.largest == 0))
        missed = _MISSED * term.largest < spike
        height = np.where(missed, spike, term.largest * (term.spiky & term.few_spikes))
        allowance = height * -log((1 - confidence) / 2) / level.corrections.summary.count
        terms.append(term._replace(half_width=np.hypot(term.half_width, allowance)))
        spike = np.where(missed, spike, term.largest * term.spiky)
    return terms


@dataclass(frozen=True)
class Assessment:
    """The telescoping sum from one level on. The arrays end in the axis of the outputs."""

    base: int
    """The level whose values are the first term. The later terms are corrections."""
    terms: Sequence[Term]
    remainder: Remainder
    goal: MultilevelGoal

    @classmethod
    def of(cls, levels: Sequence[Level], base: int, goal: MultilevelGoal) -> Self:
        value, corrections = levels[base].value, _with_missed_spikes(levels, base, goal.confidence)
        rest = no_remainder(len(value.mean)) if goal.finest_is_exact else remainder(corrections)
        return cls(base, [value, *corrections], rest, goal)

    def weighted(self, errors: Sequence[Floats]) -> Floats:
        """The terms' errors as they enter the estimate, of shape (terms, outputs)."""
        weighted = np.array(errors)
        weighted[-2:] *= self.remainder.weights[-len(weighted) :]
        return weighted

    @property
    def half_widths(self) -> Floats:
        return self.weighted([term.half_width for term in self.terms])

    @property
    def estimate(self) -> Floats:
        return np.asarray(sum(term.mean for term in self.terms) + self.remainder.estimate)

    @property
    def sampling_error(self) -> Floats:
        """The levels are independent, so their half-widths add in squares (Banerjee, Sankhyā, 1961)."""
        return np.asarray(np.hypot.reduce(self.half_widths))

    @property
    def error(self) -> Floats:
        return self.sampling_error + self.remainder.bound

    def tolerance(self, size: Floats) -> Floats:
        """The error that is allowed for a mean of this size."""
        return np.maximum(self.goal.abs_tol or 0, (self.goal.rel_tol or 0) * size)

    @property
    def converged(self) -> bool:
        least = np.maximum(np.abs(self.estimate) - self.error, 0)
        return self.terms[0].trusted and bool((self.error <= self.tolerance(least)).all())
