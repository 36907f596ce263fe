"""A test function's mean and Sobol' indices, by brute force on SciPy's points."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from benchmarks.accuracy.case import Case
from lowdisc.common.arrays import Floats

_REPLICATIONS, _POINTS = 8, 1 << 15


class Truth(NamedTuple):
    """`indices` holds the main ones and then the total ones. Each `doubt` is two standard errors."""

    mean: float
    mean_doubt: float
    indices: Floats
    indices_doubt: Floats


def _estimate(case: Case, seed: int) -> Floats:
    """By the pick-and-freeze estimators of Saltelli and of Jansen."""
    a, b = np.hsplit(qmc.Sobol(2 * case.dimension, bits=52, rng=seed).random(_POINTS), 2)
    mixed = np.array([case(np.where(np.arange(case.dimension) == j, b, a)) for j in range(case.dimension)])
    at_a, at_b = case(a), case(b)
    main, total = ((at_b - at_b.mean()) * (mixed - at_a)).mean(axis=1), ((mixed - at_a) ** 2).mean(axis=1) / 2
    return np.hstack(
        [
            case(qmc.Sobol(case.dimension, bits=52, rng=seed).random(8 * _POINTS)).mean(),
            np.hstack([main, total]) / at_a.var(),
        ]
    )


@cache
def truth(case: Case) -> Truth:
    estimates = np.array([_estimate(case, seed) for seed in range(_REPLICATIONS)])
    mean, doubt = estimates.mean(axis=0), 2 * estimates.std(axis=0, ddof=1) / np.sqrt(_REPLICATIONS)
    return Truth(mean[0], doubt[0], mean[1:], doubt[1:])
