"""A weighted sample of a surrogate's output that reaches far into its tails.

A sample is made of rounds of Sobol' points, each from its own proposal. All are weighted by the mixture of
all proposals (Owen and Zhou 2000), so no weight exceeds that of a point from the inputs' own distribution.

A `Scout` finds the proposals. Each of its rounds is fitted to the most extreme points so far, as in the
cross-entropy method, and gains about a factor of ten in rarity. Points that have shaped a proposal get too
little weight from it, by about 5%, so figures come from a fresh sample.

A point has one coordinate more than the model has inputs: the standardised error of the surrogate there.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.model import Progress
from lowdisc.points.design import Design
from lowdisc.summaries.draws import FEWEST_REPLICATIONS, Draws
from lowdisc.summaries.mixture import Mixture, NormalMixture
from lowdisc.summaries.response import Response

RAREST = 1e-10
"""The search of a tail ends at this probability."""
MOST_ROUNDS = 32
"""Of a scout, in all its searches."""
ROUND = 2048

# Rounds are added until the replications agree, which favours chance agreement. So intervals take less risk.
_RISK = 0.6
# A round's proposal is fitted to so many of the most extreme points.
_ELITE = 200
# Up to this dimension, a part of each round goes in all directions, to find regions that begin far out.
_WIDE_DIMENSION, _WIDE_SHARE = 12, 0.15
# A polynomial kernel's variance grows like exp(z²) in any one input, as no simulator's error does. So the sd
# is held below so many of the output's own, plus this share of the prediction's distance from the median.
_MOST_SPREADS, _MOST_SHARE = 1.5, 0.4
# A calibrated sd is cautious, so errors are typically this share of it. One that is larger than at 95% of the
# points says only that the surrogate does not know, which should widen an interval and not move an estimate.
_TYPICAL = 0.5


class TailSample(NamedTuple):
    """The output beyond a `threshold`, or its most extreme `probability`, whichever comes first."""

    sign: int
    """1 for large values, and −1 for small ones."""
    threshold: float | None = None
    probability: float = RAREST


class WeightedSample:
    """Points `z`, with the surrogate's `mean` and `sd` there and the `weights` that make sums expectations.

    Args:
        response: The output.
        first: The size of the first round, from the inputs' own distribution. Each round's is a power of 2.
        random: It fixes all rounds.
        tick: Called often, so that the work can be cancelled.
    """

    replications = FEWEST_REPLICATIONS

    def __init__(self, response: Response, first: int, random: np.random.Generator, tick: Progress) -> None:
        self.response, self.first, self._random, self._tick = response, first, random, tick
        self.dimension = response.model.dimension + 1
        self.prior = Mixture.of(NormalMixture.standard(self.dimension))
        self._rounds: list[tuple[int, Mixture]] = []
        self.z, self.replication = np.empty((0, self.dimension)), np.empty(0, np.intp)
        self.mean = self.sd = self.weights = self._log_density = np.empty(0)
        self.add(self.prior, first)

    def __len__(self) -> int:
        return len(self.z)

    @property
    def errors(self) -> Floats:
        """A draw of the surrogate's error at each point, independent of the others."""
        return self.sd * self.z[:, -1]

    @property
    def typical_errors(self) -> Floats:
        """The part of `errors` that estimates allow for, since a surrogate's mean flattens peaks."""
        return _TYPICAL * np.minimum(self.sd, self._checked_sd) * self.z[:, -1]

    def draws(self, values: Floats, confidence: float) -> Draws:
        """For one value at each point."""
        return Draws(values, self.weights, self.replication, self.replications, 1 - _RISK * (1 - confidence))

    def add(self, proposal: Mixture, count: int) -> None:
        """One more round."""
        n, seed = count // self.replications, int(self._random.integers(1 << 62))
        design = Design(
            generator="sobol", n=n, dimension=self.dimension, seed=seed, replications=self.replications
        )
        z = proposal.transform(design.points().reshape(count, self.dimension))
        mean, sd = self.response.moments(z, self._tick)
        # The allowance for unvaried inputs is no artefact of a kernel, so it is kept whole.
        if (unvaried := self.response.unvaried_sd(z)).any():
            sd = np.sqrt(np.maximum(sd**2 - unvaried**2, 0))
        if not self._rounds:
            self._median, self._spread = np.median(mean), max(np.std(mean), np.median(sd))
            self._checked_sd = float(np.quantile(sd, 0.95))
        sd = np.minimum(sd, _MOST_SPREADS * self._spread + _MOST_SHARE * abs(mean - self._median))
        sd = np.hypot(sd, unvaried)
        self._rounds.append((count, proposal))
        earlier = np.logaddexp(self._log_density, np.log(count) + proposal.log_ratio(self.z))
        new = np.logaddexp.reduce([np.log(size) + one.log_ratio(z) for size, one in self._rounds])
        self._log_density = np.concatenate([earlier, new])
        self.weights = np.exp(-self._log_density)
        self.z, self.mean, self.sd = np.vstack([self.z, z]), np.r_[self.mean, mean], np.r_[self.sd, sd]
        self.replication = np.r_[self.replication, np.arange(count) // n]


class Scout(WeightedSample):
    """A sample that goes where its own points lead."""

    def proposal(self, regions: list[Floats]) -> Mixture:
        """It is shared between `regions`, each given by weights on the points."""
        parts = [(1.0, Mixture.fit(self.z, region, self._random)) for region in regions]
        if self.dimension <= _WIDE_DIMENSION:
            radius = np.sqrt(np.average((self.z**2).mean(axis=1), weights=regions[0]))
            scales = np.full(self.dimension, max(radius, 1.0))
            wide = NormalMixture(np.zeros(self.dimension), np.eye(self.dimension), scales)
            parts.append((_WIDE_SHARE * len(parts), Mixture.of(wide)))
        return Mixture.joined(parts)

    def explore(self, tail: TailSample, margin: float) -> Iterator[Mixture]:
        """Add rounds until the tail is sampled, for the prediction and for errors of `margin` sd beyond it.

        Yields:
            The proposal of each round.
        """
        size = min(max(_ELITE, 4 * self.dimension), ROUND // 4)
        goal = np.inf if tail.threshold is None else tail.sign * tail.threshold
        history: list[list[float]] = [[], []]
        for _ in range(min(MOST_ROUNDS // 2 - 2, MOST_ROUNDS - len(self._rounds))):
            mean, regions = tail.sign * self.mean, []
            scores = mean, mean + margin * self.sd + tail.sign * self.errors
            for score, masses in zip(scores, history, strict=True):
                elite = np.argpartition(score, -size)[-size:]
                masses.append(float(self.weights[elite].sum()))
                level = score[elite].min()
                stalled = level == score.max() or (len(masses) > 3 and masses[-1] > masses[-4] / 3)
                if level <= goal and masses[-1] > tail.probability and not stalled:
                    regions.append(np.zeros(len(self)))
                    regions[-1][elite] = np.sqrt(self.weights[elite])  # The root leads further out.
            if not regions:
                return
            self.add(proposal := self.proposal(regions), ROUND)
            yield proposal
