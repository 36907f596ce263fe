"""The summary of one output of a surrogate."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
from scipy.special import ndtri, stdtrit

from lowdisc.common.arrays import Floats
from lowdisc.common.cost import NANOSECOND, Cost
from lowdisc.errors import PastLimit
from lowdisc.model import Progress
from lowdisc.summaries.draws import Bounds, Draws
from lowdisc.summaries.figures import Figures, edges_between
from lowdisc.summaries.requests import SummaryOptions
from lowdisc.summaries.response import Response
from lowdisc.summaries.sampling import MOST_ROUNDS, ROUND, Scout, TailSample, WeightedSample
from lowdisc.summaries.uncertainty import ErrorModel, Figure, mean_correlation
from lowdisc.surrogates.error_size import check_error_is_known
from lowdisc.surrogates.model.base import Surrogate
from lowdisc.surrogates.model.options import DataShape

MAX_DIMENSION = 2048
REFINING_WORK = 1 << 31
"""About so many multiply-adds go into lowering the sampling error, for all outputs together."""
MOST_POINTS, MOST_NUMBERS = 1 << 17, 1 << 23
"""No round refines a sample beyond so many points, or points × dimension."""
_FIRST_ROUND, _REFINING_ROUND = 1 << 14, 1 << 13
# The sampling error's part of a probability's interval is small enough at this share of the whole, or if its
# width is below both this share of the probability and this number.
_SMALL_SHARE, _SMALL_RELATIVE, _SMALL_ABSOLUTE = 0.5, 0.05, 0.006
# Tails with less probability are searched for, and get their own proposals when they are refined.
_RARE, _UNCOMMON = 0.02, 0.06
# Levels that share one round.
_MOST_REGIONS = 4
# The histogram leaves out so much on each side.
_OUTSIDE = 5e-4
# Without a variance, the errors of so many runs' worth of probability may have any size.
_UNSEEN_RUNS = 3
# If one point has this share of the variance, the tails are heavy.
_HEAVY, _HEAVY_REACH = 0.01, 1e-7


def check_surrogate(model: Surrogate) -> None:
    """Raise `InvalidRequest` unless this surrogate can be summarised."""
    check_error_is_known(model)
    if model.dimension > MAX_DIMENSION:
        raise PastLimit(
            f"surrogate: a summary samples up to {MAX_DIMENSION} inputs, not {model.dimension}; "
            "summarise its design and values with method = empirical"
        )


def sampling_cost(of: Surrogate | DataShape, outputs: int) -> Cost:
    """Of summarising so many outputs of a surrogate, or of one that is yet to be fitted to such data."""
    dimension = min(of.dimension, MAX_DIMENSION)
    work = of.work(False) if isinstance(of, Surrogate) else 3 * of.runs * (dimension + 2)
    points = 2 * (min(MOST_POINTS, MOST_NUMBERS // (dimension + 1)) + MOST_ROUNDS * ROUND)
    seconds = outputs * (0.3 + points * work * NANOSECOND / 12)
    return Cost(_FIRST_ROUND, seconds, points * (16 * (dimension + 1) + 200) + (1 << 28))


class SurrogateOutput:
    """The figures of one output. The sample grows as they need it."""

    def __init__(self, response: Response, confidence: float, seed: int, tick: Progress) -> None:
        self.response, self._confidence, self._z = response, confidence, float(ndtri((1 + confidence) / 2))
        self._random, self._tick = np.random.default_rng(seed), tick
        self._most = min(MOST_POINTS, MOST_NUMBERS // (response.model.dimension + 1))
        first = min(_FIRST_ROUND, 1 << max(self._most // 4, ROUND).bit_length() - 1)
        self.sample = WeightedSample(response, first, self._random, tick)
        self._first = self.sample.mean
        self._models: dict[float, ErrorModel] = {}
        self._unseen = 0 if response.has_variance else _UNSEEN_RUNS / response.runs

    @cached_property
    def _scout(self) -> Scout:
        return Scout(self.response, self.sample.first // 2, self._random, self._tick)

    def _errors_near(self, level: float) -> ErrorModel:
        if level not in self._models:
            self._models[level] = ErrorModel.near(self.sample, level, self._confidence)
        return self._models[level]

    def draws(self) -> Draws:
        """The output as estimates have it: the prediction, with typical errors."""
        return self.sample.draws(self.sample.mean + self.sample.typical_errors, self._confidence)

    def _level(self, probability: float) -> float:
        return self.sample.draws(self.sample.mean, self._confidence).quantile(probability).estimate

    def explore(self, tail: TailSample) -> None:
        """Sample a tail, unless the first points reach far enough into it."""
        beyond = 0 if tail.threshold is None else np.mean(tail.sign * (self._first - tail.threshold) > 0)
        if max(beyond, tail.probability) < _RARE:
            for proposal in self._scout.explore(tail, self._z):
                self.sample.add(proposal, ROUND)
            self._models.clear()

    def prepare(self, quantiles: Sequence[float], thresholds: Sequence[float], work: float) -> None:
        """Sample the tails that these need, then spend up to that `work` where sampling errors show."""
        if thresholds:
            self.explore(TailSample(1, max(thresholds)))
            self.explore(TailSample(-1, min(thresholds)))
        if quantiles:
            self.explore(TailSample(1, None, 1 - max(quantiles)))
            self.explore(TailSample(-1, None, min(quantiles)))
        waiting = deque([*thresholds, *map(self._level, quantiles)])
        most = min(len(self.sample) + work / self.response.work, self._most)
        while len(self.sample) + _REFINING_ROUND <= most:
            levels: list[float] = []
            while waiting and len(levels) < _MOST_REGIONS:
                levels += filter(self._needs_points, [waiting.popleft()])
            if not levels:
                break
            self._refine(levels)
            waiting += levels

    def _figure(self, errors: ErrorModel, of: Callable[[Draws], Bounds]) -> Figure:
        self._tick(0)
        return errors.figure(self.sample, of, self._confidence)

    def _needs_points(self, level: float) -> bool:
        of = partial(Draws.exceeding, threshold=level)
        (estimate, lower, upper), sampling = self._figure(self._errors_near(level), of)
        tail = min(estimate, 1 - estimate)
        small = min(_SMALL_RELATIVE * tail, _SMALL_ABSOLUTE)
        return tail > 0 and sampling > max(_SMALL_SHARE * (upper - lower), small)

    def _refine(self, levels: list[float]) -> None:
        scout, regions = self._scout, []
        for level in levels:
            above = scout.mean + scout.typical_errors > level
            region = min(scout.weights * above, scout.weights * ~above, key=np.sum)
            if 0 < region.sum() < _UNCOMMON:
                regions.append(region)
        self.sample.add(scout.proposal(regions) if regions else scout.prior, _REFINING_ROUND)

    def exceeding(self, threshold: float) -> Bounds:
        of = partial(Draws.exceeding, threshold=threshold)
        estimate, lower, upper = self._figure(self._errors_near(threshold), of).bounds
        if (step := self.response.step_from_plateau(threshold)) is not None:
            estimate, clear = self._above_plateau(threshold, step)
            lower, upper = min(lower, clear), max(upper, estimate)
        return Bounds(estimate, max(lower - self._unseen, 0), min(upper + self._unseen, 1))

    def _above_plateau(self, level: float, step: float) -> tuple[float, float]:
        """An estimate and a lower bound of P(f > level), for a level on a plateau.

        The prediction ripples about the plateau, so half of that lies above the level. A point counts only
        if it is clear of the level by twice its sd, and by the `step`.
        """
        sample = self.sample
        found = sample.draws(sample.mean - np.maximum(2 * sample.sd, step), self._confidence).exceeding(level)
        of = partial(Draws.exceeding, threshold=level + step)
        return found.estimate, min(found.lower, self._figure(self._errors_near(level), of).bounds.lower)

    def quantile(self, probability: float) -> Bounds:
        errors = self._errors_near(self._level(probability))

        def at(p: float) -> Bounds:
            if not 0 < p < 1:
                return Bounds(0, -np.inf, np.inf)
            return self._figure(errors, partial(Draws.quantile, probability=p)).bounds

        found = at(probability)
        if not self._unseen:
            return found
        return Bounds(
            found.estimate, at(probability - self._unseen).lower, at(probability + self._unseen).upper
        )

    def sd(self) -> Bounds:
        """The variance moves by 2 ∫ (f − mean) · error, and by up to ∫ error²."""
        sample, count, centre = self.sample, self.sample.first, float(self._first.mean())
        size = float(max(abs(self._first - centre).max(), sample.sd[:count].max())) or 1.0
        squares = ((self._first - centre) / size) ** 2
        if squares.max() > _HEAVY * squares.sum():
            for sign in (1, -1):
                if (sign * (self._first - centre) / size).max() ** 2 > squares.max() / 4:
                    self.explore(TailSample(sign, None, _HEAVY_REACH))
            count = len(sample)
        weights = sample.weights if count > sample.first else np.full(count, 1 / count)
        gaps, sd = (sample.mean[:count] - centre) / size, sample.sd[:count] / size
        gaps -= weights @ gaps
        each = sample.replications * np.bincount(sample.replication[:count], weights * gaps**2)
        variance, square = each.mean(), weights @ sd**2
        sampling = stdtrit(len(each) - 1, (1 + self._confidence) / 2) * each.std(ddof=1) / len(each) ** 0.5
        if self.response.has_variance:
            density = 2 * weights * abs(gaps) * sd
            linear = self._z * mean_correlation(sample, density, np.sign(gaps)) ** 0.5 * density.sum()
        else:  # The bound of Cauchy and Schwarz, which a cautious size of the error makes a 95% one.
            linear = self._z * (square * variance) ** 0.5
        half = np.hypot(linear, sampling)
        variances = np.maximum(variance + np.array([0, -half - square / 2, half + square]), 0)
        return Bounds(*(size * np.sqrt(variances)).tolist())

    def histogram(self, bins: int) -> tuple[Floats, list[Bounds]]:
        """The edges, and each bin's probability. Its error is that of the mass that crosses its two edges."""
        sample = self.sample
        least, most = np.quantile(self._first, [_OUTSIDE, 1 - _OUTSIDE]).tolist()
        edges = edges_between(least, most, bins)
        anchors = np.linspace(edges[0], edges[-1], 5)
        common = np.interp(edges, anchors, [self._errors_near(level).common for level in anchors])
        moved = []
        for edge, lean in zip(edges, common, strict=True):
            reach = lean * sample.sd
            blurred = abs(
                sample.weights @ ((sample.mean + sample.errors > edge) * 1.0 - (sample.mean > edge))
            )
            up = sample.weights @ ((sample.mean <= edge) & (sample.mean + reach > edge))
            down = sample.weights @ ((sample.mean > edge) & (sample.mean - reach <= edge))
            moved.append(np.hypot(max(up, down), blurred) + self._unseen / 2)
        counted = self.draws().histogram(edges)
        return edges, [
            Bounds(p, max(p - np.hypot(p - low, a + b), 0), min(p + np.hypot(high - p, a + b), 1))
            for (p, low, high), (a, b) in zip(counted, pairwise(moved), strict=True)
        ]


def figures_of_surrogate(
    response: Response,
    mean: Bounds,
    options: SummaryOptions,
    thresholds: Sequence[float],
    work: float,
    tick: Progress,
) -> Figures:
    """With about that much `work` beyond what the tails need."""
    output = SurrogateOutput(response, options.confidence, options.seed, tick)
    sd = output.sd()
    edges, bins = output.histogram(options.bins)
    output.prepare(options.quantiles, thresholds, work)
    quantiles = [output.quantile(p) for p in options.quantiles]
    return Figures(mean, sd, quantiles, [output.exceeding(t) for t in thresholds], edges, bins)
