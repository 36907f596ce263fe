"""Fitting the dense families to one output's observations."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from lowdisc.backend import Array, Backend
from lowdisc.common.arrays import Floats
from lowdisc.model import Progress
from lowdisc.observations.observations import Observations
from lowdisc.points.design import Design
from lowdisc.surrogates.common.polynomials import is_bounded
from lowdisc.surrogates.gp.candidate import Candidate
from lowdisc.surrogates.gp.dense.calibration import Calibration, Z
from lowdisc.surrogates.gp.dense.coordinates import Coordinates
from lowdisc.surrogates.gp.dense.ensemble import Ensemble, Fitted, fit_ensemble
from lowdisc.surrogates.gp.dense.likelihood import LOG_NUGGET_FLOOR
from lowdisc.surrogates.gp.dense.process import DenseProcess
from lowdisc.surrogates.gp.dense.runs import Runs
from lowdisc.surrogates.gp.dense.search import SearchPlan

# The variance is averaged over so many new points.
_PROBES = 512
# Where a tail may hold most of it, also over about as many that are drawn from so many.
_TAIL_POINTS = 1 << 15
# With unbounded inputs, the mean square error is at least this share of the calibrated variance.
_LEAST_SHARE = 0.5


def _rows(data: Observations, most: int) -> tuple[Floats, Floats, Floats | None]:
    """The points, values and noise of the runs that succeeded, or of a random `most` of them."""
    rows = np.flatnonzero(~data.failed)
    if len(rows) > most:
        rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
    if (points := data.point_set) is None or len(data.values) <= most:
        x = data.x[rows]
    else:  # All the points might not fit in memory.
        parts, done = [], 0
        for block in points.blocks():
            block = data.backend.to_host(block).reshape(-1, data.domain.dimension)
            begin, end = np.searchsorted(rows, [done, done + len(block)])
            parts.append(block[rows[begin:end] - done])
            done += len(block)
        x = np.concatenate(parts, dtype=float)
    return x, data.values[rows, 0], None if data.noise is None else data.noise[rows, 0]


def _variance_with_tails(ensemble: Ensemble, coordinates: Coordinates) -> float:
    """The mean variance, by stratified sampling: the further out a point is, the fewer it stands for."""
    kernel, dimension = ensemble.posteriors[0].kernel, coordinates.domain.dimension
    count = min(_TAIL_POINTS, 32 * _TAIL_POINTS >> (dimension - 1).bit_length())
    unit = Design(generator="sobol", n=count, dimension=dimension, seed=count).points()
    outermost = np.argsort(-(ndtri(unit) ** 2) @ np.sqrt(kernel.importance()))
    ends = np.unique(np.geomspace(1, count, _PROBES).round().astype(int))
    chosen = kernel.backend.xp.asarray(coordinates.of_unit(unit[outermost[ends - 1]]))
    mean, variance = ensemble.moments(chosen)
    # Far out a polynomial's variance explodes. The error is hardly larger than the prediction and the runs.
    largest = abs(mean - mean[-1]) + np.sqrt(len(ensemble.posteriors[0].centres))
    return float(np.minimum(variance, largest**2) @ np.diff(ends, prepend=0)) / count


def _error(fitted: Fitted, probes: Array, coordinates: Coordinates, tails: bool) -> tuple[float, float]:
    """The error at new points, and its degrees of freedom for each run.

    On a poor lattice the neighbours of a point that is left out hide what the design never sees. So the
    error is not that of leave-one-out, but the calibrated variance's over the `probes`.
    """
    ensemble, checked = fitted.ensemble, fitted.checked
    factor, detail, mean_square = ensemble.calibration
    variance = ensemble.moments(probes)[1].mean()
    bounded = is_bounded(coordinates.domain.measure, coordinates.domain.dimension).all()
    if tails and (not bounded or ensemble.posteriors[0].warping):
        variance = max(variance, _variance_with_tails(ensemble, coordinates))
    if not bounded:  # One run far in a tail can have most of the variance, and then decides `mean_square`.
        mean_square = max(mean_square, _LEAST_SHARE * factor)
    variance /= factor
    # Noise moves the integral by its own size over √n, however small the error that it leaves.
    noise = np.mean(checked.noises + (1 - detail) * checked.nuggets)
    return float(np.sqrt(mean_square * variance)), float(variance / (variance + noise))


def _fields(fitted: Fitted, size: float) -> dict[str, Any]:
    """The result's account of the heaviest posterior. Under a warping, variances are a typical run's."""
    ensemble, checked = fitted.ensemble, fitted.checked
    first = ensemble.posteriors[0]
    warping, centre, slope = first.warping, first.centre, 1.0
    if warping:
        centre, slope = (float(part) for part in warping.inverse(np.array(centre)))
    scale = first.scale * (slope * size) ** 2
    floor = float(np.exp(LOG_NUGGET_FLOOR) * first.kernel.diagonal(first.centres[:32]).mean())
    return {
        "family": first.kernel.family,
        "warping": warping and {"power": warping.power, "origin": size * warping.origin},
        "kernels": [
            {"family": one.kernel.family, "warped": one.warping is not None, "weight": weight}
            for one, weight in zip(ensemble.posteriors, ensemble.weights.tolist(), strict=True)
        ],
        "alpha": None,
        "hyperparameters": {
            "gamma": first.kernel.importance().tolist(),
            "scale": scale,
            "nugget": scale * first.nugget,
            "mean": size * centre,
        },
        "nugget_floor": scale * floor,
        "nugget_at_floor": first.nugget < 1.01 * floor,
        "trend_terms": 0,
        "calibration": ensemble.calibration.factor,
        "log_likelihood": fitted.log_likelihood - len(first.centres) * float(np.log(size)),
        "loo": {
            "rmse": size * checked.error,
            "coverage": float(np.mean(checked.scores <= Z * np.sqrt(ensemble.calibration.factor))),
        },
    }


def fit_dense(
    data: Observations,
    plan: SearchPlan,
    most: int,
    progress: Progress,
    *,
    calibrated: bool,
    tails: bool = True,
) -> Candidate | None:
    """The model of observations with one output, from at most `most` runs. None if those do not vary.

    The plan's errors are in the units of the values.
    """
    x, values, noise = _rows(data, most)
    coordinates = Coordinates.of(data.domain, x)
    runs = Runs.distinct(coordinates(x), values, noise, data.backend)
    if not (size := runs.spread):
        return None
    probes = probes_in(coordinates, data.backend)
    fitted = fit_ensemble(runs.in_units_of(size), probes, plan.in_units_of(size), progress)
    return candidate_of(fitted, coordinates, probes, size, len(runs), calibrated=calibrated, tails=tails)


def probes_in(coordinates: Coordinates, backend: Backend) -> Array:
    """New points from the inputs' distribution, over which to average the variance."""
    unit = Design(generator="sobol", n=_PROBES, dimension=coordinates.domain.dimension, seed=_PROBES).points()
    return backend.xp.asarray(coordinates.of_unit(unit))


def candidate_of(
    fitted: Fitted,
    coordinates: Coordinates,
    probes: Array,
    size: float,
    runs: int,
    *,
    calibrated: bool,
    tails: bool = True,
) -> Candidate:
    """The model and its report, from a fit to so many runs whose values were divided by `size`."""
    backend = fitted.ensemble.posteriors[0].kernel.backend
    error, share = _error(fitted, probes, coordinates, tails)
    if not calibrated:
        fitted = fitted._replace(ensemble=replace(fitted.ensemble, calibration=Calibration(detail=0)))
    model = DenseProcess(coordinates, fitted.ensemble, size, backend)
    return Candidate(model, size * error, share * runs, _fields(fitted, size))
