"""Telling values that vary from those that differ only by rounding."""

import numpy as np
import numpy.typing as npt

from lowdisc.common.arrays import Floats

ROUNDING = 64 * 2.0**-52
"""The relative error that some dozens of floating-point operations leave in a value."""


def is_constant(values: Floats, axis: int = 0) -> npt.NDArray[np.bool_]:
    """Whether the values along `axis`, the runs, are equal but for rounding. NaN is left out.

    >>> is_constant(np.array([[0.1 + 0.2, 1e6], [0.3, 1e6 + 1e-6]])).tolist()
    [True, False]
    """
    lowest, highest = np.fmin.reduce(values, axis), np.fmax.reduce(values, axis)
    return np.asarray(highest - lowest <= 2 * ROUNDING * np.maximum(highest, -lowest))


def unseen_spread(level: Floats, runs: int) -> Floats:
    """The standard deviation to allow a function whose `runs` values all equal `level`.

    By the rule of three, it may differ on up to 3/runs of the domain. The data give no size for that
    difference, so it is taken to be the level's, or 1 if the level is 0.
    """
    return np.asarray(np.where(level == 0, 1, abs(level)) * np.sqrt(min(3 / runs, 1)))
