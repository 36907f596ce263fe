"""A decaying exponential, for NumPy and CuPy arrays. Without AVX-512, NumPy's is not vectorised."""

from math import factorial, log
from types import ModuleType

import numba
import numpy as np

from lowdisc.backend.base import Array

LEAST_EXPONENT = -200.0
"""Lower ones are raised to this, since products of their results would be slow subnormal numbers."""

_SERIES = tuple(1 / factorial(k) for k in range(13, -1, -1))
# log 2 in two parts. The first has so few digits that its multiples are exact.
_LOG2, _LOG2_REST = 0.6931471803691238, 1.9082149292705877e-10
_PER_LOG2 = 1 / log(2)
# Adding this rounds to a whole number k, and leaves the exponent field of 2^k in the last bits.
_ROUNDER = 1.5 * 2**52 + 1023


@numba.njit(nogil=True, cache=True, _nrt=False, fastmath={"contract"})  # type: ignore[untyped-decorator]
def _fill(out: Array, x: Array, rate: float) -> None:
    """e^z = 2^k e^r, with Taylor's series for |r| ≤ log 2 / 2."""
    for i in range(len(x)):
        z = -rate * x[i]
        z = LEAST_EXPONENT if z < LEAST_EXPONENT else z  # Unlike `max`, this keeps a NaN.
        rounded = np.float64(z * _PER_LOG2 + _ROUNDER)
        k = rounded - _ROUNDER
        r, total = z - k * _LOG2 - k * _LOG2_REST, 0.0
        for coefficient in _SERIES:
            total = total * r + coefficient
        out[i] = total * np.uint64(rounded.view(np.uint64) << np.uint64(52)).view(np.float64)


def decay(xp: ModuleType, x: Array, rate: float) -> Array:
    """exp(−rate · x) to the last digit, for doubles that are not negative."""
    if xp is not np:
        return xp.exp(xp.maximum(-rate * x, LEAST_EXPONENT))
    out = np.empty(x.shape)
    _fill(out.ravel(), x.ravel(), rate)
    return out
