"""Choosing the smoothness and the trend, mostly on a subgroup of the design, where trials are cheap."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lowdisc.backend import Array
from lowdisc.model import Progress
from lowdisc.surrogates.gram import Gram
from lowdisc.surrogates.likelihood import Estimate, Fixed, Objective, noise
from lowdisc.surrogates.pairing import Integers, Pairing
from lowdisc.surrogates.requests import MAX_TREND_NUMBERS
from lowdisc.surrogates.trend import Trend

_SMALLEST_SUBGROUP = 4096
_THINNING = 16
_MOST_TERMS = 128
# A trend must lower the leave-one-out error by this factor to be kept.
_WORTHWHILE = 1.05


@dataclass(frozen=True)
class Choice:
    estimate: Estimate
    trend: Trend | None = None
    basis: Array | None = None
    """The trend's spectra on the level where the choice was last refined."""
    gain: float = 1.0
    """By what factor a trend lowered the leave-one-out error, whether or not it is kept."""


def subgroup_size(n: int) -> int:
    """The size of the subgroup on which to choose; n if there is no good one."""
    for index in range(_THINNING, 2, -1):
        if n % index == 0 and n // index >= _SMALLEST_SUBGROUP:
            return n // index
    return n


def most_terms(pairing: Pairing) -> int:
    """As many as the data can bear, while they cost about what the rest of the fit does."""
    n, dimension = pairing.n, pairing.dimension
    affordable = max(min(_MOST_TERMS, (1 << 21) // n), 32, min(3 * dimension, 2 * _MOST_TERMS))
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

    def shortened(self, choice: Choice, trend: Trend) -> tuple[Choice, float, float]:
        """With the best beginning of the trend; its error, and the error with no trend at all."""
        sizes = sorted({0, *(max(1, len(trend) >> halvings) for halvings in range(5))})
        errors = self.errors(choice, sizes)
        best = next(i for i in range(1, len(sizes)) if errors[i] <= 1.02 * min(errors[1:]))
        basis = None if choice.basis is None else choice.basis[: sizes[best]]
        return replace(choice, trend=trend.first(sizes[best]), basis=basis), errors[best], errors[0]

    def choose(self, alpha: Integers | None, measure: str, trend: bool | None, terms: int) -> Choice:
        """`alpha` and `trend` are None where they are to be chosen."""
        start = np.full(self.pairing.dimension, 2) if alpha is None else alpha
        plain = self.refine(Choice(self.objective().first_guess(start)))
        rival = None
        if trend is not False and len(ranked := Trend.ranked(measure, plain.estimate.gamma, terms)):
            # A nugget may have taken up the jumps that the trend is there to explain.
            full = Choice(plain.estimate, ranked, ranked.spectra(self.pairing))
            _, error, without = self.shortened(full, ranked)
            if trend or error * _WORTHWHILE < without:
                rival = self.refine(full, 3)
                rival = self.smoothest(rival) if alpha is None else rival
                rival, error, _ = self.shortened(rival, ranked)
                if rival.trend is not None and len(rival.trend) < len(ranked):
                    rival = self.refine(rival, 3, 1)
        plain = self.smoothest(plain) if alpha is None else plain
        if rival is None:
            return plain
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


def advice(pairing: Pairing, gain: float) -> list[str]:
    """What to tell a user whose values a trend explained `gain` times better."""
    if pairing.mirrored:
        return ["Half of this tent design's points coincide with the rest. With a seed, all would differ."]
    if pairing.family != "lattice" or pairing.folded or gain < 1.3:
        return []
    return [
        "The values do not look periodic, which a plain lattice assumes. A lattice with transform=tent, "
        "or a digital net such as `sobol`, would suit this function better."
    ]
