"""Choosing the smoothness and the trend, mostly on a subgroup of the design, where trials are cheap."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lowdisc.backend import Array
from lowdisc.model import Progress
from lowdisc.surrogates.gp.fast.likelihood import Estimate, Fixed, Objective, noise
from lowdisc.surrogates.requests import MAX_TREND_NUMBERS
from lowdisc.surrogates.spectral.gram import Gram
from lowdisc.surrogates.spectral.pairing import Integers, Pairing
from lowdisc.surrogates.spectral.trend import Trend

_SMALLEST_SUBGROUP = 4096
_THINNING = 16
_FEWEST_TERMS, _MOST_TERMS = 32, 128
# A trend must lower the leave-one-out error by this factor to be kept.
_WORTHWHILE = 1.05
# A term whose median size at these probes is so large, where it is 1 on the design, is confused with others.
_PROBES, _MAGNIFIED = 64, 2.5
# The first such term must lie this many times as far down the list as the trend's last.
_AHEAD = 1.5


@dataclass(frozen=True)
class Choice:
    estimate: Estimate
    trend: Trend | None = None
    basis: Array | None = None
    """The trend's spectra on the level where the choice was last refined."""
    gain: float = 1.0
    """By what factor a trend lowered the leave-one-out error, whether or not it is kept."""

    def first(self, terms: int) -> "Choice":
        """With the trend's first terms."""
        if self.trend is None or self.basis is None:
            return self
        return replace(self, trend=self.trend.first(terms), basis=self.basis[:terms])

    @property
    def terms(self) -> int:
        return len(self.trend or ())


def subgroup_size(n: int) -> int:
    """The size of the subgroup on which to choose; n if there is no good one."""
    for index in range(_THINNING, 2, -1):
        if n % index == 0 and n // index >= _SMALLEST_SUBGROUP:
            return n // index
    return n


def most_terms(pairing: Pairing) -> int:
    """As many as the data can bear, while they cost about what the rest of the fit does."""
    n, dimension = pairing.n, pairing.dimension
    affordable = max(min(_MOST_TERMS, (1 << 21) // n), _FEWEST_TERMS, min(3 * dimension, 2 * _MOST_TERMS))
    return max(1, min(n // (8 if pairing.mirrored else 4), affordable, MAX_TREND_NUMBERS // n))


class Level:
    """Standardised values (outputs, n) on a group, and the fits that can be tried on them."""

    def __init__(self, pairing: Pairing, values: Array, fixed: Fixed, progress: Progress) -> None:
        self.pairing, self.values, self.fixed, self._progress = pairing, values, fixed, progress

    @cached_property
    def spectra(self) -> Array:
        return self.pairing.forward(self.values)

    def coarser(self) -> "Level":
        size = subgroup_size(self.pairing.n)
        if size == self.pairing.n:
            return self
        pairing, place = self.pairing.subgroup(size)
        return Level(pairing, self.values[:, place], self.fixed, self._progress)

    def objective(self, spectra: Array | None = None) -> Objective:
        return Objective(
            self.pairing, self.spectra if spectra is None else spectra, self.fixed, self._progress
        )

    def gram(self, choice: Choice) -> Gram:
        covariance = choice.estimate.covariance(self.pairing)
        ratio = noise(self.fixed, covariance, choice.estimate.level).ratio
        return Gram(covariance, ratio, self.fixed.known_mean, choice.basis)

    def refine(self, choice: Choice, rounds: int = 8, passes: int = 2) -> Choice:
        """Fit the hyperparameters; with a trend, in turn with its coefficients."""
        if choice.basis is None:
            return replace(choice, estimate=self.objective().minimise(choice.estimate, rounds))
        for _ in range(passes):
            residual = self.gram(choice).solve(self.spectra).residual
            choice = replace(choice, estimate=self.objective(residual).minimise(choice.estimate, rounds))
        return choice

    def errors(self, choice: Choice, sizes: list[int]) -> list[float]:
        """The leave-one-out error with these numbers of terms, as a geometric mean over the outputs."""
        gram, xp, found = self.gram(choice), self.pairing.backend.xp, []
        for size, precision in zip(sizes, gram.precisions(sizes), strict=True):
            residuals = (
                self.pairing.inverse(gram.solve(self.spectra, size).residual * gram.inverse) / precision
            )
            found.append(float(xp.exp(xp.log((residuals**2).mean(axis=1) + 1e-30).mean() / 2)))
        return found

    def smoothest(self, choice: Choice) -> Choice:
        """From a fit at α = 2, go up while the loss falls, and down if it does not.

        K̃_1 is no member of the family of the other digital kernels, so on a net it is always tried.
        """

        def trial(start: Choice, alpha: int) -> Choice:
            estimate = replace(start.estimate, alpha=np.full_like(start.estimate.alpha, alpha))
            return self.refine(replace(start, estimate=estimate), 3, 1)

        def better(one: Choice, other: Choice) -> Choice:
            return min(one, other, key=lambda fit: fit.estimate.loss)

        best = better(choice, trial(choice, 3))
        if best is not choice:
            best = better(best, trial(best, 4))
        if best is choice or self.pairing.family == "net":
            best = better(best, trial(choice, 1))
        return best

    def with_trend(self, estimate: Estimate, measure: str, terms: int) -> Choice:
        trend = Trend.ranked(measure, estimate.gamma, terms)
        return Choice(estimate, trend, trend.spectra(self.pairing)) if len(trend) else Choice(estimate)

    def resolved(self, estimate: Estimate, measure: str, terms: int) -> Choice:
        """With up to so many terms, but well short of the first that the design confuses with earlier ones.

        Where points lie on a few planes, some polynomial is small on all of them and large in between.
        Leaving out points cannot reveal that, so the terms are orthonormalised and tried at other points.
        Those that are then left out can mostly be seen, and so set the scale of the variance.
        """
        pairing, longer = self.pairing, self.with_trend(estimate, measure, int(terms * _AHEAD))
        if longer.trend is None:
            return longer
        white = Gram(
            replace(estimate, gamma=0 * estimate.gamma).covariance(pairing), pairing.n, False, longer.basis
        )
        probes = np.random.default_rng(0).random((_PROBES, pairing.dimension))
        confused = np.median(abs(white.whiten(longer.trend.at(probes))), axis=0) > _MAGNIFIED
        return longer.first(max(1, int(confused.argmax() / _AHEAD)) if confused.any() else terms)

    def shortened(self, choice: Choice) -> tuple[Choice, float]:
        """With the best beginning of the trend, and its error."""
        sizes = sorted({max(1, choice.terms >> halvings) for halvings in range(5)})
        errors = self.errors(choice, sizes)
        best = next(i for i, error in enumerate(errors) if error <= 1.02 * min(errors))
        return choice.first(sizes[best]), errors[best]

    def gain(self, estimate: Estimate, measure: str, terms: int) -> float:
        """By what factor a trend lowers the error, if the kernel is not fitted again."""
        choice = self.with_trend(estimate, measure, terms)
        return self.errors(Choice(estimate), [0])[0] / self.shortened(choice)[1] if choice.terms else 0

    def choose(self, alpha: Integers | None, measure: str, trend: bool | None, terms: int) -> Choice:
        """`alpha` and `trend` are None where they are to be chosen."""
        start = np.full(self.pairing.dimension, 2) if alpha is None else alpha
        first = self.refine(Choice(self.objective().first_guess(start)))
        plain = self.smoothest(first) if alpha is None else first
        # On a plain lattice a trend is there for the jumps, and its first terms show whether there are any.
        tried = min(terms, max(_FEWEST_TERMS, self.pairing.dimension)) if self.pairing.periodic else terms
        if self.pairing.n < 3:  # A mean and one term would leave no residual to judge the error by.
            return plain
        if not (self.gain(first.estimate, measure, tried) > _WORTHWHILE if trend is None else trend):
            return plain
        full = self.resolved(first.estimate, measure, terms)
        if not full.terms:
            return plain
        # A nugget may have taken up the jumps that the trend is there to explain, so all is fitted again.
        rival = self.refine(full, 3)
        rival, error = self.shortened(self.smoothest(rival) if alpha is None else rival)
        if rival.terms < full.terms:
            rival = self.refine(rival, 3, 1)
        gain = self.errors(plain, [0])[0] / error
        return replace(rival if trend or gain > _WORTHWHILE else plain, gain=gain)


def select(level: Level, alpha: Integers | None, measure: str, trend: bool | None) -> Choice:
    """The model for the values of `level`, with its hyperparameters fitted to all of them."""
    coarse = level.coarser()
    choice = coarse.choose(alpha, measure, trend, most_terms(level.pairing))
    if coarse is level:
        return choice
    basis = None if choice.trend is None else choice.trend.spectra(level.pairing)
    return level.refine(replace(choice, basis=basis), 1, 1)
