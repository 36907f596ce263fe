"""Fitting the fast family to the values and gradients of one output, on a whole lattice."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.model import Progress
from lowdisc.observations.observations import Observations
from lowdisc.surrogates.common.rounding import ROUNDING
from lowdisc.surrogates.gp.candidate import Candidate
from lowdisc.surrogates.gp.fast.derivative_process import FastDerivativeProcess
from lowdisc.surrogates.gp.fast.derivative_solver import DerivativeSolver
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.gp.summary import FitSummary, Z
from lowdisc.surrogates.spectral.expansion import natural_values
from lowdisc.surrogates.spectral.groups import PointGroup

# The weights are fitted on a sublattice of at least so many points, in at most so many evaluations.
_SEARCH_POINTS, _EVALUATIONS = 256, 15
_LOG_GAMMA = (-30, 2)
_PROBES = 8
# An interval's standard deviation over the estimated error, for the values and for the integral.
_MARGIN, _INTEGRAL_MARGIN = 1.8, 2.0
# The integral errs by at least this share of what independent errors at the runs would leave.
_UNSTRUCTURED = 0.15


class _Solved(NamedTuple):
    solver: DerivativeSolver
    coefficients: Floats
    scale: float
    """The one that the data imply where the error lies."""
    variance: float
    """The posterior's at new points, at unit scale."""

    @property
    def error(self) -> float:
        return float(np.sqrt(self.scale * self.variance))


def _weights(group: PointGroup, numbers: Array, alpha: int, start: Floats, progress: Progress) -> Floats:
    """The likeliest log γ, from `start`."""
    size = next(m for m in range(min(_SEARCH_POINTS, group.n), group.n + 1) if group.n % m == 0)
    smaller, place = group.subgroup(size)
    spectra = DerivativeSolver(smaller, alpha, np.exp(start)).forward(numbers[:, place])

    def loss(logs: Floats) -> tuple[float, Floats]:
        progress(0)
        return DerivativeSolver(smaller, alpha, np.exp(logs)).loss(spectra)

    options = {"maxfun": _EVALUATIONS, "maxls": 4, "ftol": 1e-3}
    bounds = [_LOG_GAMMA] * len(start)
    return np.asarray(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)


def _solve(solver: DerivativeSolver, numbers: Array) -> _Solved:
    group, spectra = solver.group, solver.forward(numbers)
    coefficients = group.backend.to_host(solver.coefficients(spectra))
    probes = np.random.default_rng(0).random((_PROBES, 1, group.dimension))
    shares = group.backend.xp.hstack([solver.variances(point) for point in probes]).mean(axis=1)
    variance = float(shares.sum())
    # Leaving out runs probes the frequencies that the lattice resolves best, and misses those that alias.
    by_runs = float(np.mean(coefficients[0] ** 2)) / solver.precision
    by_frequency = ((solver.whitening @ spectra) ** 2).sum(axis=(1, 2)) / coefficients.size
    return _Solved(solver, coefficients, max(by_runs, float(shares @ by_frequency) / variance), variance)


def fit_fast_derivatives(
    data: Observations, options: GpOptions, known: FitSummary, progress: Progress
) -> Candidate:
    """For observations that `families.fast_derivative_cost` accepts, and whose values vary.

    The Sobol' indices are those of `known`, from a fit to the values.
    """
    assert data.gradients is not None
    centre, spans = float(data.values.mean()), data.domain.upper - data.domain.lower
    size = float(abs(data.values - centre).max())
    table = np.hstack([data.values - centre, data.gradients[:, 0] * spans]) / size
    group, numbers = natural_values(replace(data, values=table))
    # A weight is about the share of the variance that an input's first frequency has.
    squares = (numbers[1:] ** 2).mean(axis=1)
    logs = np.clip(np.log(0.3 * squares / max(squares.max(), 1e-300) + 1e-300), *_LOG_GAMMA)
    numbers, found = group.backend.xp.asarray(numbers), list[_Solved]()
    for alpha in [options.alpha] if isinstance(options.alpha, int) else (4, 3, 2):
        logs = _weights(group, numbers, alpha, logs, progress)
        found.append(_solve(DerivativeSolver(group, alpha, np.exp(logs)), numbers))
        if len(found) == 2 and found[0].error < found[1].error:
            break
    solver, coefficients, scale, _ = best = min(found, key=lambda one: one.error)
    misses, error = abs(coefficients[0] / solver.precision), size * max(best.error, ROUNDING)
    covering = float(np.quantile(misses, 0.95) / Z) ** 2 * solver.precision
    calibration = 1.0 if options.calibrate is False else _MARGIN**2 * max(1, covering / max(scale, 1e-300))
    spread = calibration * error**2 / best.variance
    integral = centre + size * float(coefficients[0].sum())
    variance = (
        _INTEGRAL_MARGIN**2
        * error**2
        * (solver.integral_variance / best.variance + _UNSTRUCTURED**2 / group.n)
    )
    summary = replace(
        known,
        estimated_error=np.array([error]),
        integral=np.array([integral]),
        integral_variance=np.array([variance]),
    )
    count = coefficients.size
    fields = {
        "family": "fast",
        "warping": None,
        "kernels": [{"family": "fast", "warped": False, "weight": 1.0}],
        "alpha": solver.alpha,
        "hyperparameters": {
            "gamma": solver.gamma.tolist(),
            "scale": scale * size**2,
            "nugget": 0.0,
            "mean": centre,
        },
        "nugget_floor": 0.0,
        "nugget_at_floor": True,
        "trend_terms": 0,
        "calibration": calibration,
        "log_likelihood": -count
        / 2
        * (solver.loss(solver.forward(numbers))[0] + 1 + float(np.log(2 * np.pi * size**2))),
        "loo": {
            "rmse": size * float(np.sqrt(np.mean(misses**2))),
            "coverage": float(np.mean((size * misses) ** 2 * solver.precision <= Z**2 * spread)),
        },
    }
    model = FastDerivativeProcess(data.domain, solver, size * coefficients, centre, spread)
    return Candidate(model, error, error**2 / variance, fields, summary)
