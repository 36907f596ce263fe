"""The dense solvers: exact up to `MAX_CENTRES` runs, and a regression on so many centres beyond."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lowdisc.backend import Array
from lowdisc.backend.dense import Cholesky, threads_for
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.gp.dense.likelihood import Likelihood
from lowdisc.surrogates.gp.dense.posterior import Posterior, unwarp
from lowdisc.surrogates.gp.dense.runs import Runs

_BLOCK = 2048
_CHECKED_RUNS = 4096


class LeftOut(NamedTuple):
    """For each of the first runs, what a fit without it predicts, in the units of the values."""

    residuals: Floats
    variances: Floats
    """Of the residuals."""
    nuggets: Floats
    """The fitted nugget's part of those variances."""
    noises: Floats
    """The given noise's part."""
    leverages: Floats
    """How far, from 0 to 1, the hyperparameters bend to suit the run."""

    @property
    def scores(self) -> Floats:
        return np.asarray(abs(self.residuals) / np.sqrt(self.variances))

    @property
    def error(self) -> float:
        return float(np.sqrt(np.mean(self.residuals**2)))


class Solution(NamedTuple):
    posterior: Posterior
    checked: LeftOut
    log_likelihood: float
    surprise: float
    """Minus the log of the evidence, for each run."""


def checked_by(
    posterior: Posterior, runs: Runs, z: Floats, variances: Floats, noises: Floats, leverages: Floats
) -> LeftOut:
    """From the predictions of z, with variances over the scale."""
    mean, slope = unwarp(posterior.warping, z, posterior.scale * variances)
    factor = posterior.scale * slope**2
    return LeftOut(
        runs.values - mean, factor * variances, factor * posterior.nugget, factor * noises, leverages
    )


def posterior_of(fit: Likelihood) -> Posterior:
    kernel = fit.hypothesis.kernel
    weights = kernel.backend.xp.asarray(fit.weights)
    posterior = Posterior(
        kernel, fit.hypothesis.warping, fit.runs.y, weights, fit.noise, fit.centre, fit.scale, fit.nugget
    )
    vars(posterior)["factor"] = fit.factor
    return posterior


def solve_exactly(fit: Likelihood) -> Solution:
    """The posterior given all of the likelihood's runs, in O(n³)."""
    posterior, precisions = posterior_of(fit), fit.precisions
    left_out = fit.z + fit.centre - fit.weights / precisions
    # The variances are the posterior's own, so that calibration makes up for the hyperparameters' error.
    checked = checked_by(
        posterior,
        fit.runs,
        left_out,
        1 / fit.slopes.precisions,
        fit.noise,
        1 - precisions / fit.slopes.precisions,
    )
    return Solution(posterior, checked, fit.log_likelihood, fit.surprise / len(fit.runs))


def solve_as_it_stands(fit: Likelihood) -> Solution:
    """Likewise, without the likelihood's derivatives: of so many runs, none bends the hyperparameters."""
    posterior, precisions = posterior_of(fit), fit.diagonal_of(fit.inverse())
    left_out = fit.z + fit.centre - fit.weights / precisions
    checked = checked_by(posterior, fit.runs, left_out, 1 / precisions, fit.noise, 0 * precisions)
    return Solution(posterior, checked, fit.log_likelihood, fit.loss / len(fit.runs))


def regress(fit: Likelihood, runs: Runs, tick: Callable[[], None]) -> Solution:
    """The posterior in the span of the kernel's translates to the likelihood's m runs, which are the first
    of `runs`, given all n of those. It takes O(n m²) time and O(m²) memory.

    This is the subset of regressors (Quiñonero-Candela and Rasmussen, 2005). What the span lacks counts as
    noise of one size at every run, so that the mean is a least-squares fit and favours no point.
    """
    exact, m = posterior_of(fit), len(fit.runs)
    kernel, backend = exact.kernel, exact.kernel.backend
    xp, host, factor = backend.xp, backend.to_host, exact.factor
    z, _, noise = fit.hypothesis.warp(runs)

    def features(rows: slice) -> Array:
        tick()
        return factor.whiten(kernel.matrix(runs.y[rows], exact.centres).T)

    def lacking(rows: slice, whitened: Array) -> Floats:
        return np.asarray(
            np.maximum(host(kernel.diagonal(runs.y[rows]) - (whitened * whitened).sum(axis=0)), 0)
        )

    others = slice(m, None, -(-(len(runs) - m) // _BLOCK))
    typical = float(lacking(others, features(others)).mean())
    unexplained = exact.nugget + noise + typical * (1 - m / len(runs))  # The centres lack nothing.
    normal, side = xp.zeros((m, m)), xp.zeros(m)
    # Centres and other runs are checked in their proportions.
    stride, to_check = -(-len(runs) // _CHECKED_RUNS), []
    for begin in range(0, len(runs), _BLOCK):
        rows = slice(begin, begin + _BLOCK)
        roots, block = 1 / np.sqrt(unexplained[rows]), features(rows)
        to_check.append(block[:, -begin % stride :: stride].T.copy())
        block *= xp.asarray(roots)
        with threads_for(backend, m):
            normal += block @ block.T
        side += block @ xp.asarray((z[rows] - exact.centre) * roots)
    ridge, solver = 1.0, None
    while solver is None:
        ridged = normal.copy()
        ridged.reshape(-1)[:: m + 1] += ridge
        solver, ridge = Cholesky.of(backend, ridged), 16 * ridge
    coefficients = solver.solve(side)

    del normal
    rows, block = slice(0, len(runs), stride), xp.concatenate(to_check).T
    del to_check
    spread = host((solver.whiten(block) ** 2).sum(axis=0))
    kept = np.maximum(1 - spread / unexplained[rows], 1e-6)
    left_out = z[rows] - (z[rows] - exact.centre - host(coefficients @ block)) / kept
    # Where noise dominates, the further runs lower the variance. Where the span does, they do not.
    expected = float(np.mean(spread / kept))
    shrinkage = min(1.0, expected / typical) if typical else 1.0
    posterior = replace(exact, weights=factor.unwhiten(coefficients), shrinkage=shrinkage, floor=expected / 4)
    vars(posterior)["factor"] = factor
    # A centre that is left out stands for a point like any other.
    lacks = np.where(np.arange(len(runs))[rows] < m, typical, lacking(rows, block))
    variances = shrinkage * lacks + posterior.floor + exact.nugget + noise[rows]
    checked = checked_by(posterior, runs[rows], left_out, variances, noise[rows], 0 * variances)
    return Solution(posterior, checked, fit.log_likelihood, 0)
