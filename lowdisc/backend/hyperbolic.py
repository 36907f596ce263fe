"""A hyperbolic tangent for any array module. For doubles without AVX-512, NumPy's own is slow."""

from math import copysign, factorial
from types import ModuleType

import numba
import numpy as np

from lowdisc.backend.base import Array

_HALVINGS = 7
_SERIES = tuple(1 / factorial(k) for k in range(12, 0, -1))


@numba.njit(nogil=True, cache=True, error_model="numpy", fastmath={"contract"})  # type: ignore[untyped-decorator]
def _fill(out: Array, x: Array) -> None:
    """From u = e^(−2|x|) − 1, which doubling the exponent keeps to rounding. From 19 on, the result is 1."""
    for i in range(len(x)):
        t = (19.0 if abs(x[i]) > 19 else abs(x[i])) * (-2 / 2**_HALVINGS)
        u = 0.0
        for coefficient in _SERIES:
            u = u * t + coefficient
        u *= t
        for _ in range(_HALVINGS):
            u *= 2 + u
        out[i] = copysign(u / (2 + u), x[i])


def tanh(xp: ModuleType, x: Array) -> Array:
    if xp is not np:
        return xp.tanh(x)
    out = np.empty(np.shape(x))
    _fill(out.reshape(-1), np.ravel(x))
    return out
