"""What users would fit in our place. Each takes points of the unit cube and values, and gives a model."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize

from lowdisc.common.arrays import Floats

Predict = Callable[[Floats], Floats]


def _two_searches(loss: Callable[..., Any], start: Floats, bounds: Floats, runs: int) -> tuple[Floats, float]:
    """A single search often ends where all is noise. A loss per run takes shorter first steps."""
    ends = []
    for divisor, noise in ((5 * runs, 1e-2), (1, 1e-3)):

        def scaled(theta: Floats, divisor: int = divisor) -> tuple[float, Floats]:
            value, slope = loss(theta)
            return value / divisor, slope / divisor

        options = {"maxfun": 80, "ftol": 1e-7}
        end = minimize(
            scaled, [*start[:-1], np.log(noise)], jac=True, bounds=bounds, method="L-BFGS-B", options=options
        )
        ends.append((end.fun * divisor, end.x))
    value, theta = min(ends, key=lambda pair: pair[0])
    return theta, value


def scikit_learn(smoothness: float, x: Floats, values: Floats, *, careful: bool = True) -> Predict:
    """With two searches, or else with its default one."""
    search = partial(_two_searches, runs=len(x)) if careful else "fmin_l_bfgs_b"
    return scikit_learn_model(smoothness, x, values, search).predict


def scikit_learn_model(smoothness: float, x: Floats, values: Floats, search: Any) -> Any:
    """A Matérn process with a length for each input, and a nugget. Infinite smoothness is Gaussian."""
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    lengths = {"length_scale": np.ones(x.shape[1]), "length_scale_bounds": (1e-2, 1e3)}
    shape = kernels.RBF(**lengths) if np.isinf(smoothness) else kernels.Matern(**lengths, nu=smoothness)
    kernel = kernels.ConstantKernel(1, (1e-2, 1e5)) * shape + kernels.WhiteKernel(1e-2, (1e-9, 1))
    with warnings.catch_warnings(action="ignore"):
        return GaussianProcessRegressor(kernel, optimizer=search, normalize_y=True).fit(x, values)


def openturns(x: Floats, values: Floats) -> Predict:
    """Sparse polynomial chaos by LARS, from up to 700 terms. Leave-one-out chooses the degree."""
    import openturns as ot

    ot.Log.Show(ot.Log.NONE)
    dimension = x.shape[1]
    ranking = ot.HyperbolicAnisotropicEnumerateFunction(dimension, 0.75)
    basis = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * dimension, ranking)
    uniform = ot.JointDistribution([ot.Uniform(0, 1)] * dimension)

    def expansion(terms: int) -> Any:
        lars = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
        chaos = ot.FunctionalChaosAlgorithm(
            x, values[:, None], uniform, ot.FixedStrategy(basis, terms), ot.LeastSquaresStrategy(lars)
        )
        chaos.run()
        return chaos.getResult()

    sizes = []
    for degree in (2, 3, 4, 6, 8, 12, 16):
        if (terms := ranking.getBasisSizeFromTotalDegree(degree)) > 700:
            break
        sizes.append(terms)
    best = min(map(expansion, sizes), key=lambda result: min(result.getErrorHistory())).getMetaModel()
    return lambda points: np.ravel(best(points))


PEERS: dict[str, Callable[[Floats, Floats], Predict]] = {
    "Matérn 5/2": partial(scikit_learn, 2.5),
    "Gaussian": partial(scikit_learn, np.inf),
    "chaos": openturns,
}
