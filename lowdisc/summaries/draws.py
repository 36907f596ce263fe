"""Probabilities and quantiles of a weighted sample, with intervals for the sampling error.

A probability gets Clopper and Pearson's interval for an effective sample size, p(1 − p) / variance (Korn and
Graubard 1998). A quantile gets the order statistics that invert it. For independent points of equal weight
both are the exact binomial intervals.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import scipy
from scipy.special import betainc, betaincinv, ndtri, stdtrit

from lowdisc.common.arrays import Floats

Mask = npt.NDArray[np.bool_]

FEWEST_REPLICATIONS = 8
"""With fewer, their spread says too little, and the points count as independent."""
# Replications can agree by chance, so the variance of a count is never taken to be below this.
_LEAST_COUNT_VARIANCE = 8


class Bounds(NamedTuple):
    """An estimate and the ends of its interval, which may be infinite."""

    estimate: float
    lower: float
    upper: float

    def subtracted_from(self, whole: float) -> "Bounds":
        return Bounds(whole - self.estimate, whole - self.upper, whole - self.lower)


def _least_hits(share: float, size: float, risk: float) -> float:
    """The `risk` quantile of the binomial distribution, made continuous. Below 0 if no hit is that likely."""
    if size * np.log1p(-share) > np.log(risk):
        return -1.0
    return float(
        scipy.optimize.brentq(
            lambda hits: 1 - betainc(hits + 1, size - hits, share) - risk, 0, size * (1 - 1e-12)
        )
    )


@dataclass(frozen=True)
class Draws:
    """Values whose weights estimate probabilities: P(value > t) is the sum of the weights of those above t.

    Importance weights add up to 1 only on average, so each figure is computed from its nearer tail.
    """

    values: Floats
    weights: Floats
    replication: npt.NDArray[np.intp]
    """To which of the independent `replications` each value belongs."""
    replications: int
    confidence: float

    @cached_property
    def _order(self) -> npt.NDArray[np.intp]:
        return np.argsort(self.values)

    def _size(self, hit: Mask) -> tuple[float, float]:
        """The share that is hit, and the number of independent points that would tell it as well."""
        weights = self.weights[hit]
        share = min(float(weights.sum()), 1.0)
        if share < 1e-150 or share == 1:
            return share, 1 / float(self.weights.max())
        variance = float(weights @ weights)
        if self.replications < FEWEST_REPLICATIONS:
            return share, share / variance
        level = (1 + self.confidence) / 2
        each = self.replications * np.bincount(self.replication[hit], weights, self.replications)
        seen = (
            each.var(ddof=1) / self.replications * (stdtrit(self.replications - 1, level) / ndtri(level)) ** 2
        )
        least = variance * min(1, _LEAST_COUNT_VARIANCE * variance / share**2)
        return share, share / max(seen / (1 - share), least)

    def share(self, hit: Mask, unseen_weight: float = 0) -> Bounds:
        """The probability of the values that are `hit`. A further hit might have the `unseen_weight`."""
        share, size = self._size(hit)
        if unseen_weight:
            size = min(size, 1 / unseen_weight) if share else 1 / unseen_weight
        hits, risk = share * size, (1 - self.confidence) / 2
        lower = betaincinv(hits, size - hits + 1, risk) if hits > 1e-3 else 0
        upper = betaincinv(hits + 1, size - hits, 1 - risk) if share < 1 else 1
        return Bounds(share, float(lower), float(upper))

    def exceeding(self, threshold: float) -> Bounds:
        """P(value > threshold)."""
        above = self.values > threshold
        upper_tail = self.weights @ above <= self.weights @ ~above
        hit, unseen = above if upper_tail else ~above, 0.0
        if (
            hits := int(hit.sum())
        ) < _LEAST_COUNT_VARIANCE:  # The nearest misses show what a hit would weigh.
            nearest = (self._order[::-1] if upper_tail else self._order)[: hits + _LEAST_COUNT_VARIANCE]
            unseen = float(self.weights[nearest].max())
        found = self.share(hit, unseen)
        return found if upper_tail else found.subtracted_from(1)

    def quantile(self, probability: float) -> Bounds:
        """The value with that `probability` at or below it."""
        sign, tail = (1, 1 - probability) if probability > 0.5 else (-1, probability)
        order = self._order[::-sign]
        mass, last = np.cumsum(self.weights[order]), len(order) - 1

        def rank(share: float) -> int:
            """Of the first value from the end at which the mass passes `share`."""
            return int(np.searchsorted(mass, share * (1 + 1e-9), "right"))

        hit = np.zeros(len(order), bool)
        hit[order[: rank(tail) + 1]] = True
        size, risk = self._size(hit)[1], (1 - self.confidence) / 2
        fewest, misses = _least_hits(tail, size, risk), _least_hits(1 - tail, size, risk)
        most = size - misses - 1
        far, near = rank(max(fewest, 0) / size), rank(most / size) + (most >= 0)
        estimate = sign * float(self.values[order[min(rank(tail), last)]])
        outer = sign * float(self.values[order[min(far, last)]]) if fewest >= 0 else np.inf
        inner = sign * float(self.values[order[min(near, last)]]) if misses >= 0 else -np.inf
        found = Bounds(estimate, min(inner, estimate), max(outer, estimate))
        return found if sign > 0 else found.subtracted_from(0)

    def histogram(self, edges: Floats) -> list[Bounds]:
        """The probability of each bin. It has its upper edge, and the first also its lower one."""
        which = np.searchsorted(edges, self.values) - (self.values != edges[0])
        return [self.share(which == i) for i in range(len(edges) - 1)]
