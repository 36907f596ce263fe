"""Polynomials that are orthonormal for a measure: Legendre's, Chebyshev's or Hermite's.

Their variable y lies in [−1, 1] for `uniform` and `chebyshev`, and is standard normal otherwise.
With a measure for each input, arrays have the shape (inputs, points).
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from types import ModuleType

import numpy as np
import numpy.typing as npt
from scipy.special import ndtri

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.observations.domain import EDGE, Measures


def of_some(measure: Measures, inputs: Iterable[int]) -> Measures:
    """The measure of these inputs alone."""
    return measure if isinstance(measure, str) else tuple(measure[j] for j in inputs)


def each_measure(measure: Measures, dimension: int) -> tuple[str, ...]:
    return (measure,) * dimension if isinstance(measure, str) else measure


def is_bounded(measure: Measures, dimension: int) -> npt.NDArray[np.bool_]:
    """For each input, whether its variable lies in [−1, 1]."""
    return np.isin(each_measure(measure, dimension), ("uniform", "chebyshev"))


@lru_cache(maxsize=256)
def recurrence(measure: Measures, degree: int) -> Floats:
    """b_1 … b_degree in b_(k+1) p_(k+1) = y p_k − b_k p_(k−1). Several measures add a last axis."""
    if not isinstance(measure, str):
        return np.stack([recurrence(one, degree) for one in measure], axis=-1)
    k = np.arange(1, degree + 1)
    if measure == "uniform":
        return np.asarray(k / np.sqrt(4 * k**2 - 1))
    return np.where(k == 1, np.sqrt(0.5), 0.5) if measure == "chebyshev" else np.sqrt(k)


def _steps(measure: Measures, degree: int, xp: ModuleType) -> Array:
    b = recurrence(measure, degree)
    return b if isinstance(measure, str) else xp.asarray(b[:, :, None])


def _by_row(function: Callable[[str, Array], Array], measures: Iterable[str], rows: Array) -> list[Array]:
    return [function(one, row) for one, row in zip(measures, rows, strict=True)]


def polynomials(measure: Measures, y: Array, degree: int, xp: ModuleType = np) -> Array:
    """p_0(y) … p_degree(y), on a new first axis."""
    b = _steps(measure, degree, xp)
    out = xp.empty((degree + 1, *y.shape))
    out[0], out[1] = 1, y * (1 / b[0])
    for k in range(1, degree):
        out[k + 1] = (y * out[k] - b[k - 1] * out[k - 1]) * (1 / b[k])
    return out


def derivatives(measure: Measures, y: Array, values: Array, xp: ModuleType = np) -> Array:
    """With respect to y, of the `values` that `polynomials` gave."""
    b = _steps(measure, len(values) - 1, xp)
    out = xp.zeros_like(values)
    out[1] = 1 / b[0]
    for k in range(1, len(values) - 1):
        out[k + 1] = (values[k] + y * out[k] - b[k - 1] * out[k - 1]) * (1 / b[k])
    return out


def variable(measure: Measures, unit: Array, xp: ModuleType = np) -> Array:
    """y at these coordinates of the unit cube."""
    if not isinstance(measure, str):
        return xp.stack(_by_row(lambda one, row: variable(one, row, xp), measure, unit))
    if measure == "uniform":
        return 2 * unit - 1
    return -xp.cos(np.pi * unit) if measure == "chebyshev" else ndtri(xp.clip(unit, EDGE, 1 - EDGE))


def variable_slope(measure: Measures, unit: Floats) -> Floats:
    """The derivative of `variable`."""
    if not isinstance(measure, str):
        return np.stack(_by_row(variable_slope, measure, unit))
    if measure == "uniform":
        return np.full_like(unit, 2)
    if measure == "chebyshev":
        return np.asarray(np.pi * np.sin(np.pi * np.clip(unit, EDGE, 1 - EDGE)))
    return np.asarray(np.sqrt(2 * np.pi) * np.exp(variable(measure, unit) ** 2 / 2))
