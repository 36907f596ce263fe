"""A sine that is vectorised, unlike the C library's, and has the same bits on every device."""

import numpy as np

from lowdisc.backend import Array, Backend, formula, kernel, lane, lanes

U = np.uint64


@formula
def _sine(turns: float) -> float:
    """sin(2π · turns), to rounding."""
    t = turns - np.floor(turns + 0.5)
    x = 6.283185307179586 * max(min(t, 0.5 - t), -0.5 - t)
    q = x * x
    r = q * q
    low = -1 / 6 + q * (1 / 120) + r * (-1 / 5040 + q * (1 / 362880))
    high = -1 / 39916800 + q * (1 / 6227020800.0) + r * (-1 / 1307674368000.0 + q * (1 / 355687428096000.0))
    last = -1 / 121645100408832000.0 + q * (1 / 51090942171709440000.0)
    return x + x * q * (low + r * r * (high + r * r * last))  # type: ignore[no-any-return]


@kernel
def _sines(first: int, last: int, x: Array, factor: float, phase: float) -> None:
    for i in range(first + lane(), last, lanes()):
        x[U(i)] = max(-1.0, min(_sine(factor * x[U(i)] + phase), 1.0))


def sine(backend: Backend, x: Array, factor: float = 1.0, phase: float = 0.0) -> Array:
    """Replace the contiguous x by sin(2π (factor · x + phase))."""
    backend.launch(_sines, x.size, x.reshape(-1), factor, phase)
    return x
