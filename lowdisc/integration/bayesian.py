"""Bayesian cubature: an interval for the integral, from the surrogates' fast Gaussian process."""

import numpy as np
from scipy.special import stdtrit

from lowdisc.backend import get_backend
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.integration.tally import Spread
from lowdisc.model import Device, Progress, no_progress
from lowdisc.observations.observations import Observations
from lowdisc.points.builtin import builtin
from lowdisc.points.design import AnyGenerator, Design, ResolvedDesign
from lowdisc.points.generate import PointSet
from lowdisc.surrogates.contract import Demand
from lowdisc.surrogates.gp.fast.cubature import cubature
from lowdisc.surrogates.requests import fast_demand

FEWEST_POINTS = 8


def demand(generator: AnyGenerator, design: ResolvedDesign, outputs: int) -> Demand:
    """What the posterior takes. Raises `InvalidRequest` if the design has no fast Gaussian process."""
    if design.count < FEWEST_POINTS:
        raise InvalidRequest(
            f"n: method = bayesian needs at least {FEWEST_POINTS} points, not {design.count}"
        )
    return fast_demand("method = bayesian", generator, design, outputs)


def posterior(points: PointSet, terms: Floats, confidence: float, progress: Progress = no_progress) -> Spread:
    """For values of shape (n, outputs). Each fit starts afresh, so equal values get equal intervals."""
    found = cubature(Observations.on_design(points, terms[None]), progress)
    return Spread(found.mean, found.error, stdtrit(len(terms) - 1, (1 + confidence) / 2) * found.error)


def warm(device: Device) -> None:
    for name in ("lattice", "sobol"):
        points = PointSet(
            builtin(name), Design(generator=name, n=8, dimension=1, seed=0), get_backend(device)
        )
        posterior(points, np.arange(8.0)[:, None], 0.95)
