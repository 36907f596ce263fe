"""The innermost loops of the problems."""

import numpy as np

from lowdisc.backend import Array, formula, kernel, lane, lanes

U = np.uint64


@formula
def _sine(turns: float) -> float:
    """sin(2π · turns), to rounding. Unlike the C library's sine, it is vectorised."""
    t = turns - np.floor(turns + 0.5)
    x = 6.283185307179586 * max(min(t, 0.5 - t), -0.5 - t)
    q = x * x
    r = q * q
    low = -1 / 6 + q * (1 / 120) + r * (-1 / 5040 + q * (1 / 362880))
    high = -1 / 39916800 + q * (1 / 6227020800.0) + r * (-1 / 1307674368000.0 + q * (1 / 355687428096000.0))
    last = -1 / 121645100408832000.0 + q * (1 / 51090942171709440000.0)
    return x + x * q * (low + r * r * (high + r * r * last))  # type: ignore[no-any-return]


@kernel(reorder=True)
def sines(first: int, last: int, x: Array, factor: float, phase: float) -> None:
    """Replace x by sin(2π (factor · x + phase))."""
    for i in range(first + lane(), last, lanes()):
        x[U(i)] = _sine(factor * x[U(i)] + phase)


@kernel(reorder=True)
def row_sums(first: int, last: int, out: Array, y: Array, linear: Array, square: float) -> None:
    """out_i = Σ_j (linear_j + square · y_ij) y_ij"""
    for i in range(first + lane(), last, lanes()):
        total = 0.0
        for j in range(y.shape[1]):
            total += (linear[j] + square * y[U(i), j]) * y[U(i), j]
        out[U(i)] = total
