"""The shift-averaged kernel of functions of normal variables (Nichols and Kuo, 2014).

With derivatives weighted by exp(−2a|y|), and t = Φ⁻¹(x) for x ≤ ½, it is θ(x) = θ(0) − g(x), where

    g(x) = (exp(2a²) Φ(t + 2a) − x) / a,     g′(x) = (exp(−2at) − 1) / a,     θ(0) = ∫g.

The table is evaluated in float64 on the host, and the search is exact for that table.
"""

from functools import cache
from math import pi, sqrt
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
import scipy
from numpy.polynomial.laguerre import laggauss

from lowdisc.common.arrays import Floats
from lowdisc.construction.omega import Omega
from lowdisc.construction.program import Program
from lowdisc.spaces.weights import log

if TYPE_CHECKING:
    from lowdisc.backend import Array
    from lowdisc.construction.groups import Group

# Euler and Maclaurin's formula takes over after this many points from the singularity at 0.
_DIRECT = 128
_laguerre = cache(laggauss)


def log_rho(a: Floats, exponent: float) -> Floats:
    """Bounds the log of the sum of θ's Fourier coefficients, each raised to `exponent` > ½."""
    eta = (2 * exponent - 1) / (4 * exponent)
    constant = sqrt(2 * pi) / (pi ** (2 - 2 * eta) * (1 - eta) * eta)
    return log(2 * scipy.special.zeta(exponent + 0.5)) + exponent * (a**2 / eta + log(constant))


def _g(a: float, x: Floats, t: Floats) -> Floats:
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


def _rule_error(a: float, n: int) -> float:
    """∫g minus its mean over k/n: the mean of θ, without the cancellation of summing it."""
    last = min(n // 2, _DIRECT)
    x = np.arange(1, last + 1) / n
    t = scipy.special.ndtri(x)
    g = _g(a, x, t)
    if n // 2 <= _DIRECT:
        return 2 * _integral(a, 0.5) - float(g @ np.where(x == 0.5, 1, 2)) / n
    end, tilt = t[-1], np.exp(-2 * a * t[-1])
    first, third = (tilt - 1) / a, 4 * pi * (2 * a - end) * tilt * np.exp(end * end)
    at_half = 8 * pi * a * (-7 / 8 if n % 2 else 1)
    rest = first / (12 * n**2) + (at_half - third) / (720 * float(n) ** 4)
    return 2 * float(_integral(a, x[-1]) - (g.sum() - g[-1] / 2) / n + rest)


class Lognormal(Omega):
    varies = True
    decay = 2

    def __init__(self, tails: Floats) -> None:
        self._tails = tails
        self._peaks = peaks(tails)
        self.log_peak = log(self._peaks)
        self._grids: WeakKeyDictionary[Group, tuple[Floats, Floats]] = WeakKeyDictionary()

    def log_rho(self, exponent: float) -> Floats:
        return log_rho(self._tails, exponent)

    def mean(self, j: int, points: Floats) -> Floats:
        errors = [_rule_error(self._tails[j], int(n)) for n in np.ravel(points)]
        return np.asarray(np.reshape(errors, np.shape(points)) / self._peaks[j])

    def table(self, group: "Group", j: int) -> tuple["Array", Program]:
        if group not in self._grids:
            x = group.backend.to_host(group.residues) / group.n
            self._grids[group] = x, scipy.special.ndtri(x)
        x, t = self._grids[group]
        values = np.empty(group.size)

        def fill(start: int) -> None:
            part = slice(start, start + (1 << 15))
            values[part] = 1 - _g(self._tails[j], x[part], t[part]) / self._peaks[j]

        group.backend.map(fill, range(0, group.size, 1 << 15), 20 * group.size)
        return group.backend.xp.asarray(values), []
