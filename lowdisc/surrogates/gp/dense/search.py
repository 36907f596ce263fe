"""Finding the few hypotheses that predict an output best.

All are tried on a few hundred runs, where a step takes milliseconds. Only the best go on to more.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lowdisc.backend import Backend
from lowdisc.common.arrays import Floats
from lowdisc.model import Progress
from lowdisc.observations.domain import Measures
from lowdisc.surrogates.gp.dense.likelihood import Hypothesis, Likelihood, maximise
from lowdisc.surrogates.gp.dense.posterior import kernel_class
from lowdisc.surrogates.gp.dense.runs import Runs
from lowdisc.surrogates.gp.dense.solvers import (
    Solution,
    posterior_of,
    regress,
    solve_as_it_stands,
    solve_exactly,
)
from lowdisc.surrogates.gp.dense.warping import Warping
from lowdisc.surrogates.gp.families import MAX_CENTRES

SOLVED = 2e-7
"""Below this error, relative to the values' spread, rounding leaves nothing to gain."""

_FIRST_RUNS, _SECOND_RUNS = 256, 1024
_STEPS, _RACE_STEPS, _LATER_STEPS = 30, 8, 7
_FEWEST_TO_WARP = 8
_MOST_KEPT = 3


class SearchPlan(NamedTuple):
    """What to search."""

    families: Sequence[str]
    measure: Measures
    backend: Backend
    thorough: bool = True
    """If not, each family has one start and no warping, which takes a third of the time."""
    enough: float = 0
    """An error at which to stop."""
    rival: float = np.inf
    """The error of another model. Far above it, more runs are not worth their time."""
    share: float = 1
    """Of all the runs, if these are a fold's. It then tries the hypotheses that the whole does."""

    def in_units_of(self, size: float) -> "SearchPlan":
        """For values that are divided by their spread, `size`."""
        return self._replace(enough=max(self.enough / size, SOLVED), rival=self.rival / size)


def shares(solutions: Sequence[Solution]) -> Floats:
    """The weights with which to average them: by the error of leave-one-out, and by the evidence.

    The evidence counts as that of a few runs. In full, it would pick one hypothesis with false certainty.
    """
    errors = np.array([max(one.checked.error, 1e-300) for one in solutions])
    scores = -3 * np.log(errors) - np.array([one.surprise for one in solutions]) / 0.3
    weights = np.exp(scores - scores.max())
    return np.asarray(weights / weights.sum())


def _worst_next(fit: Likelihood, runs: Runs) -> Runs:
    """The fit's own runs, and then the others, each drawn with a chance in proportion to its residual.

    So further centres go where the function has detail.
    """
    others = runs[len(fit.runs) :]
    misses = abs(others.values - posterior_of(fit).mean(others.y))
    order = np.argsort(np.random.default_rng(0).exponential(size=len(others)) / (misses + 1e-300))
    return runs[np.append(np.arange(len(fit.runs)), len(fit.runs) + order)]


class KernelSearch:
    """For one output whose values have a spread of about 1."""

    def __init__(self, runs: Runs, plan: SearchPlan, progress: Progress) -> None:
        self._runs, self._plan, self._progress = runs, plan, progress
        self._dimension, self._done = runs.y.shape[1], 0.0
        self._span = (0.0, 1.0, 1)
        self._many = len(runs) > 1.25 * _SECOND_RUNS

    def _phase(self, end: float, ticks: int) -> None:
        """The next `ticks`, or so, take the progress to `end`."""
        self._span = (self._span[1] if self._done else 0.0, end, ticks)

    def _tick(self) -> None:
        begin, end, ticks = self._span
        self._done = min(end, max(self._done, begin) + (end - begin) / ticks)
        self._progress(self._done)

    def _fit(self, hypothesis: Hypothesis, runs: Runs, steps: int) -> Likelihood:
        self._tick()
        return maximise(Likelihood.definite(hypothesis, runs), steps, self._tick)

    def _refined(self, fit: Likelihood, steps: int) -> list[Likelihood]:
        """Richer and richer kernels, for as long as each gains much."""
        found: list[Likelihood] = []
        if len(fit.runs) / self._plan.share < 0.7 * (len(fit.hypothesis.parameters) + self._dimension):
            return []  # So much freedom could interpolate anything.
        weights = self._plan.backend.xp.asarray(fit.weights)
        for kernel in fit.hypothesis.kernel.refinements(fit.runs.y, weights):
            found.append(richer := self._fit(replace(fit.hypothesis, kernel=kernel), fit.runs, steps))
            if (
                richer.loss < fit.loss - 0.25 * len(fit.runs)
                and solve_exactly(richer).checked.error > self._plan.enough
            ):
                found += self._refined(richer, steps)
        return found

    def _explore(self, family: str, runs: Runs) -> list[Likelihood]:
        """The family plain, warped and refined."""
        kind, (_, measure, backend, thorough, *_) = kernel_class(family), self._plan
        starts = [kind(start, self._dimension, measure, backend) for start in kind.starts(self._dimension)]
        race = [
            self._fit(Hypothesis(kernel), runs, _RACE_STEPS) for kernel in starts[: None if thorough else 1]
        ]
        winner = min(range(len(race)), key=lambda i: race[i].loss)
        found = [maximise(race[winner], _STEPS - _RACE_STEPS, self._tick)]
        if solve_exactly(found[0]).checked.error < self._plan.enough:
            return found
        if thorough and len(runs) >= _FEWEST_TO_WARP and (warping := Warping.start(self._runs.values)):
            found.append(self._fit(Hypothesis(starts[winner], warping), runs, _STEPS))
        return found + self._refined(min(found, key=lambda fit: fit.loss), _STEPS)

    def _promising(self, fits: list[Likelihood], unseen: Runs) -> list[Likelihood]:
        """The best on runs that they have not seen, and the best of other kinds unless far behind."""
        solutions = [solve_exactly(fit) for fit in fits]
        misses = [
            np.append(unseen.values - s.posterior.mean(unseen.y), s.checked.residuals) for s in solutions
        ]
        errors = np.sqrt(np.mean(np.square(misses), axis=1))
        kept: list[Likelihood] = []
        for i in np.argsort(errors):
            ours = fits[i].hypothesis
            akin = [one.hypothesis for one in kept if one.hypothesis.kernel.family == ours.kernel.family]
            if not akin:
                margin = 6.0 if errors.min() > 10 * self._plan.enough else 1
            elif any(bool(one.warping) == bool(ours.warping) for one in akin):
                margin = 0
            else:  # A warping that nearly ties may flatter the small values, or may come into its own.
                margin = 1.5 if self._many else 1.3 * (ours.warping is None)
            if errors[i] <= margin * errors.min():
                kept.append(fits[i])
        return kept[: _MOST_KEPT + self._many]

    def _best(self, solutions: list[Solution]) -> tuple[list[int], Floats]:
        """Which are worth their cost in an average, and their weights."""
        weights = shares(solutions)
        kept = [i for i in np.argsort(-weights)[:_MOST_KEPT].tolist() if weights[i] > 0.2 * weights.max()]
        return kept, weights[kept] / weights[kept].sum()

    def hypotheses(self) -> list[Likelihood]:
        """Fitted to all the runs, or to 1,024 of them."""
        runs, first = self._runs, min(max(_FIRST_RUNS, 8 * self._dimension), _SECOND_RUNS)
        whole = len(runs) <= 1.25 * first
        self._phase(1 if whole else 0.1 if self._many else 0.3, 80 * len(self._plan.families))
        fits: list[Likelihood] = []
        for family in self._plan.families:
            fits += self._explore(family, runs if whole else runs[:first])
            if min(solve_exactly(fit).checked.error for fit in fits) < self._plan.enough:
                break
        if whole:
            return fits
        fits = self._promising(fits, runs[first : first + _SECOND_RUNS])
        more, steps = (runs[:_SECOND_RUNS], 2 * _LATER_STEPS) if self._many else (runs, _LATER_STEPS)
        self._phase(0.4 if self._many else 1, 2 * steps * len(fits))
        hypotheses = [fit.hypothesis for fit in fits]
        if self._many:
            hypotheses = [replace(one, kernel=one.kernel.finer(len(runs))) for one in hypotheses]
        return [self._fit(one, more, steps) for one in hypotheses]

    def solve(self, fits: list[Likelihood]) -> tuple[list[Solution], Floats]:
        """The posteriors given all the runs, and the weights of their average."""
        runs, solutions = self._runs, [solve_exactly(fit) for fit in fits]
        kept, weights = self._best(solutions)
        errors = np.array([one.checked.error for one in solutions])
        if len(fits[0].runs) == len(runs) or errors.min() > 10 * self._plan.rival:
            return [solutions[i] for i in kept], weights
        centres = MAX_CENTRES if errors.min() > self._plan.enough else len(fits[0].runs)
        # Each costs seconds from here on, so only close rivals go on.
        rivals = [
            i for i in np.argsort(errors)[:2].tolist() if i == kept[0] or errors[i] < 1.5 * errors[kept[0]]
        ]
        self._phase(1, len(rivals) * (6 + len(runs) // 2048))
        solutions = []
        for i in rivals or kept[:1]:
            fit = self._fit(fits[i].hypothesis, runs[: min(centres, 2 * _SECOND_RUNS)], 2)
            if len(fit.runs) < min(centres, len(runs)):
                runs = runs if solutions or len(runs) <= centres else _worst_next(fit, runs)
                fit = self._fit(fit.hypothesis, runs[:centres], 0)
            solve = solve_exactly if len(runs) <= 2 * _SECOND_RUNS else solve_as_it_stands
            solutions.append(solve(fit) if len(runs) <= centres else regress(fit, runs, self._tick))
        kept, weights = self._best(solutions)
        return [solutions[i] for i in kept], weights
