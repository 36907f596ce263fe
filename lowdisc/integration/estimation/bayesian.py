"""Bayesian cubature: an interval for the integral, from the surrogates' fast Gaussian process."""

import numpy as np
from scipy.special import stdtrit

from lowdisc.backend import get_backend
from lowdisc.common.arrays import Floats
from lowdisc.generators import builtin
from lowdisc.integration.options import BAYESIAN_PARTS
from lowdisc.integration.statistics.sample import MeanInterval
from lowdisc.model import Device, Progress, no_progress
from lowdisc.observations.observations import Observations
from lowdisc.points.design import Design
from lowdisc.points.point_set import PointSet
from lowdisc.surrogates.gp.fast.cubature import cubature


def posterior_interval(
    points: PointSet, terms: Floats, confidence: float, progress: Progress = no_progress
) -> MeanInterval:
    """For values of shape (n, outputs). Each fit starts afresh, so equal values get equal intervals."""
    found = cubature(Observations.on_design(points, terms[None]), progress)
    return MeanInterval(found.mean, found.error, stdtrit(len(terms) - 1, (1 + confidence) / 2) * found.error)


def root_of_parts(points: PointSet, terms: Floats) -> Floats:
    """The errors of the smaller rules that the point set is made of, of shape (parts, outputs)."""
    parts = min(BAYESIAN_PARTS, len(terms) // 2)
    used = terms[: len(terms) // parts * parts]
    if points.design.order == "linear":
        means = used.reshape(-1, parts, terms.shape[1]).mean(axis=0)
    else:
        means = used.reshape(parts, -1, terms.shape[1]).mean(axis=1)
    return np.asarray((means - means.mean(axis=0)) / np.sqrt(parts * (parts - 1)))


def warm(device: Device) -> None:
    """Load the kernels, so that no request waits for them."""
    for name in ("lattice2", "sobol"):
        design = Design(generator=name, n=8, dimension=1, seed=0)
        points = PointSet(builtin(name), design, get_backend(device))
        posterior_interval(points, np.arange(8.0)[:, None], 0.95)
