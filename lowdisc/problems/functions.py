"""Each problem as a function of its own variables, on one backend."""

from collections.abc import Callable
from dataclasses import dataclass
from math import exp, pi, sqrt

from lowdisc.backend import Array, Backend
from lowdisc.points.brownian import Interpolation, PrincipalComponents
from lowdisc.points.normal import normal_quantiles
from lowdisc.problems import kernels
from lowdisc.problems.models import Algebraic, AnyProblem, Asian, Keister, Law


def sine(backend: Backend, x: Array, factor: float = 1.0, phase: float = 0.0) -> Array:
    """Replace the contiguous x by sin(2π (factor · x + phase))."""
    backend.launch(kernels.sines, x.size, x.reshape(-1), factor, phase)
    return x


def variables(backend: Backend, law: Law, unit: Array) -> Array:
    """The variables at contiguous points of the unit cube, which may be overwritten."""
    if law == "periodic":
        return sine(backend, unit)
    if law == "affine":
        unit -= 0.5
        return unit
    normals = backend.xp.empty_like(unit)
    normal_quantiles(backend, normals, unit)
    return normals


@dataclass(frozen=True)
class Function:
    """A problem in a fixed dimension. Any number of threads may call it."""

    backend: Backend
    law: Law
    at: Callable[[Array], Array]
    """The values at contiguous rows of the problem's own variables."""

    def __call__(self, unit: Array) -> Array:
        """The values at contiguous float64 rows of the unit cube, which may be overwritten."""
        return self.at(variables(self.backend, self.law, unit))


def make_function(problem: AnyProblem, dimension: int, backend: Backend) -> Function:
    problem.check_dimension(dimension)
    if isinstance(problem, Keister):
        at = _keister(dimension, backend)
    elif isinstance(problem, Algebraic):
        at = _algebraic(problem, dimension, backend)
    elif isinstance(problem, Asian):
        at = _asian(problem, dimension, backend)
    else:
        from lowdisc.problems.elliptic import Solver  # Only this problem needs scikit-fem.

        at = Solver(problem, dimension, backend)
    return Function(backend, problem.law, at)


def _row_sums(backend: Backend, y: Array, linear: Array, square: float = 0.0) -> Array:
    out = backend.xp.empty(len(y))
    backend.launch(kernels.row_sums, len(y), out, y, linear, square)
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
    xp = backend.xp
    path = (
        PrincipalComponents(backend, dimension)
        if problem.construction == "pca"
        else Interpolation(backend, dimension, problem.construction == "bridge")
    )
    drift = (problem.rate - problem.volatility**2 / 2) * problem.maturity
    drifts = drift * xp.arange(1, dimension + 1) / dimension
    shares = xp.full(dimension, 1 / dimension)
    sign, discount = 1 if problem.output == "call" else -1, exp(-problem.rate * problem.maturity)

    def at(y: Array) -> Array:
        logs = xp.empty_like(y)
        path.apply(logs, y)
        logs *= problem.volatility * sqrt(problem.maturity)
        logs += drifts
        if problem.average == "geometric":
            average = problem.spot * xp.exp(_row_sums(backend, logs, shares))
        else:
            average = problem.spot * _row_sums(backend, xp.exp(logs, out=logs), shares)
        if problem.output == "average":
            return average
        return discount * xp.maximum(sign * (average - problem.strike), 0.0)

    return at
