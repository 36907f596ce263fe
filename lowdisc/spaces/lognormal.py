"""The shift-averaged kernel of functions of normal variables (Nichols and Kuo, 2014).

With derivatives weighted by exp(−2a|y|), and t = Φ⁻¹(x) for x ≤ ½, it is θ(x) = θ(0) − g(x), where

    g(x) = (exp(2a²) Φ(t + 2a) − x) / a,     g′(x) = (exp(−2at) − 1) / a,     θ(0) = ∫g.
"""

from functools import cache
from math import pi, sqrt

import numpy as np
import scipy
from numpy.polynomial.laguerre import laggauss

from lowdisc.common.arrays import Floats
from lowdisc.spaces.weights import log

# Euler and Maclaurin's formula takes over after this many points from the singularity at 0.
_DIRECT = 128
_laguerre = cache(laggauss)


def log_rho(a: Floats, exponent: float) -> Floats:
    """Bounds the log of the sum of θ's Fourier coefficients, each raised to `exponent` > ½."""
    eta = (2 * exponent - 1) / (4 * exponent)
    constant = sqrt(2 * pi) / (pi ** (2 - 2 * eta) * (1 - eta) * eta)
    return log(2 * scipy.special.zeta(exponent + 0.5)) + exponent * (a**2 / eta + log(constant))


def drop(a: float, x: Floats, t: Floats) -> Floats:
    """g(x) = θ(0) − θ(x), given t = Φ⁻¹(x)."""
    return np.asarray((np.exp(2 * a * a) * scipy.special.ndtr(t + 2 * a) - x) / a)


def _integral(a: float, x: float) -> float:
    """∫_0^x g = ∫_−∞^t (x − Φ(s)) g′(Φ(s)) φ(s) ds, by quadrature on a scale that suits the tail."""
    t = float(scipy.special.ndtri(x))
    scale, (nodes, weights) = 1 / (4 + abs(t)), _laguerre(96)
    s = t - scale * nodes
    slope = np.exp(nodes - s * s / 2 - 2 * a * s) * np.expm1(2 * a * s) / (a * sqrt(2 * pi))
    return float(scale * x * weights @ (np.expm1(scipy.special.log_ndtr(s) - log(x)) * slope))


def peaks(tails: Floats) -> Floats:
    """θ(0) for each a."""
    return np.array([2 * _integral(a, 0.5) for a in tails])


def rule_error(a: float, n: int) -> float:
    """∫g minus its mean over k/n: the mean of θ, without the cancellation of summing it."""
    last = min(n // 2, _DIRECT)
    x = np.arange(1, last + 1) / n
    t = scipy.special.ndtri(x)
    g = drop(a, x, t)
    if n // 2 <= _DIRECT:
        return 2 * _integral(a, 0.5) - float(g @ np.where(x == 0.5, 1, 2)) / n
    end, tilt = t[-1], np.exp(-2 * a * t[-1])
    first, third = (tilt - 1) / a, 4 * pi * (2 * a - end) * tilt * np.exp(end * end)
    at_half = 8 * pi * a * (-7 / 8 if n % 2 else 1)
    rest = first / (12 * n**2) + (at_half - third) / (720 * float(n) ** 4)
    return 2 * float(_integral(a, x[-1]) - (g.sum() - g[-1] / 2) / n + rest)
