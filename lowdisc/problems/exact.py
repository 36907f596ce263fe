"""Formulas for the integrals of the problems."""

from math import exp, log

import numpy as np
import scipy

from lowdisc.common.arrays import Floats

_STEP = 0.125
_SMALL = 0.02


def mean_reciprocal(sizes: Floats, periodic: bool) -> float:
    """The mean of 1/a for a = 1 + Σ sizes_j v_j, where v_j is sin 2πu_j, or else uniform on [−1, 1].

    1/a = ∫ exp(−t a) dt, whose mean is a product. The trapezoidal rule in log t converges fast.
    """
    least = 1 - sizes.sum()
    t = np.exp(_STEP * np.arange(-40 / _STEP, log(50 / least) / _STEP))
    # The logarithm of a factor is x²/4 − x⁴/64 + …, or x²/6 − x⁴/180 + …, which is enough for small terms.
    small, sizes = sizes[sizes * t[-1] < _SMALL], sizes[sizes * t[-1] >= _SMALL]
    square, fourth = (1 / 4, 1 / 64) if periodic else (1 / 6, 1 / 180)
    series = square * t**2 * (small**2).sum() - fourth * t**4 * (small**4).sum()
    integrand = t * np.exp(series - t * (1 - sizes.sum()))
    for first in range(0, len(sizes), 256):
        x = np.outer(sizes[first : first + 256], t)
        integrand *= (scipy.special.i0e(x) if periodic else scipy.special.exprel(-2 * x)).prod(axis=0)
    return float(_STEP * integrand.sum())


def lognormal_payoff(centre: float, spread: float, strike: float, sign: int) -> float:
    """The mean of max(sign · (X − strike), 0), where log X is normal with this centre and spread."""
    mean, d = exp(centre + spread**2 / 2), (centre - log(strike)) / spread
    return float(
        sign * (mean * scipy.special.ndtr(sign * (d + spread)) - strike * scipy.special.ndtr(sign * d))
    )
