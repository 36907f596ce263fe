"""Polynomials that are orthonormal for a measure: Legendre's, Chebyshev's or Hermite's.

Their variable y lies in [−1, 1] for `uniform` and `chebyshev`, and is standard normal otherwise.
"""

from functools import cache
from types import ModuleType

import numpy as np
from scipy.special import ndtri

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.observations.domain import EDGE


@cache
def recurrence(measure: str, degree: int) -> Floats:
    """b_1 … b_degree in b_(k+1) p_(k+1) = y p_k − b_k p_(k−1)."""
    k = np.arange(1, degree + 1)
    if measure == "uniform":
        return np.asarray(k / np.sqrt(4 * k**2 - 1))
    return np.where(k == 1, np.sqrt(0.5), 0.5) if measure == "chebyshev" else np.sqrt(k)


def polynomials(measure: str, y: Array, degree: int, xp: ModuleType = np) -> Array:
    """p_0(y) … p_degree(y), on a new first axis."""
    b = recurrence(measure, degree)
    out = xp.empty((degree + 1, *y.shape))
    out[0], out[1] = 1, y * (1 / b[0])
    for k in range(1, degree):
        out[k + 1] = (y * out[k] - b[k - 1] * out[k - 1]) * (1 / b[k])
    return out


def derivatives(measure: str, y: Array, values: Array, xp: ModuleType = np) -> Array:
    """With respect to y, of the `values` that `polynomials` gave."""
    b = recurrence(measure, len(values) - 1)
    out = xp.zeros_like(values)
    out[1] = 1 / b[0]
    for k in range(1, len(values) - 1):
        out[k + 1] = (values[k] + y * out[k] - b[k - 1] * out[k - 1]) * (1 / b[k])
    return out


def variable(measure: str, unit: Array, xp: ModuleType = np) -> Array:
    """y at these coordinates of the unit cube."""
    if measure == "uniform":
        return 2 * unit - 1
    return -xp.cos(np.pi * unit) if measure == "chebyshev" else ndtri(xp.clip(unit, EDGE, 1 - EDGE))


def variable_slope(measure: str, unit: Floats) -> Floats:
    """The derivative of `variable`."""
    if measure == "uniform":
        return np.full_like(unit, 2)
    if measure == "chebyshev":
        return np.asarray(np.pi * np.sin(np.pi * np.clip(unit, EDGE, 1 - EDGE)))
    return np.asarray(np.sqrt(2 * np.pi) * np.exp(variable(measure, unit) ** 2 / 2))
