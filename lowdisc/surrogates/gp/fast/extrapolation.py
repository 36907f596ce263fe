"""The errors where no run lies, so that none can be left out: in the tails of normal inputs, and in regions
where the runs failed."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtr

from lowdisc.common.arrays import Floats
from lowdisc.surrogates.common.polynomials import is_bounded
from lowdisc.surrogates.gp.fast.fitting import Fit
from lowdisc.surrogates.spectral.missing import ExactCorrection
from lowdisc.surrogates.spectral.solver import FastSolver

_PROBES, _VARIABLES, _WIDER = 256, 3, 3.0
# The posterior knows the uncertainty of the trend's terms, but not that of the higher ones which it lacks.
_OMITTED = 4.0
# Across a wide gap the function departs from the fit by more than its behaviour between runs suggests.
_ACROSS_GAPS = 2.0
# Gaps count as wide if their values are on average so many times less certain than one that is left out.
_WIDE = 30.0


class Errors(NamedTuple):
    """By output, in the units of the fit's scaled numbers."""

    integral: Floats
    rms: Floats
    """The region's part of the root-mean-square error."""


def tail_errors(fit: Fit) -> Errors:
    """Those of a trend. They are 0 on a bounded domain."""
    solver, trend, zero = fit.solver, fit.candidate.trend, np.zeros(len(fit.scales))
    if trend is None or (bounded := is_bounded(trend.measure, fit.group.dimension)).all():
        return Errors(zero, zero)
    # The terms that the trend lacks move the integral by about as much as its last quarter does.
    shorter = solver.solve(fit.spectra, 3 * len(trend) // 4)
    integral = abs(shorter.offset - fit.solution.offset) if len(trend) > 1 else zero

    # Importance sampling, with wider normals for the variables of the highest degrees.
    degrees = np.zeros(fit.group.dimension, np.int64)
    np.maximum.at(degrees, *trend.terms)
    wide = np.argsort(np.where(bounded, 1, -degrees), kind="stable")[: min(_VARIABLES, (~bounded).sum())]
    normals = np.random.default_rng(0).normal(size=(_PROBES, fit.group.dimension))
    normals[:, wide] *= _WIDER
    radii = (normals[:, wide] ** 2).sum(axis=1)
    weights = _WIDER ** len(wide) * np.exp(-radii / 2 * (1 - _WIDER**-2)) / _PROBES
    weights *= radii > chdtri(len(wide), 1 / fit.group.n)
    variance = weights @ (solver.whiten(trend.at(ndtr(normals))) ** 2).sum(axis=1)
    return Errors(integral, _OMITTED * np.sqrt(fit.scales * variance))


def gap_errors(fit: Fit, scale: Floats) -> Errors:
    """Those at the missing runs, for the calibrated `scale`. The nugget, which is everywhere, is left out."""
    correction, n = fit.posterior.correction, fit.group.n
    if correction is None:
        return Errors(0 * scale, 0 * scale)
    integral = fit.posterior.integral_variance() - fit.solver.integral_variance()
    variance = np.maximum(correction.total_variance() - (n - fit.runs) * fit.solver.nugget, 0) / n
    integral, variance = _ACROSS_GAPS**2 * scale * np.maximum(integral, 0), scale * variance
    wide = correction.total_variance() * fit.solver.precision_row[0] > _WIDE * (n - fit.runs)
    if fit.candidate.terms > 1 and isinstance(correction, ExactCorrection) and wide.any():
        # A polynomial strays across a wide gap by about as much as its later terms change it there.
        group, host = fit.group, fit.group.backend.to_host
        basis = fit.solver.basis[: max(1, fit.candidate.terms // 4)]
        shorter = FastSolver(fit.solver.kernel, fit.solver.nugget, fit.fixed.known_mean, basis)
        filled = group.inverse(fit.spectra)
        change = ExactCorrection(shorter, correction.gaps).fill(filled) - filled
        change *= group.backend.xp.asarray(wide[:, None])
        integral, variance = (
            integral + host(change.mean(axis=1)) ** 2,
            variance + host((change**2).mean(axis=1)),
        )
    return Errors(np.sqrt(integral), np.sqrt(variance))
