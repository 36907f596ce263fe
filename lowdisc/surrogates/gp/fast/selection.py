"""Choosing the smoothness and the trend, mostly on a subgroup of the design, where trials are cheap."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lowdisc.backend import Array
from lowdisc.model import Progress
from lowdisc.observations.domain import Measures
from lowdisc.surrogates.gp.fast.likelihood import Fixed, Objective, Parameters, variances_of
from lowdisc.surrogates.gp.fast.missing import IncompleteObjective, likelihood_size
from lowdisc.surrogates.spectral.groups import Integers, PointGroup
from lowdisc.surrogates.spectral.missing import ExactCorrection, Gaps
from lowdisc.surrogates.spectral.options import MAX_TREND_NUMBERS
from lowdisc.surrogates.spectral.solver import FastSolver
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
# Where runs are missing, the leave-one-out error is taken from so many points.
_SAMPLE = 1024


@dataclass(frozen=True)
class FastCandidate:
    """A model that the search has tried: a kernel's hyperparameters, and perhaps a trend."""

    parameters: Parameters
    trend: Trend | None = None
    basis: Array | None = None
    """The trend's spectra on the group where the candidate was last refined."""

    def first(self, terms: int) -> "FastCandidate":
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


def most_terms(group: PointGroup, missing: int = 0) -> int:
    """As many trend terms as the data can bear, while they cost about what the rest of the fit does."""
    n, dimension = group.n, group.dimension
    affordable = max(min(_MOST_TERMS, (1 << 21) // n), _FEWEST_TERMS, min(3 * dimension, 2 * _MOST_TERMS))
    return max(1, min((n - missing) // (8 if group.mirrored else 4), affordable, MAX_TREND_NUMBERS // n))


class ModelSearch:
    """Fits and compares candidate models for scaled `values` (outputs, n) on a group.

    `missing` is a mask of the rows to ignore.
    """

    def __init__(
        self, group: PointGroup, values: Array, fixed: Fixed, progress: Progress, missing: Array
    ) -> None:
        self.group, self.values, self.fixed, self.progress = group, values, fixed, progress
        self.missing, self._gaps = missing, Gaps.common(np.flatnonzero(missing), len(values))

    @cached_property
    def spectra(self) -> Array:
        return self.group.forward(self.values)

    def coarser(self) -> "ModelSearch":
        """The search on a subgroup that is cheap, yet large enough to choose on."""
        return self.on_subgroup(subgroup_size(self.group.n))

    def on_subgroup(self, size: int) -> "ModelSearch":
        if size == self.group.n:
            return self
        group, place = self.group.subgroup(size)
        return ModelSearch(group, self.values[:, place], self.fixed, self.progress, self.missing[place])

    def objective(self, spectra: Array | None = None) -> Objective:
        arguments = self.group, self.spectra if spectra is None else spectra, self.fixed, self.progress
        rows = self._gaps.rows
        return IncompleteObjective(*arguments, rows) if len(rows) else Objective(*arguments)

    def filled(self, solver: FastSolver) -> Array:
        """The values, with this solver's posterior mean in the missing rows."""
        return ExactCorrection(solver, self._gaps).fill(self.values)

    def solver(self, candidate: FastCandidate) -> FastSolver:
        kernel = candidate.parameters.kernel(self.group)
        ratio = variances_of(self.fixed, kernel, candidate.parameters.log_variance).ratio
        return FastSolver(kernel, ratio, self.fixed.known_mean, candidate.basis)

    def refine(self, candidate: FastCandidate, rounds: int = 8, passes: int = 2) -> FastCandidate:
        """Fit the hyperparameters; with a trend, in turn with its coefficients."""
        if candidate.basis is None:
            return replace(candidate, parameters=self.objective().minimise(candidate.parameters, rounds))
        for _ in range(passes):
            solver = self.solver(candidate)
            spectra = self.group.forward(self.filled(solver)) if len(self._gaps.rows) else self.spectra
            residual = solver.solve(spectra).residual
            candidate = replace(
                candidate, parameters=self.objective(residual).minimise(candidate.parameters, rounds)
            )
        return candidate

    def errors(self, candidate: FastCandidate, sizes: list[int]) -> list[float]:
        """The leave-one-out error with these numbers of terms, as a geometric mean over the outputs."""
        xp, found = self.group.backend.xp, []
        for residuals in self._left_out(candidate, sizes):
            self.progress(0)
            found.append(float(xp.exp(xp.log((residuals**2).mean(axis=1) + 1e-30).mean() / 2)))
        return found

    def _left_out(self, candidate: FastCandidate, sizes: list[int]) -> Iterator[Array]:
        group, whole = self.group, self.solver(candidate)
        if not len(self._gaps.rows):
            for size, precision in zip(sizes, whole.precisions(sizes), strict=True):
                yield group.inverse(whole.solve(self.spectra, size).residual * whole.inverse) / precision
            return
        xp, present = group.backend.xp, np.flatnonzero(~self.missing)
        rows = np.random.default_rng(0).permutation(present)[:_SAMPLE]
        for size in sizes:
            solver = FastSolver(
                whole.kernel, whole.nugget, self.fixed.known_mean, candidate.first(size).basis
            )
            correction = ExactCorrection(solver, self._gaps)
            residual = solver.solve(group.forward(correction.fill(self.values))).residual
            coefficients = group.inverse(residual * solver.inverse)[:, xp.asarray(rows)]
            yield coefficients / xp.asarray(correction.precision_at(rows))

    def best_alpha(self, candidate: FastCandidate) -> FastCandidate:
        """From a fit at α = 2, go up while the loss falls, and down if it does not.

        K̃_1 is no member of the family of the other digital kernels, so on a net it is always tried.
        """

        def trial(start: FastCandidate, alpha: int) -> FastCandidate:
            parameters = replace(start.parameters, alpha=np.full_like(start.parameters.alpha, alpha))
            return self.refine(replace(start, parameters=parameters), 3, 1)

        def better(one: FastCandidate, other: FastCandidate) -> FastCandidate:
            return min(one, other, key=lambda fit: fit.parameters.loss)

        best = better(candidate, trial(candidate, 3))
        if best is not candidate:
            best = better(best, trial(best, 4))
        if best is candidate or self.group.kind == "net":
            best = better(best, trial(candidate, 1))
        return best

    def with_trend(self, parameters: Parameters, measure: Measures, terms: int) -> FastCandidate:
        trend = Trend.ranked(measure, parameters.gamma, terms)
        return (
            FastCandidate(parameters, trend, trend.spectra(self.group))
            if len(trend)
            else FastCandidate(parameters)
        )

    def with_resolved_trend(self, parameters: Parameters, measure: Measures, terms: int) -> FastCandidate:
        """With up to so many terms, but well short of the first that the design confuses with earlier ones.

        Where points lie on a few planes, some polynomial is small on all of them and large in between.
        Leaving out points cannot reveal that, so the terms are orthonormalised and tried at other points.
        Those that are then left out can mostly be seen, and so set the scale of the variance.
        """
        group, longer = self.group, self.with_trend(parameters, measure, int(terms * _AHEAD))
        if longer.trend is None:
            return longer
        white = FastSolver(
            replace(parameters, gamma=0 * parameters.gamma).kernel(group), group.n, False, longer.basis
        )
        probes = np.random.default_rng(0).random((_PROBES, group.dimension))
        confused = np.median(abs(white.whiten(longer.trend.at(probes))), axis=0) > _MAGNIFIED
        return longer.first(max(1, int(confused.argmax() / _AHEAD)) if confused.any() else terms)

    def shortened(self, candidate: FastCandidate) -> tuple[FastCandidate, float]:
        """With the trend cut to its best length, and the leave-one-out error of that."""
        sizes = sorted({max(1, candidate.terms >> halvings) for halvings in range(5)})
        errors = self.errors(candidate, sizes)
        best = next(i for i, error in enumerate(errors) if error <= 1.02 * min(errors))
        return candidate.first(sizes[best]), errors[best]

    def gain(self, parameters: Parameters, measure: Measures, terms: int) -> float:
        """By what factor a trend lowers the error, if the kernel is not fitted again."""
        candidate = self.with_trend(parameters, measure, terms)
        return (
            self.errors(FastCandidate(parameters), [0])[0] / self.shortened(candidate)[1]
            if candidate.terms
            else 0
        )

    def choose(
        self, alpha: Integers | None, measure: Measures, trend: bool | None, terms: int
    ) -> FastCandidate:
        """The best model with up to `terms` terms. `alpha` and `trend` are None if they are to be chosen."""
        start = np.full(self.group.dimension, 2) if alpha is None else alpha
        first = self.refine(FastCandidate(self.objective().first_guess(start)))
        plain = self.best_alpha(first) if alpha is None else first
        # On a plain lattice a trend is there for the jumps, and its first terms show whether there are any.
        tried = min(terms, max(_FEWEST_TERMS, self.group.dimension)) if self.group.periodic else terms
        if (
            self.group.n - len(self._gaps.rows) < 3
        ):  # A mean and one term would leave no residual to judge the error by.
            return plain
        if not (self.gain(first.parameters, measure, tried) > _WORTHWHILE if trend is None else trend):
            return plain
        full = self.with_resolved_trend(first.parameters, measure, terms)
        if not full.terms:
            return plain
        # A nugget may have taken up the jumps that the trend is there to explain, so all is fitted again.
        rival = self.refine(full, 3)
        rival, error = self.shortened(self.best_alpha(rival) if alpha is None else rival)
        if rival.terms < full.terms:
            rival = self.refine(rival, 3, 1)
        return rival if trend or self.errors(plain, [0])[0] > _WORTHWHILE * error else plain


def select(
    search: ModelSearch, alpha: Integers | None, measure: Measures, trend: bool | None
) -> FastCandidate:
    """The model for the values of `search`. It is chosen on a subgroup, and then refined on all of them."""

    def moved(candidate: FastCandidate, to: ModelSearch) -> FastCandidate:
        return replace(
            candidate, basis=None if candidate.trend is None else candidate.trend.spectra(to.group)
        )

    fine = search.on_subgroup(likelihood_size(search.group, search.missing))
    if fine.fixed.loss == "gcv" and fine.missing.any():
        # Cross-validation has no form for missing rows, so it takes them as the likeliest model fills them.
        likely = ModelSearch(
            fine.group, fine.values, replace(fine.fixed, loss="mll"), fine.progress, fine.missing
        )
        values = likely.filled(likely.solver(select(likely, alpha, measure, trend)))
        fine = ModelSearch(fine.group, values, fine.fixed, fine.progress, np.zeros_like(fine.missing))
    coarse = fine.coarser()
    terms = min(most_terms(search.group, int(search.missing.sum())), max(1, coarse.group.n // 4))
    candidate = coarse.choose(alpha, measure, trend, terms)
    if coarse is not fine:
        candidate = fine.refine(moved(candidate, fine), 1, 1)
    return candidate if fine.group.n == search.group.n else moved(candidate, search)
