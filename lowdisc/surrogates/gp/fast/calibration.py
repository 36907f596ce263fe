"""By how much a posterior's variance must grow for its intervals to cover new points.

Leaving out one point probes the frequencies that the design resolves best, while the error at new points
lies where frequencies alias. Each is measured, and the larger factor counts.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.gp.fast.fitting import Fit
from lowdisc.surrogates.gp.summary import Z
from lowdisc.surrogates.spectral.leave_one_out import Validation
from lowdisc.surrogates.spectral.solver import FastSolver, power

_PROBES = 4
_SELECTION = 16


class Calibration(NamedTuple):
    """By output, in the units of the fit's scaled numbers."""

    scale: Floats
    """What multiplies the posterior variance at unit scale."""
    factor: Floats
    """That over the fitted scale."""
    error: Floats
    """The root-mean-square error at new points."""
    integral_variance: Floats
    index_error: Floats
    freedom: Floats
    loo_error: Floats
    loo_coverage: Floats


def _by_points(scores: Floats) -> Floats:
    """What covers 95% of the scores. The rank is raised a little, which matters where they are few."""
    count = scores.shape[1]
    rank = min(count - 1, int(0.95 * count + 0.3 * np.sqrt(count)))
    return np.asarray((np.partition(scores, rank, axis=1)[:, rank] / Z) ** 2)


def _by_frequencies(solver: FastSolver, powers: Array, scales: Floats) -> Floats:
    """The scale that each frequency implies, weighted by its share in the variance at new points.

    Where few frequencies have most of that variance, the estimate has few degrees of freedom.
    """
    group, xp = solver.group, solver.group.backend.xp
    offsets = np.random.default_rng(0).random((_PROBES, group.dimension))
    seen = sum(
        power(group.forward(solver.kernel.on_torus(offsets[part]))).sum(axis=0)
        for part in group.batches(_PROBES)
    )
    shares = xp.maximum(solver.eigenvalues - seen * solver.inverse / _PROBES, solver.nugget)
    shares[0] = 0
    shares /= (shares * group.multiplicity).sum()
    freedom = max(3, 1 / float((shares**2 * group.multiplicity).sum()))
    implied = group.backend.to_host(powers @ (shares * solver.metric))
    return np.asarray(np.maximum(implied / scales, 1) * (stdtrit(freedom, 0.975) / Z) ** 2)


def _noise_like(scores: Floats) -> Array:
    """Whether each output's scores have the kurtosis of normal noise. What a fit misses has far more."""
    squares, count = scores**2, scores.shape[1]
    kurtosis = (squares**2).mean(axis=1) / (squares.mean(axis=1) ** 2 + 1e-300)
    return (count >= 256) & (abs(kurtosis - 3) < min(0.5, 0.1 + 3 * np.sqrt(24 / count)))


def calibrate(fit: Fit, validation: Validation) -> Calibration:
    solver, (residuals, variances) = fit.solver, validation
    scales = np.where(fit.scales > 0, fit.scales, np.inf)
    scores = abs(residuals) / np.sqrt(variances * scales[:, None])
    factors = function = np.ones(len(scales))
    if not fit.options.textbook if fit.options.calibrate == "auto" else fit.options.calibrate:
        factors = np.maximum(_by_points(scores), _by_frequencies(solver, fit.powers, scales))
        noise, function = solver.nugget / variances, factors
        if fit.given.nugget is None and float(noise.max()) > 0.01:
            # A fitted nugget may be detail that the kernel cannot resolve. New points have that too, and
            # then the function's variance must cover the residuals by itself.
            alone = _by_points(scores / np.sqrt(np.maximum(1 - noise, 1e-9)))
            noisy = _noise_like(scores) & (float(noise.mean()) > 0.8)
            function = np.maximum(factors, np.where(noisy, np.minimum(alone, 3 * factors), alone))
        # The model was chosen on the same residuals, which flatters them where the distinct points are few.
        function = function * (1 + _SELECTION / np.sqrt(fit.group.n)) * (3 if fit.group.mirrored else 1)
    error = np.sqrt((residuals**2).mean(axis=1))
    covered = (scores <= Z * (1 + 1e-12) * np.sqrt(factors)[:, None]).mean(axis=1)
    integral = fit.scales * factors * fit.posterior.integral_variance()
    return Calibration(
        fit.scales * function, function, error, integral, error, np.full(len(error), 4.0), error, covered
    )
