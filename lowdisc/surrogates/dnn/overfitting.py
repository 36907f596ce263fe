"""Estimating a network's error between its training points, where the user has no values.

The holdout fit's error h on the held-out points is known, and so is its distance d from the final network at
new points. The final network's error then lies between |d − h| and d + h. Where the held-out points are
easier than new ones, h is first raised by the factor that `blind_spots.py` finds.
"""

from typing import NamedTuple

import numpy as np

from lowdisc.backend import Backend
from lowdisc.common.arrays import Floats
from lowdisc.generators import builtin
from lowdisc.observations.domain import Domain
from lowdisc.points.point_set import PointSet
from lowdisc.surrogates.dnn.network import Network, rms
from lowdisc.surrogates.dnn.training import Trained
from lowdisc.surrogates.dnn.validation import FEWEST_POINTS, independent_design

_PROBES, _NUMBERS = 2048, 1 << 21
# The holdout fit is better for certain if d > 2h. It is taken, with a margin, if d is also this share of the
# values' spread: below that, h may merely reflect what the design cannot see.
_WORSE, _FAR = 2.5, 0.05
# An error is worth a sentence if it is so many times the training error, and this share of the spread.
_SURPRISING, _NOTABLE = 10, 0.01


class Choice(NamedTuple):
    """The network that becomes the surrogate."""

    network: Network
    error: float | None
    """An estimate of its error at new points."""
    rejected_distance: float = 0
    """If it is the holdout fit, its distance from the final network."""
    blind: bool = False
    """Whether new points are clearly harder than held-out ones."""


def _new_points(domain: Domain, x: Floats, count: int) -> Floats:
    """Independent points of the design's measure or, without one, points between two of the runs `x`.

    Scattered runs need not fill their box, and the network is not meant for its empty corners.
    """
    if domain.design is not None:
        return np.asarray(PointSet(builtin("iid"), independent_design(domain.design, count)).array())
    random = np.random.default_rng(0)
    start, end = x[random.integers(len(x), size=(2, count))]
    return np.asarray(start + random.uniform(0, 0.5, (count, 1)) * (end - start))


def choose_network(
    trained: Trained, domain: Domain, x: Floats, backend: Backend, spread: float, may_reject: bool
) -> Choice:
    """The final network or, if that may be rejected and is clearly worse, the holdout fit."""
    if trained.holdout is None:
        return Choice(trained.network, None)
    (holdout, seen, blindness), sizes = trained.holdout, trained.network.sizes
    points = _new_points(domain, x, max(FEWEST_POINTS, min(_PROBES, _NUMBERS // (sizes[0] + sizes[-1]))))
    distance = rms(trained.network(points, backend) - holdout(points, backend))
    error = min(seen * blindness(points), max(seen, spread))
    if may_reject and distance > max(_WORSE * error, _FAR * spread):
        return Choice(holdout, error, distance, error > seen)
    return Choice(trained.network, max(error, distance), blind=error > seen)


def advice(
    choice: Choice, stopped_early: bool, training_error: float, error: float | None, spread: float
) -> list[str]:
    """A sentence for a network whose measured or estimated `error` at new points may surprise."""

    def size(number: float) -> str:
        return f"{number / spread:.0%} of the values' standard deviation" if spread else f"{number:.2g}"

    if choice.blind and error is not None and error > _NOTABLE * spread:
        return [
            f"The points leave gaps in which the network is free, as a lattice with few planes does. The "
            f"error there may be {size(error)}. Take Sobol' points, a constructed lattice, or a gp."
        ]
    if choice.rejected_distance:
        finding = (
            f"This network was fitted to a part of the points. Fitting all of them closely moved it by "
            f"{size(choice.rejected_distance)} between the points, far more than it errs at the others."
        )
    elif error is not None and error > max(_SURPRISING * training_error, _NOTABLE * spread):
        finding = f"Between the points the error may be {size(error)}, far above the training error."
    elif stopped_early and max(training_error, error or 0) > _NOTABLE * spread:
        finding = (
            "Training stopped above the tolerance, since a closer fit did worse on points that were held "
            f"out. New values may differ from the network by {size(max(training_error, error or 0))}."
        )
    else:
        return []
    return [
        f"{finding} The values may be noisy, singular or too few. If you know the noise, give its variance "
        "as `noise`; for a function of normal variables, use measure=normal; otherwise take more points, "
        "or a gp."
    ]
