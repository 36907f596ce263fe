"""Integrands with relative tolerances and known means, for `benchmarks.evaluations`.

The constants of `expensive` and the stopping rule's defaults were chosen on `TUNING`. `HELD_OUT` only checks
them, and its inputs are in no order of importance. After tuning to one of its members, move that member.
"""

from collections.abc import Callable
from functools import reduce
from math import gamma, pi, sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy.integrate import quad
from scipy.special import erf, expit, ndtr

from benchmarks.integrands import SMOOTH
from lowdisc.integration.integrate import integrate
from lowdisc.problems.models import Algebraic, Keister

Function = Callable[[Any], Any]


class Case(NamedTuple):
    function: Function
    dimension: int
    tolerance: float
    mean: Callable[[], Any]
    measure: str = "uniform"


def _powers(count: int, decay: float, shuffled: bool = False) -> Any:
    terms = np.arange(1.0, count + 1) ** -decay
    return np.random.default_rng(count).permutation(terms) if shuffled else terms


def _by_gauss(function: Function, tolerance: float, *nodes: int) -> Case:
    """Its mean comes from a product of Gauss–Legendre rules, with so many nodes for each input."""

    def mean() -> float:
        points, weights = zip(*map(np.polynomial.legendre.leggauss, nodes), strict=True)
        grid = np.stack(np.meshgrid(*points, indexing="ij"), axis=-1).reshape(-1, len(nodes))
        return float(function((grid + 1) / 2) @ reduce(np.kron, weights) / 2 ** len(nodes))

    return Case(function, len(nodes), tolerance, mean)


def _by_points(function: Function, dimension: int, tolerance: float, measure: str = "uniform") -> Case:
    """Its mean comes from the plain stopping rule, at a twentieth of the tolerance."""
    options: Any = {"dimension": dimension, "measure": measure, "rel_tol": tolerance / 20, "seed": 1 << 40}
    return Case(function, dimension, tolerance, lambda: integrate(function, **options).estimate, measure)


def _inverse_power(base: float, slopes: Any, power: int, tolerance: float) -> Case:
    """(base + u · slopes)^−power, whose mean is a Laplace transform."""

    def density(t: float) -> float:
        return float(t ** (power - 1) * np.exp(-t * base) * np.prod(-np.expm1(-t * slopes) / (t * slopes)))

    def mean() -> float:
        return float(quad(density, 0, np.inf, epsabs=0, epsrel=1e-13)[0] / gamma(power))

    return Case(lambda u: (base + u @ slopes) ** -float(power), len(slopes), tolerance, mean)


def _normal_ridge(profile: Function, slopes: Any, tolerance: float) -> Case:
    def mean() -> float:
        z, weights = np.polynomial.hermite_e.hermegauss(150)
        return float(profile(np.linalg.norm(slopes) * z) @ weights / weights.sum())

    return Case(lambda z: profile(z @ slopes), len(slopes), tolerance, mean, "normal")


def _between(u: Any, lower: list[float], upper: list[float]) -> Any:
    return (lower + u * np.subtract(upper, lower)).T


def _wing(u: Any) -> Any:
    """The weight of a light aircraft's wing (Forrester, Sóbester and Keane, 2008)."""
    lower = [150, 220, 6, -10, 16, 0.5, 0.08, 2.5, 1700, 0.025]
    upper = [200, 300, 10, 10, 45, 1, 0.18, 6, 2500, 0.08]
    area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint = _between(u, lower, upper)
    factors = [area, fuel, aspect, np.cos(sweep * pi / 180), pressure, taper, 100 * thickness, load * gross]
    exponents = [0.758, 0.0035, 0.6, -0.9, 0.006, 0.04, -0.3, 0.49]
    return 0.036 * np.exp(exponents @ np.log(factors)) + area * paint


def _piston(u: Any) -> Any:
    """The time of a piston's cycle (Kenett and Zacks, 1998)."""
    lower, upper = [30, 0.005, 0.002, 1000, 9e4, 290, 340], [60, 0.02, 0.01, 5000, 11e4, 296, 360]
    mass, area, initial, spring, pressure, ambient, filling = _between(u, lower, upper)
    force = pressure * area + 19.62 * mass - spring * initial / area
    gas = pressure * initial * ambient / filling
    length = (np.sqrt(force * force + 4 * spring * gas) - force) / (2 * spring)
    return 2 * pi * np.sqrt(mass / (spring + gas / length**2))


def _circuit(u: Any) -> Any:
    """The midpoint voltage of a push-pull circuit without a transformer (Ben-Ari and Steinberg, 2007)."""
    base1, base2, feedback, load1, load2, gain = _between(
        u, [50, 25, 0.5, 1.2, 0.25, 50], [150, 70, 3, 2.5, 1.2, 300]
    )
    share = 1 / (1 + feedback / (gain * (load2 + 9)))
    return share * (12 * base2 / (base1 + base2) + 0.74 * (1 + feedback / load1)) + 11.35 * (1 - share)


_DATES = np.linspace(1 / 16, 1, 16)
_VARIANCES, _MODES = np.linalg.eigh(np.minimum.outer(_DATES, _DATES))


def _asian(z: Any) -> Any:
    """A call on the average of 16 prices, whose path is built from principal components."""
    prices = 100 * np.exp(0.03 * _DATES + 0.2 * (z[:, ::-1] * np.sqrt(_VARIANCES)) @ _MODES.T)
    return np.exp(-0.05) * (prices.mean(axis=1) - 100).clip(0)


_WAVE, _AFFINE = 2 * _powers(8, 0.5), 0.9 * _powers(50, 2)

TUNING = {
    "borehole": _by_gauss(SMOOTH["borehole"][0], 1e-5, 8, 80, 3, 1, 4, 1, 5, 4),
    "wing": _by_gauss(_wing, 1e-6, 4, 3, 4, 4, 5, 5, 6, 6, 4, 1),
    "piston": _by_gauss(_piston, 1e-5, 6, 16, 12, 10, 4, 2, 3),
    "circuit": _by_gauss(_circuit, 1e-6, 9, 9, 5, 8, 3, 12),
    "corner peak": _inverse_power(1, 0.6 * _powers(6, 1), 7, 1e-4),
    "oscillatory": Case(
        SMOOTH["oscillatory"][0],
        8,
        1e-5,
        lambda: 2 + np.cos(1 + _WAVE.sum() / 2) * np.sinc(_WAVE / (2 * pi)).prod(),
    ),
    "affine": _inverse_power(1 - _AFFINE.sum() / 2, _AFFINE, 1, 1e-7),
    "logistic": _normal_ridge(lambda s: expit(0.3 - s), 0.8 * _powers(30, 1.5), 1e-5),
    "Keister": Case(SMOOTH["Keister"][0], 6, 1e-3, lambda: (Keister().exact(6) or 0) / pi**3, "normal"),
    "Asian call": _by_points(_asian, 16, 1e-4, "normal"),
}

_SLOPES = 2.5 * _powers(6, 0.7, shuffled=True)
_CENTRES = np.array([0.42, 0.68, 0.27, 0.55, 0.81, 0.36])
_SIDES = np.array([_CENTRES, 1 - _CENTRES]) * _SLOPES
_BASKET = 0.25 * _powers(10, 1, shuffled=True)
_SD = float(np.linalg.norm(_BASKET))
_KINKS, _PERIODIC = _powers(8, 1.5, shuffled=True), 0.5 * _powers(12, 2.5, shuffled=True)
_FIELD = np.sin(pi * np.outer(np.arange(1, 21), np.linspace(1 / 64, 63 / 64, 32))) * _powers(20, 2)[:, None]


def _ishigami(u: Any) -> Any:
    a, b, c = (pi * (2 * u - 1)).T
    return 7 * np.sin(b) ** 2 + (1 + c**4 / 10) * np.sin(a)


def _oscillator(z: Any) -> Any:
    """The peak displacement of an undamped oscillator under a rectangular pulse."""
    mass, first, second, force, duration = ([1, 1, 0.1, 1, 1] * np.exp(z * [0.05, 0.1, 0.1, 0.2, 0.2])).T
    return 2 * force / (first + second) * abs(np.sin(np.sqrt((first + second) / mass) * duration / 2))


def _rod(z: Any) -> Any:
    """The mean temperature of a heated rod with cold ends, whose conductivity is a lognormal field."""
    resistance, place = np.exp(-0.6 * z[:, ::-1] @ _FIELD), np.linspace(1 / 64, 63 / 64, 32)
    return (resistance @ place**2 - (resistance @ place) ** 2 / resistance.sum(axis=1)) / 32


HELD_OUT = {
    "product peak": Case(
        lambda u: 1 / (1 + np.square(_SLOPES * (u - _CENTRES))).prod(axis=1),
        6,
        1e-5,
        lambda: (np.arctan(_SIDES).sum(axis=0) / _SLOPES).prod(),
    ),
    "Gaussian peak": Case(
        lambda u: np.exp(-np.square(_SLOPES * (u - _CENTRES)).sum(axis=1)),
        6,
        1e-5,
        lambda: (sqrt(pi) / 2 * erf(_SIDES).sum(axis=0) / _SLOPES).prod(),
    ),
    "Ishigami": Case(_ishigami, 3, 1e-6, lambda: 3.5),
    "oscillator": _by_points(_oscillator, 5, 3e-5, "normal"),
    "lognormal rod": _by_points(_rod, 20, 1e-4, "normal"),
    "periodic model": Case(
        lambda u: 1 / (1 + np.sin(2 * pi * u) @ _PERIODIC), 12, 1e-7, lambda: Algebraic().exact(12)
    ),
    "roots": Case(lambda u: (7 / 6 * u ** (1 / 6)).prod(axis=1), 6, 1e-4, lambda: 1),
    "cusp": Case(
        lambda u: np.exp(-abs(u - _CENTRES) @ _SLOPES),
        6,
        1e-4,
        lambda: (-np.expm1(-_SIDES).sum(axis=0) / _SLOPES).prod(),
    ),
    "kinked product": Case(lambda u: (1 + _KINKS * (abs(4 * u - 2) - 1)).prod(axis=1), 8, 1e-4, lambda: 1),
    "basket call": Case(
        lambda z: np.expm1(z @ _BASKET).clip(0),
        10,
        1e-3,
        lambda: np.exp(_SD**2 / 2) * ndtr(_SD) - 0.5,
        "normal",
    ),
    "digital option": Case(lambda z: 1.0 * (z @ _BASKET > 0.1), 10, 2e-3, lambda: ndtr(-0.1 / _SD), "normal"),
    "jump": Case(
        lambda u: np.exp(u @ _SLOPES / 4) * (u[:, 1] < 0.68) * (u[:, 4] < 0.81),
        6,
        1e-3,
        lambda: (4 * np.expm1(_SLOPES / 4 * [1, 0.68, 1, 1, 0.81, 1]) / _SLOPES).prod(),
    ),
}
