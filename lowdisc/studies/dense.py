"""Bayesian cubature with a Gaussian kernel and dense algebra: the baseline that any points allow."""

from math import pi, sqrt

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist
from scipy.special import erf

from lowdisc.backend.dense import blas_threads
from lowdisc.common.arrays import Floats

_NUGGET = 1e-8


def dense_cubature(x: Floats, y: Floats) -> Floats:
    """The integral over the unit cube of the posterior mean, for values y of shape (n, outputs).

    The kernel is exp(−‖x − x′‖²/ℓ²). The length ℓ, the scale and a constant mean maximise the likelihood.
    """
    distances, centre = cdist(x, x, "sqeuclidean"), y.mean(axis=0)
    varied = np.ptp(y, axis=0) > 0

    def fit(log_length: float) -> tuple[float, Floats]:
        # Smaller entries would be subnormal numbers, on which the factorisation is very slow.
        gram = np.exp(np.maximum(distances * -np.exp(-2 * log_length), -40))
        gram.flat[:: len(x) + 1] += _NUGGET
        factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
        solved = cho_solve(factor, np.column_stack([np.ones(len(x)), y - centre]), check_finite=False)
        mean = solved[:, 1:].sum(axis=0) / solved[:, 0].sum()
        weights = solved[:, 1:] - solved[:, :1] * mean
        misfit = ((y - centre - mean) * weights).sum(axis=0)[varied]
        loss = len(x) * np.log(misfit).sum() + 2 * len(misfit) * np.log(factor[0].diagonal()).sum()
        length = np.exp(log_length)
        integrals = (length * sqrt(pi) / 2 * (erf(x / length) + erf((1 - x) / length))).prod(axis=1)
        return loss, centre + mean + integrals @ weights

    bounds = np.log(sqrt(x.shape[1]) * np.array([0.01, 10]))
    with blas_threads():
        best = minimize_scalar(lambda at: fit(at)[0], bounds=bounds, method="bounded", options={"xatol": 0.1})
        return fit(best.x)[1]
