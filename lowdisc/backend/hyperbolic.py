"""The hyperbolic tangent and the logistic function, for NumPy and CuPy arrays.

On a CPU both are one vectorised loop. NumPy's tanh is slow for doubles without AVX-512, and a logistic
function made from it would take four passes over the array.
"""

from collections.abc import Callable
from math import copysign, factorial
from types import ModuleType
from typing import Any

import numba
import numpy as np

from lowdisc.backend.base import Array


def _constants(dtype: type, saturation: float, halvings: int, terms: int) -> tuple[Any, ...]:
    """For `_fill`. They have the array's own type, so that singles are not widened to doubles."""
    series = tuple(dtype(1 / factorial(k)) for k in range(terms, 0, -1))
    return dtype(saturation), dtype(-2 / 2**halvings), series, (dtype(2),) * halvings


# From `saturation` on, tanh rounds to 1.
_SINGLE, _DOUBLE = _constants(np.float32, 9, 4, 7), _constants(np.float64, 19, 7, 12)
_compiled: Callable[[Any], Any] = numba.njit(
    nogil=True, cache=True, error_model="numpy", fastmath={"contract"}
)


@_compiled
def _fill(out: Array, x: Array, scale: Any, gain: Any, offset: Any, constants: Any) -> None:
    """out = offset + gain · tanh(scale · x).

    tanh |z| = −u/(2 + u) for u = e^(−2|z|) − 1. Taylor's series gives u for a fraction of z, and each
    u ← u (2 + u) doubles the argument.
    """
    saturation, fraction, series, twos = constants
    for i in range(len(x)):
        z = scale * x[i]
        t = (saturation if abs(z) > saturation else abs(z)) * fraction
        u = series[0] * t
        for coefficient in series[1:]:
            u = (u + coefficient) * t
        for two in twos:
            u *= two + u
        out[i] = offset + gain * copysign(u / (twos[0] + u), z)


@_compiled
def _fill_singles(out: Array, x: Array, scale: float, gain: float, offset: float) -> None:
    _fill(out, x, np.float32(scale), np.float32(gain), np.float32(offset), _SINGLE)


@_compiled
def _fill_doubles(out: Array, x: Array, scale: float, gain: float, offset: float) -> None:
    _fill(out, x, scale, gain, offset, _DOUBLE)


def _scaled_tanh(xp: ModuleType, x: Array, scale: float, gain: float, offset: float, out: Array) -> Array:
    if xp is not np:
        return xp.add(gain * xp.tanh(scale * x), offset, out=out)
    if out is None:
        out = np.empty(x.shape, x.dtype)
    (_fill_singles if x.itemsize == 4 else _fill_doubles)(out.ravel(), x.ravel(), scale, gain, offset)
    return out


def tanh(xp: ModuleType, x: Array, out: Array = None) -> Array:
    """tanh x, for float32 or float64. `out`, if given, must be contiguous."""
    return _scaled_tanh(xp, x, 1.0, 1.0, 0.0, out)


def logistic(xp: ModuleType, x: Array, slope: float = 1, out: Array = None) -> Array:
    """1/(1 + e^(−slope · x)), as ½ + ½ tanh(slope · x/2), which cannot overflow. `out` is as for `tanh`."""
    return _scaled_tanh(xp, x, slope / 2, 0.5, 0.5, out)
