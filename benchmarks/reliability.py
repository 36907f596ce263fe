"""Limit states of structural reliability, as functions on the unit cube. Large values are failures."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import sin, sqrt
from scipy.special import ndtr, ndtri

from benchmarks.accuracy.further import hartmann as hartmann_3
from benchmarks.accuracy.standard import borehole as borehole_case
from benchmarks.accuracy.standard import ishigami as ishigami_case
from lowdisc.common.arrays import Floats as F


@dataclass(frozen=True)
class LimitState:
    name: str
    formula: Callable[..., F]
    """It takes one array for each input."""
    dimension: int
    normal: bool
    """Whether its inputs are standard normal. Otherwise they are uniform on the unit cube."""

    def __call__(self, x: F) -> F:
        return self.formula(*x.T)

    def on_cube(self, unit: F) -> F:
        return self(ndtri(np.clip(unit, 1e-16, 1 - 1e-16)) if self.normal else unit)


def four_branch(a: F, b: F) -> F:
    """Waarts's series system."""
    return -np.minimum(3 + 0.1 * (a - b) ** 2 - abs(a + b) / sqrt(2), 7 / sqrt(2) - abs(a - b))


def multimodal(a: F, b: F) -> F:
    """Of Bichon, Eldred, Swiler, Mahadevan and McFarland."""
    a, b = a + 1.5, b + 2.5
    return (a * a + 4) * (b - 1) / 20 - sin(2.5 * a) - 2


def oscillator(*z: F) -> F:
    """An undamped nonlinear oscillator under a pulse."""
    means, sds = np.array([[1, 1, 0.1, 0.5, 1, 1], [0.05, 0.1, 0.01, 0.05, 0.2, 0.2]])
    mass, first, second, limit, force, duration = (means + sds * np.transpose(z)).T
    return abs(2 * force / (first + second) * sin(sqrt((first + second) / mass) * duration / 2)) - 3 * limit


def borehole(*z: F) -> F:
    """The flow, with a normal radius of the well, a lognormal radius of influence, and the rest uniform."""
    lower, upper = np.array(borehole_case.ranges[2:]).T
    rest = (lower + (upper - lower) * ndtr(np.transpose(z[2:]))).T
    return borehole_case.formula(
        np.maximum(0.1 + 0.0161812 * z[0], 1e-3), np.exp(7.71 + 1.0056 * z[1]), *rest
    )


def hartmann(*x: F) -> F:
    return -hartmann_3.formula(*x)


def ishigami(*x: F) -> F:
    return ishigami_case(np.transpose(x))


def lognormal_sum(*z: F) -> F:
    """Of Rackwitz, here with 20 inputs."""
    return np.exp(0.2 * np.array(z)).sum(axis=0)


LIMIT_STATES = [
    LimitState("four-branch", four_branch, 2, True),
    LimitState("multimodal", multimodal, 2, True),
    LimitState("oscillator", oscillator, 6, True),
    LimitState("borehole", borehole, 8, True),
    LimitState("Ishigami", ishigami, 3, False),
    LimitState("Hartmann", hartmann, 3, False),
    LimitState("lognormal sum", lognormal_sum, 20, True),
]
