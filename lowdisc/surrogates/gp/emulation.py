"""The integral and the Sobol' indices of any model's mean, from a fast Gaussian process that is fitted to it.

A warped or stationary mean has no closed form for them, and the polynomial one's cancels to nothing. But
the mean is cheap, and on some thousands of Sobol' points the fast family gives both, with its own error.
"""

from dataclasses import replace

import numpy as np

from lowdisc.backend import Backend
from lowdisc.common.arrays import Floats
from lowdisc.generators import builtin
from lowdisc.observations.domain import Domain
from lowdisc.observations.observations import Observations
from lowdisc.points.design import Design
from lowdisc.points.point_set import PointSet
from lowdisc.surrogates.gp.fast.process import FastProcess
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.gp.summary import FitSummary
from lowdisc.surrogates.model.base import FitContext

_FEWEST_POINTS, _MOST_POINTS = 1 << 12, 1 << 15


def emulation_points(domain: Domain, runs: int, backend: Backend) -> PointSet:
    """Several times as many as the `runs`, so that the emulation adds little to the error."""
    n = int(np.clip(1 << (4 * runs - 1).bit_length(), _FEWEST_POINTS, _MOST_POINTS))
    design = Design.model_validate({"generator": "sobol", "n": n, "seed": n, **domain.measure_fields()})
    return PointSet(builtin("sobol"), design, backend)


def emulate(points: PointSet, means: Floats, options: GpOptions, context: FitContext) -> FitSummary:
    """Of the functions that have these values (points, outputs)."""
    data = Observations.on_design(points, means)
    return FastProcess.fit(GpOptions(family="fast", groups=options.groups), data, context).summary


def with_error(emulated: FitSummary, error: Floats, freedom: Floats) -> FitSummary:
    """The summary of a function that the emulated mean misses by `error`, with those degrees of `freedom`."""
    unexplained = error**2 / np.maximum(emulated.variance + error**2, 1e-300)
    own = emulated.relative_error**2
    total = np.maximum(unexplained + own, 1e-300)
    return replace(
        emulated,
        estimated_error=error,
        integral_variance=emulated.integral_variance + error**2 / freedom,
        relative_error=np.sqrt(total),
        freedom=total / np.maximum(unexplained / freedom + own / emulated.freedom, 1e-300),
    )
