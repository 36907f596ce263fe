"""Families of integrands with known integrals, for `benchmarks.coverage` and the tests.

Each function draws one member of its family. The safeguards' constants were chosen on `TUNING`; `HELD_OUT`
has other formulas, and only checks them. Keep it so: after tuning to one of its members, move that member.
"""

from collections.abc import Callable
from math import factorial, gamma, pi, sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, ndtr

Random = np.random.Generator


class Integrand(NamedTuple):
    function: Callable[[Any], Any]
    dimension: int
    exact: float
    tolerance: float
    """An absolute tolerance, anywhere from loose to out of reach."""
    measure: str = "uniform"


def _log_uniform(rng: Random, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def _normal_sum(z: Any) -> Any:
    return z @ np.full(z.shape[1], z.shape[1] ** -0.5)


def _product_peak(rng: Random, shape: Callable[[Any], Any], primitive: Callable[[Any], Any]) -> Integrand:
    """Π shape((u − centre) / width) over its integral, alone or on a constant. `primitive` is 0 at 0."""
    d, base = int(rng.integers(1, 7)), float(rng.choice([0, 0, 3]))
    width, centre = _log_uniform(rng, 1e-5, 3e-2) ** (1 / d) / 3, rng.uniform(0.35, 0.65, d)
    mass = np.prod(width * (primitive(centre / width) + primitive((1 - centre) / width)))
    tolerance = _log_uniform(rng, 0.01, 0.5)
    return Integrand(lambda u: base + shape((u - centre) / width).prod(axis=1) / mass, d, base + 1, tolerance)


def gaussian_or_hat(rng: Random) -> Integrand:
    """A narrow normal density, or a hat that is 0 outside a small box."""
    if rng.random() < 2 / 3:
        return _product_peak(rng, lambda s: np.exp(-s * s / 2), lambda s: sqrt(2 * pi) * (ndtr(s) - 0.5))
    return _product_peak(
        rng, lambda s: np.maximum(1 - abs(s), 0), lambda s: (1 - np.maximum(1 - s, 0) ** 2) / 2
    )


def normal_exceedance(rng: Random) -> Integrand:
    """The indicator that a sum of normal variables exceeds a level, sharp or smoothed."""
    d, level, width = int(rng.integers(1, 9)), rng.uniform(2.3, 4.4), rng.choice([1e-9, 0.03, 0.1, 0.3])
    exact = ndtr(-level / sqrt(1 + width**2))
    tolerance = exact * _log_uniform(rng, 0.05, 2)
    return Integrand(lambda z: ndtr((_normal_sum(z) - level) / width), d, exact, tolerance, "normal")


def jump_on_slope(rng: Random) -> Integrand:
    """A unit step in one variable, plus a multiple of the others' mean."""
    d, t, slope = int(rng.integers(2, 9)), rng.random(), _log_uniform(rng, 0.01, 10)
    weights, tolerance = np.r_[0, np.full(d - 1, slope / (d - 1))], _log_uniform(rng, 1e-5, 5e-4)
    return Integrand(lambda u: (u[:, 0] < t) + u @ weights, d, t + slope / 2, tolerance)


def kinked_product(rng: Random) -> Integrand:
    """Π |4u − 2|, whose variance is (4/3)^d − 1."""
    d = int(rng.integers(10, 61))
    return Integrand(lambda u: np.abs(4 * u - 2).prod(axis=1), d, 1, _log_uniform(rng, 0.05, 0.5))


def pole_or_lognormal(rng: Random) -> Integrand:
    """u^−γ, whose variance is infinite from γ = ½ on, or a lognormal variable."""
    d, power, sigma = int(rng.integers(1, 9)), rng.uniform(0.2, 0.85), rng.uniform(1, 3.5)
    if rng.random() < 0.5:
        tolerance = 2e4 ** (power - 1) * _log_uniform(rng, 0.2, 5) / (1 - power)
        return Integrand(lambda u: u[:, 0] ** -power, d, 1 / (1 - power), tolerance)
    tolerance = 10 ** (sigma - 4) * _log_uniform(rng, 0.3, 3)
    return Integrand(lambda z: np.exp(sigma * _normal_sum(z) - sigma**2 / 2), d, 1, tolerance, "normal")


def other_peak(rng: Random) -> Integrand:
    """Genz's product peak, his cusp, or a parabolic bump that is 0 outside a small box."""
    shapes = [
        (lambda s: 1 / (1 + s * s), np.arctan),
        (lambda s: np.exp(-abs(s)), lambda s: -np.expm1(-s)),
        (lambda s: np.maximum(1 - s * s, 0), lambda s: np.minimum(s, 1) - np.minimum(s, 1) ** 3 / 3),
    ]
    return _product_peak(rng, *shapes[rng.integers(3)])


def other_rare_event(rng: Random) -> Integrand:
    """An option far out of the money, the loss on a corner of the cube, or the chance to miss that corner."""
    d, form, share = int(rng.integers(2, 9)), rng.integers(3), _log_uniform(rng, 0.05, 2)
    level, chance = rng.uniform(2.3, 4.2), _log_uniform(rng, 1e-5, 1e-2)
    if form == 0:
        exact = np.exp(-(level**2) / 2) / sqrt(2 * pi) - level * ndtr(-level)
        return Integrand(lambda z: np.maximum(_normal_sum(z) - level, 0), d, exact, share * exact, "normal")
    side = min(1, (chance * factorial(d)) ** (1 / d))
    chance = side**d / factorial(d)
    if form == 1:
        return Integrand(lambda u: 250 * (u.sum(axis=1) < side), d, 250 * chance, 250 * share * chance)
    return Integrand(lambda u: u.sum(axis=1) > side, d, 1 - chance, share * chance)


def other_jump(rng: Random) -> Integrand:
    """A step on an exponential, Genz's discontinuous function, or a band in a normal variable."""
    d, form, t = int(rng.integers(1, 9)), rng.integers(3), rng.uniform(0.02, 0.98)
    c, height = rng.uniform(0.2, 1, d) * _log_uniform(rng, 0.03, 2) / d, _log_uniform(rng, 0.1, 30)
    means, tolerance = np.expm1(c) / c, _log_uniform(rng, 1e-5, 5e-4)
    if form == 0:
        exact = means.prod() - height * (1 - t)
        return Integrand(lambda u: np.exp(u @ c) - height * (u[:, -1] > t), d, exact, height * tolerance)
    if form == 1:
        exact = means[1:].prod() * np.expm1(c[0] * t) / c[0]
        return Integrand(lambda u: np.exp(u @ c) * (u[:, 0] < t), d, exact, tolerance)
    exact = ndtr(2 * t) - ndtr(-t)
    return Integrand(lambda z: (abs(z[:, 0] - t / 2) < 1.5 * t) + z @ c / 4, d, exact, tolerance, "normal")


def other_product(rng: Random) -> Integrand:
    """Π 2u, Π (π/2) sin πu, or Π (1 + a(2u − 1))."""
    d, form, a = int(rng.integers(10, 61)), rng.integers(3), rng.uniform(0.5, 1)
    factor = [lambda u: 2 * u, lambda u: pi / 2 * np.sin(pi * u), lambda u: 1 - a + 2 * a * u][form]
    return Integrand(lambda u: factor(u).prod(axis=1), d, 1, _log_uniform(rng, 0.05, 0.5))


def other_heavy_tail(rng: Random) -> Integrand:
    """A pole inside the cube, a product of poles, or a power of a Weibull variable."""
    d, form, t = int(rng.integers(1, 9)), rng.integers(3), rng.random()
    power, share = rng.uniform(0.2, 0.8), _log_uniform(rng, 0.2, 5)
    if form == 0:
        exact = (t ** (1 - power) + (1 - t) ** (1 - power)) / (1 - power)
        return Integrand(
            lambda u: -(abs(u[:, -1] - t) ** -power), d, -exact, share * exact * 2e4 ** (power - 1)
        )
    if form == 1:
        power *= 0.75
        exact = (1 - power) ** -d
        return Integrand(lambda u: u.prod(axis=1) ** -power, d, exact, share * exact * 0.05 * d * power**2)
    exact = gamma(1 + 10 * power)
    return Integrand(
        lambda u: (-np.log(u[:, 0])) ** (10 * power), d, exact, share * exact * 10 ** (4 * power - 3.8)
    )


def smooth(rng: Random) -> Integrand:
    """An exponential, a wave or a product of parabolas, with decaying weights."""
    d, form = int(rng.integers(1, 21)), rng.integers(4)
    c = rng.uniform(0.5, 2) * np.arange(1.0, d + 1) ** -rng.uniform(0.7, 2)
    tolerance = _log_uniform(rng, 3e-6, 3e-4) * (1e-3 if d <= 3 else 1)
    if form == 0:
        return Integrand(lambda u: np.exp((u - 0.5) @ c), d, np.prod(np.sinh(c / 2) / (c / 2)), tolerance)
    if form == 1:
        return Integrand(
            lambda u: np.cos((2 * u - 1) @ c + 1), d, np.cos(1) * np.prod(np.sin(c) / c), tolerance
        )
    if form == 2:
        return Integrand(lambda u: (1 + c * (u * u - 1 / 3)).prod(axis=1), d, 1, tolerance)
    return Integrand(lambda z: np.exp(z @ c / 4), d, np.exp(c @ c / 32), 10 * tolerance, "normal")


Family = Callable[[Random], Integrand]
TUNING: dict[str, Family] = {
    "peaks": gaussian_or_hat,
    "rare events": normal_exceedance,
    "jumps": jump_on_slope,
    "long products": kinked_product,
    "heavy tails": pole_or_lognormal,
}
HELD_OUT: dict[str, Family] = {
    "peaks": other_peak,
    "rare events": other_rare_event,
    "jumps": other_jump,
    "long products": other_product,
    "heavy tails": other_heavy_tail,
}


def _decaying(count: int, decay: float) -> Any:
    return np.arange(1.0, count + 1) ** -decay


def _borehole(u: Any) -> Any:
    """The flow of water through a borehole (Harper and Gupta, 1983)."""
    low = np.array([0.05, 100, 63070, 990, 63.1, 700, 1120, 9855])
    high = np.array([0.15, 50000, 115600, 1110, 116, 820, 1680, 12045])
    radius, reach, t_upper, h_upper, t_lower, h_lower, length, conductivity = (low + (high - low) * u).T
    resistance = np.log(reach / radius) * (1 / t_upper + 1 / t_lower) + 2 * length / (
        radius**2 * conductivity
    )
    return 2 * pi * (h_upper - h_lower) / resistance


SMOOTH: dict[str, tuple[Callable[[Any], Any], int, str, float]] = {
    "borehole": (_borehole, 8, "uniform", 1e-5),
    "corner peak": (lambda u: (1 + u @ (0.6 * _decaying(6, 1))) ** -7.0, 6, "uniform", 1e-4),
    "oscillatory": (lambda u: 2 + np.cos(1 + u @ (2 * _decaying(8, 0.5))), 8, "uniform", 1e-5),
    "affine": (lambda u: 1 / (1 + (u - 0.5) @ (0.9 * _decaying(50, 2))), 50, "uniform", 1e-6),
    "logistic": (lambda z: expit(0.3 - z @ (0.8 * _decaying(30, 1.5))), 30, "normal", 1e-5),
    "Keister": (lambda z: np.cos(np.sqrt(np.square(z).sum(axis=1) / 2)), 6, "normal", 1e-3),
    "exponential": (lambda u: np.exp(u.sum(axis=1)), 3, "uniform", 1e-8),
    "lognormal": (lambda z: np.exp(z @ _decaying(10, 2)), 10, "normal", 1e-4),
}
"""Well-known smooth integrands: the function, its dimension and measure, and a relative tolerance."""
