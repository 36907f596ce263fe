"""Bayesian cubature: the posterior of the integral under the surrogates' fast Gaussian process.

With a flat prior on the process's mean, the posterior mean is the plain mean of the values.
"""

from dataclasses import replace
from math import gcd

import numpy as np
from scipy.special import stdtrit

from lowdisc.backend import Array, get_backend
from lowdisc.backend.dense import blas_threads
from lowdisc.errors import InvalidRequest
from lowdisc.integration.tally import Spread
from lowdisc.model import Device, Progress, no_progress
from lowdisc.points.builtin import builtin
from lowdisc.points.design import AnyGenerator, Design, ResolvedDesign
from lowdisc.points.generate import PointSet
from lowdisc.samples import Data
from lowdisc.surrogates.contract import Demand
from lowdisc.surrogates.expansion import natural_values
from lowdisc.surrogates.gram import Gram, power
from lowdisc.surrogates.likelihood import Estimate, Fixed, Objective
from lowdisc.surrogates.requests import GpRequest, Hyperparameters
from lowdisc.surrogates.selection import Choice
from lowdisc.surrogates.standard import Standardised
from lowdisc.values import Floats

FEWEST_POINTS = 8
_ALPHAS = (1, 2, 3)
_PARTS = 8
# The fitted weights follow the frequencies that the points resolve, and can understate the aliased ones.
_MARGIN = 1.5


def demand(generator: AnyGenerator, design: ResolvedDesign, outputs: int) -> Demand:
    """What the posterior takes. Raises `InvalidRequest` if the design has no fast Gaussian process."""
    if design.count < FEWEST_POINTS:
        raise InvalidRequest(
            f"n: method = bayesian needs at least {FEWEST_POINTS} points, not {design.count}"
        )
    try:
        return GpRequest(design=design, values=[0]).demand(generator, design, outputs)
    except InvalidRequest as error:
        raise InvalidRequest(str(error).replace(" gp ", " method = bayesian ")) from None


def _likeliest(objective: Objective, start: Estimate) -> Estimate:
    """The smoothness that suits these weights best."""
    trials = [objective.scan(replace(start, alpha=np.full_like(start.alpha, alpha))) for alpha in _ALPHAS]
    return min(trials, key=lambda trial: objective.evaluate(trial)[0])


def _standard_error(gram: Gram, spectra: Array) -> Floats:
    """The posterior's, widened in three ways, since one function is no draw from a stationary process."""
    pairing, xp, n = gram.pairing, gram.pairing.backend.xp, gram.pairing.n
    ratios = power(spectra) * gram.inverse / n
    scale = (ratios * pairing.multiplicity).sum(axis=1) / (n - 1)
    # These frequencies are the errors of the rules with an eighth of the points, which can be observed.
    step = n // gcd(n, _PARTS)
    if step < n:
        scale = xp.maximum(scale, ratios[:, step::step].mean(axis=1))
    # A cusp or a jump is seen by a few points only, and moves the mean by their misfit over n.
    misfit = abs(pairing.inverse(spectra * gram.inverse)).max(axis=1) / gram.metric.sum()
    error = xp.hypot(_MARGIN * xp.sqrt(scale * gram.integral_variance()), misfit / n)
    return pairing.backend.to_host(error)


def posterior(
    points: PointSet,
    terms: Floats,
    confidence: float,
    start: Estimate | None = None,
    progress: Progress = no_progress,
) -> tuple[Spread, Estimate]:
    """For values of shape (n, outputs). The fit that is returned is the `start` for twice the points."""
    pairing, values = natural_values(Data(points, terms[None]))
    standard = Standardised(values, Hyperparameters())
    with blas_threads():
        level = standard.level(pairing, Fixed(), progress)
        objective = level.objective()
        start = start or objective.first_guess(np.full(pairing.dimension, 2))
        fit = objective.minimise(_likeliest(objective, start), 1)
        gram = level.gram(Choice(fit))
    error = standard.sizes * _standard_error(
        gram, level.spectra if standard.all_lead else standard.spectra(pairing)
    )
    return Spread(values.mean(axis=1), error, stdtrit(pairing.n - 1, (1 + confidence) / 2) * error), fit


def warm(device: Device) -> None:
    for name in ("lattice", "sobol"):
        points = PointSet(
            builtin(name), Design(generator=name, n=8, dimension=1, seed=0), get_backend(device)
        )
        posterior(points, np.arange(8.0)[:, None], 0.95)
