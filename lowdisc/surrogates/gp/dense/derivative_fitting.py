"""Fitting the dense families to one output's values and derivatives.

The hyperparameters maximise the joint likelihood of a few hundred of them, and then of more. Errors are
measured by leaving out a whole run: with its derivatives kept, a value would be far too easy to predict.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lowdisc.backend import Array
from lowdisc.model import Progress
from lowdisc.observations.observations import Observations
from lowdisc.surrogates.gp.candidate import Candidate
from lowdisc.surrogates.gp.dense.calibration import Calibration, averaged, calibrate
from lowdisc.surrogates.gp.dense.coordinates import Coordinates
from lowdisc.surrogates.gp.dense.derivative_kernels import DERIVATIVE_KERNELS
from lowdisc.surrogates.gp.dense.derivative_runs import DerivativeRuns
from lowdisc.surrogates.gp.dense.ensemble import Ensemble, Fitted
from lowdisc.surrogates.gp.dense.fitting import candidate_of, probes_in
from lowdisc.surrogates.gp.dense.likelihood import Hypothesis, Likelihood, maximise
from lowdisc.surrogates.gp.dense.search import SOLVED, SearchPlan, shares
from lowdisc.surrogates.gp.dense.solvers import Solution, checked_by, posterior_of
from lowdisc.surrogates.gp.dense.warping import Warping
from lowdisc.surrogates.gp.families import MAX_CENTRES

_FIRST_ROWS, _SECOND_ROWS = 288, 1024
_STEPS, _RACE_STEPS, _LATER_STEPS = 30, 8, 6
_FEWEST_RUNS, _FEWEST_TO_WARP = 3, 6
_MOST_KEPT = 3
# The hyperparameters have seen every run. This factor on the variance makes up for that where runs are few.
_DOUBT_RUNS = 14


def solve_by_runs(fit: Likelihood, surprise: float) -> Solution:
    """The posterior, and what it predicts of each value without any observation at that point."""
    runs, posterior = fit.runs, posterior_of(fit)
    assert isinstance(runs, DerivativeRuns)
    inverse = fit.hypothesis.kernel.backend.to_host(fit.inverse())
    misses, variances = np.empty((2, runs.count))
    order = np.argsort(runs.owners, kind="stable")
    for i, rows in enumerate(np.split(order, np.cumsum(np.bincount(runs.owners))[:-1])):
        # The covariance of the run's observations given the others is the inverse of this block.
        block = inverse[np.ix_(rows, rows)]
        sizes = np.sqrt(np.maximum(block.diagonal(), 1e-300))
        spectrum, vectors = np.linalg.eigh(block / sizes / sizes[:, None])
        row = vectors @ (vectors[0] / np.maximum(spectrum, 1e-13)) / sizes / sizes[0]
        misses[i], variances[i] = row @ fit.weights[rows], row[0]
    values = slice(runs.count)
    left_out = fit.z[values] + fit.centre - misses
    checked = checked_by(posterior, runs[values], left_out, variances, fit.noise[values], 0 * misses)
    return Solution(posterior, checked, fit.log_likelihood, surprise)


def _solved(fit: Likelihood) -> Solution:
    return solve_by_runs(fit, fit.surprise / len(fit.runs))


def _explore(
    family: str, runs: DerivativeRuns, warping: Warping | None, plan: SearchPlan, tick: Callable[[], None]
) -> list[Likelihood]:
    """The family plain, warped and refined."""

    def fitted(hypothesis: Hypothesis, steps: int) -> Likelihood:
        return maximise(Likelihood.definite(hypothesis, runs), steps, tick)

    kind, dimension = DERIVATIVE_KERNELS[family], runs.y.shape[1] - 1
    starts = [kind(start, dimension, plan.measure, plan.backend) for start in kind.starts(dimension)]
    race = [fitted(Hypothesis(kernel), _RACE_STEPS) for kernel in starts[: None if plan.thorough else 1]]
    winner = min(range(len(race)), key=lambda i: race[i].loss)
    found = [maximise(race[winner], _STEPS - _RACE_STEPS, tick)]
    if _solved(found[0]).checked.error < SOLVED:
        return found
    if warping:
        found.append(fitted(Hypothesis(starts[winner], warping), _STEPS))
    best = min(found, key=lambda fit: fit.loss)
    while len(runs) > len(best.hypothesis.parameters) and (
        richer := best.hypothesis.kernel.refinements(runs.y, plan.backend.xp.asarray(best.weights))
    ):
        found.append(fitted(replace(best.hypothesis, kernel=richer[0]), _STEPS))
        if found[-1].loss > best.loss - 0.25 * len(runs):
            break
        best = found[-1]
    return found


def _leaders(solutions: list[Solution], share: float, most: int) -> list[int]:
    """The places of those whose weight in an average is at least this share of the best one's."""
    weights = shares(solutions)
    return [i for i in np.argsort(-weights)[:most].tolist() if weights[i] >= share * weights.max()]


def fit_derivative_ensemble(
    runs: DerivativeRuns, probes: Array, plan: SearchPlan, progress: Progress
) -> Fitted:
    """For at most `MAX_CENTRES` observations, whose values have a spread of 1."""
    ticks = 0

    def tick() -> None:
        nonlocal ticks
        ticks += 1
        progress(ticks / (ticks + 100))

    def some(rows: int) -> DerivativeRuns:
        return (
            runs
            if len(runs) <= 1.25 * rows
            else runs.first(rows, max(rows // 3, rows * runs.count // len(runs)))
        )

    first = some(min(max(_FIRST_ROWS, 10 * runs.y.shape[1]), _SECOND_ROWS))
    warped = plan.thorough and runs.count >= _FEWEST_TO_WARP
    warping = Warping.start(runs.values[: runs.count]) if warped else None
    fits: list[Likelihood] = []
    solutions: list[Solution] = []
    for family in plan.families:
        if not solutions or min(one.checked.error for one in solutions) > SOLVED:
            fits += _explore(family, first, warping, plan, tick)
            solutions += map(_solved, fits[len(solutions) :])
    if len(first) < len(runs):
        more = some(_SECOND_ROWS)
        hypotheses = [fits[i].hypothesis for i in _leaders(solutions, 1e-3, _MOST_KEPT)]
        fits = [maximise(Likelihood.definite(one, more), _LATER_STEPS, tick) for one in hypotheses]
        solutions = [_solved(fit) for fit in fits]
        if len(more) < len(runs):
            leaders = [(fits[i].hypothesis, solutions[i].surprise) for i in _leaders(solutions, 0.2, 2)]
            solutions = []
            for hypothesis, surprise in leaders:
                tick()
                solutions.append(solve_by_runs(Likelihood.definite(hypothesis, runs), surprise))
    solutions = [solutions[i] for i in _leaders(solutions, 0.2, _MOST_KEPT)]
    weights = shares(solutions)
    checked = averaged(weights, [one.checked for one in solutions])
    ensemble = Ensemble([one.posterior for one in solutions], weights, Calibration())
    factor, detail, mean_square = calibrate(checked, ensemble.moments(probes)[1])
    doubt = 1 + _DOUBT_RUNS / runs.count
    calibration = Calibration(doubt**2 * factor, detail, doubt * mean_square)
    return Fitted(replace(ensemble, calibration=calibration), checked, solutions[0].log_likelihood)


def fit_derivatives(
    data: Observations, plan: SearchPlan, progress: Progress, *, calibrated: bool
) -> tuple[Candidate, int] | None:
    """The model of observations with one output and its gradients, and the number of derivatives in it.

    None if there are too few runs, if their values do not vary, or if no derivative can be used.
    """
    assert data.gradients is not None
    good = ~data.failed
    x, noise = data.x[good], None if data.noise is None else data.noise[good, 0]
    coordinates = Coordinates.of(data.domain, x)
    slopes = coordinates.push_forward(x, data.gradients[good, 0])
    runs = DerivativeRuns.of(coordinates(x), data.values[good, 0], noise, slopes, data.backend)
    size, usable = runs[: runs.count].spread, len(runs)
    if runs.count < _FEWEST_RUNS or usable == runs.count or not size:
        return None
    runs = runs.first(MAX_CENTRES, runs.count)
    runs = replace(
        runs, values=runs.values / size, noise=None if runs.noise is None else runs.noise / size / size
    )
    probes = probes_in(coordinates, data.backend)
    fitted = fit_derivative_ensemble(runs, probes, plan, progress)
    used = int((~np.isnan(slopes)).sum()) if len(runs) == usable else len(runs) - runs.count
    return candidate_of(fitted, coordinates, probes, size, runs.count, calibrated=calibrated), used
