"""Each problem as a function of its own variables, on one backend."""

from collections.abc import Callable
from dataclasses import dataclass
from math import exp, pi, sqrt

import numpy as np

from lowdisc.backend import Array, Backend, kernel, lane, lanes
from lowdisc.points.brownian import make_path
from lowdisc.points.normal import normal_quantiles
from lowdisc.points.sine import sine
from lowdisc.problems.models import Algebraic, AnyProblem, Asian, Keister, Law


def variables(backend: Backend, law: Law, unit: Array) -> Array:
    """Map contiguous points of the unit cube, in place, to a problem's variables y, by its `law`."""
    if law == "affine":
        unit -= 0.5
        return unit
    return sine(backend, unit) if law == "periodic" else normal_quantiles(backend, unit)


@dataclass(frozen=True)
class ProblemFunction:
    """A problem in a fixed dimension. Any number of threads may call it."""

    backend: Backend
    law: Law
    at: Callable[[Array], Array]
    """The values at contiguous rows of the problem's own variables."""

    def __call__(self, unit: Array) -> Array:
        """The values at contiguous float64 rows of the unit cube, which may be overwritten."""
        return self.at(variables(self.backend, self.law, unit))


def make_function(problem: AnyProblem, dimension: int, backend: Backend) -> ProblemFunction:
    problem.check_dimension(dimension)
    if isinstance(problem, Keister):
        at = _keister(dimension, backend)
    elif isinstance(problem, Algebraic):
        at = _algebraic(problem, dimension, backend)
    elif isinstance(problem, Asian):
        at = _asian(problem, dimension, backend)
    else:
        from lowdisc.problems.elliptic import EllipticSolver  # Only this problem needs scikit-fem.

        at = EllipticSolver(problem, dimension, backend)
    return ProblemFunction(backend, problem.law, at)


@kernel(reorder=True)
def sum_rows(first: int, last: int, out: Array, y: Array, linear: Array, square: float) -> None:
    for row in range(first + lane(), last, lanes()):
        i, total = np.uint64(row), 0.0
        for j in range(y.shape[1]):
            total += (linear[j] + square * y[i, j]) * y[i, j]
        out[i] = total


def _row_sums(backend: Backend, y: Array, linear: Array, square: float = 0.0) -> Array:
    """Σ_j (linear_j + square · y_ij) y_ij"""
    out = backend.xp.empty(len(y))
    backend.launch(sum_rows, len(y), out, y, linear, square)
    return out


def _keister(dimension: int, backend: Backend) -> Callable[[Array], Array]:
    zeros = backend.xp.zeros(dimension)

    def at(y: Array) -> Array:
        radius = _row_sums(backend, y, zeros, 0.5)
        values = sine(backend, backend.xp.sqrt(radius, out=radius), 1 / (2 * pi), 0.25)
        values *= pi ** (dimension / 2)
        return values

    return at


def _algebraic(problem: Algebraic, dimension: int, backend: Backend) -> Callable[[Array], Array]:
    terms = backend.xp.asarray(problem.terms(dimension))
    return lambda y: 1 / (1 + _row_sums(backend, y, terms))


def _asian(problem: Asian, dimension: int, backend: Backend) -> Callable[[Array], Array]:
    path, payoff = (
        make_path(backend, dimension, problem.construction),
        asian_payoff(problem, dimension, backend),
    )

    def at(y: Array) -> Array:
        paths = backend.xp.empty_like(y)
        path.apply(paths, y)
        return payoff(paths)

    return at


def asian_payoff(problem: Asian, dimension: int, backend: Backend) -> Callable[[Array], Array]:
    """The option's output as a function of contiguous Brownian paths on [0, 1], which it overwrites."""
    xp = backend.xp
    drift = (problem.rate - problem.volatility**2 / 2) * problem.maturity
    drifts = drift * np.arange(1, dimension + 1) / dimension
    geometric, spread = problem.average == "geometric", problem.volatility * sqrt(problem.maturity)
    # The drift goes into the weights of the dates, or into one factor.
    shares = xp.asarray((np.full(dimension, spread) if geometric else np.exp(drifts)) / dimension)
    factor = problem.spot * (exp(drifts.mean()) if geometric else 1)
    sign, discount = 1 if problem.output == "call" else -1, exp(-problem.rate * problem.maturity)

    def at(logs: Array) -> Array:
        if geometric:
            average = factor * xp.exp(_row_sums(backend, logs, shares))
        else:
            logs *= spread
            average = factor * _row_sums(backend, xp.exp(logs, out=logs), shares)
        if problem.output == "average":
            return average
        return discount * xp.maximum(sign * (average - problem.strike), 0.0)

    return at
