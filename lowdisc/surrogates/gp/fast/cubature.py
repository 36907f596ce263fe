"""The error of the plain mean of values on a design, under a Gaussian process that is fitted to them.

With a flat prior on the process's mean, that plain mean is the posterior mean of the integral.
"""

from dataclasses import replace
from math import gcd
from typing import NamedTuple

import numpy as np

from lowdisc.backend import Array
from lowdisc.backend.dense import blas_threads
from lowdisc.common.arrays import Floats
from lowdisc.model import Progress, no_progress
from lowdisc.observations.observations import Observations
from lowdisc.surrogates.gp.fast.likelihood import Fixed
from lowdisc.surrogates.gp.fast.scaling import ScaledValues
from lowdisc.surrogates.gp.fast.selection import FastCandidate
from lowdisc.surrogates.gp.options import Hyperparameters
from lowdisc.surrogates.spectral.expansion import natural_values
from lowdisc.surrogates.spectral.solver import FastSolver, power

_ALPHAS = (1, 2, 3)
_PARTS = 8
# The fitted weights follow the frequencies that the points resolve, and can understate the aliased ones.
_MARGIN = 1.5


class Cubature(NamedTuple):
    """Each output's estimate and its standard error."""

    mean: Floats
    error: Floats


def _standard_error(solver: FastSolver, spectra: Array) -> Floats:
    """The posterior's, widened in three ways, since one function is no draw from a stationary process."""
    group, xp, n = solver.group, solver.group.backend.xp, solver.group.n
    ratios = power(spectra) * solver.inverse / n
    scale = (ratios * group.multiplicity).sum(axis=1) / (n - 1)
    # These frequencies are the errors of the rules with an eighth of the points, which can be observed.
    step = n // gcd(n, _PARTS)
    if step < n:
        scale = xp.maximum(scale, ratios[:, step::step].mean(axis=1))
    # A cusp or a jump is seen by a few points only, and moves the mean by their misfit over n.
    misfit = abs(group.inverse(spectra * solver.inverse)).max(axis=1) / solver.metric.sum()
    error = xp.hypot(_MARGIN * xp.sqrt(scale * solver.integral_variance()), misfit / n)
    return group.backend.to_host(error)


def cubature(data: Observations, progress: Progress = no_progress) -> Cubature:
    """Fit a process to the values on one whole lattice or net, and give their mean with its error."""
    group, values = natural_values(data)
    scaled = ScaledValues(values, Hyperparameters())
    search = scaled.search(group, Fixed(), progress)
    with blas_threads():
        objective = search.objective()
        start = objective.first_guess(np.full(group.dimension, 2))
        trials = (objective.scan(replace(start, alpha=np.full_like(start.alpha, alpha))) for alpha in _ALPHAS)
        fit = objective.descend(min(trials, key=lambda trial: trial.loss))
        error = _standard_error(search.solver(FastCandidate(fit)), scaled.spectra(search))
    return Cubature(values.mean(axis=1), scaled.sizes * error)
