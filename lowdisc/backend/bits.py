"""Formulas that each compiler needs in a form of its own.

A kernel's cache does not watch this file: after a change here, delete the `__pycache__` of its users.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload

from lowdisc.backend.kernels import Function, formula

U = np.uint64


@formula
def length(entry: int) -> Any:
    """An entry of a shape. In CUDA its type is one that `min` refuses, until it is really converted."""
    return np.int64(U(entry))


def _on_cpu(form: Callable[..., Any]) -> Callable[[Function], Function]:
    """Make a formula for which Numba compiles `form`, which reads a double's bits and so vectorises."""

    def register(function: Function) -> Function:
        overload(function, strict=False, jit_options={"forceinline": True})(lambda value: form)
        function.py_func = function  # type: ignore[attr-defined]
        return function

    return register


def _fraction_from_bits(value: Any) -> Any:
    return U(value | U(1023 << 52)).view(np.float64) - 1.0


@_on_cpu(_fraction_from_bits)
def fraction(word: Any) -> Any:
    """word/2⁵², for a uint64 below 2⁵²."""
    return np.float64(word) * 2.0**-52


def _first_digit_from_bits(value: Any) -> Any:
    t = U(np.float64(value).view(np.uint64) & U(2047 << 52))
    # Below the exponent of 2¹¹, the exponent of t is read as a whole number.
    return 3071.0 - U(t >> U(11) | U(1034 << 52)).view(np.float64), t.view(np.float64)


@_on_cpu(_first_digit_from_bits)
def first_digit(x: Any) -> Any:
    """β and t = 2^−β of the first binary digit of a `fraction`. At 0, t is 0 and β is finite."""
    power = np.int32(np.floor(np.log2(np.float32(x + 2.0**-60))))
    t = np.ldexp(np.float64(1), power)
    above, below = np.float64(t > x), np.float64(2 * t <= x)
    return above - below - np.float64(power), t * (1 + below - above / 2) * np.float64(x > 0)
