"""What a trend may get wrong in the tails of normal inputs, where no run lies and none can be left out."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtr

from lowdisc.common.arrays import Floats
from lowdisc.surrogates.gp.fast.fitting import Fit

_PROBES, _VARIABLES, _WIDER = 256, 3, 3.0
# The posterior knows the uncertainty of the trend's terms, but not that of the higher ones which it lacks.
_OMITTED = 4.0


class TailErrors(NamedTuple):
    """By output, in the units of the fit's scaled numbers."""

    integral: Floats
    rms: Floats
    """The tails' part of the root-mean-square error."""


def tail_errors(fit: Fit) -> TailErrors:
    """They are 0 on a bounded domain, and without a trend."""
    solver, trend, zero = fit.solver, fit.candidate.trend, np.zeros(len(fit.scales))
    if trend is None or fit.design.measure in ("uniform", "chebyshev"):
        return TailErrors(zero, zero)
    # The terms that the trend lacks move the integral by about as much as its last quarter does.
    shorter = solver.solve(fit.spectra, 3 * len(trend) // 4)
    integral = abs(shorter.offset - fit.solution.offset) if len(trend) > 1 else zero

    # Importance sampling, with wider normals for the variables of the highest degrees.
    degrees = np.zeros(fit.group.dimension, np.int64)
    np.maximum.at(degrees, *trend.terms)
    wide = np.argsort(-degrees, kind="stable")[:_VARIABLES]
    normals = np.random.default_rng(0).normal(size=(_PROBES, fit.group.dimension))
    normals[:, wide] *= _WIDER
    radii = (normals[:, wide] ** 2).sum(axis=1)
    weights = _WIDER ** len(wide) * np.exp(-radii / 2 * (1 - _WIDER**-2)) / _PROBES
    weights *= radii > chdtri(len(wide), 1 / fit.group.n)
    variance = weights @ (solver.whiten(trend.at(ndtr(normals))) ** 2).sum(axis=1)
    return TailErrors(integral, _OMITTED * np.sqrt(fit.scales * variance))
