"""The standard normal quantile, by Wichura's algorithm AS 241 (1988), good to about 1e-16."""

import numpy as np

from lowdisc.backend import Array, Backend, formula, kernel, lane, lanes
from lowdisc.backend.bits import first_digit

U = np.uint64

_CHUNK = 1024
_FAR = 1.3887943864964021e-11  # exp(−25)


@formula
def _septic(
    x: float, a: float, b: float, c: float, d: float, e: float, f: float, g: float, h: float
) -> float:
    """a + b x + … + h x⁷, in Estrin's order, whose chains of operations are short."""
    square = x * x
    return a + b * x + (c + d * x) * square + (e + f * x + (g + h * x) * square) * (square * square)


@formula
def _centre(x: float) -> float:
    above = _septic(
        x, 3.3871328727963665, 133.14166789178438, 1971.5909503065513, 13731.69376550946,
        45921.95393154987, 67265.7709270087, 33430.57558358813, 2509.0809287301227,
    )  # fmt: skip
    below = _septic(
        x, 1.0, 42.31333070160091, 687.1870074920579, 5394.196021424751,
        21213.794301586597, 39307.89580009271, 28729.085735721943, 5226.495278852854,
    )  # fmt: skip
    return above / below


@formula
def _tail(x: float) -> float:
    above = _septic(
        x, 1.4234371107496835, 4.630337846156546, 5.769497221460691, 3.6478483247632045,
        1.2704582524523684, 0.2417807251774506, 0.022723844989269184, 0.0007745450142783414,
    )  # fmt: skip
    below = _septic(
        x, 1.0, 2.053191626637759, 1.6763848301838038, 0.6897673349851,
        0.14810397642748008, 0.015198666563616457, 0.0005475938084995345, 1.0507500716444169e-09,
    )  # fmt: skip
    return above / below


@formula
def _far_tail(x: float) -> float:
    above = _septic(
        x, 6.657904643501103, 5.463784911164114, 1.7848265399172913, 0.29656057182850487,
        0.026532189526576124, 0.0012426609473880784, 2.7115555687434876e-05, 2.0103343992922881e-07,
    )  # fmt: skip
    below = _septic(
        x, 1.0, 0.599832206555888, 0.1369298809227358, 0.014875361290850615,
        0.0007868691311456133, 1.8463183175100548e-05, 1.421511758316446e-07, 2.0442631033899397e-15,
    )  # fmt: skip
    return above / below


@formula
def _log(x: float) -> float:
    """For x from `_FAR` to 1. Unlike the C library's logarithm, it is vectorised."""
    place, power = first_digit(x)
    s = (x - 1.4142135623730951 * power) / (x + 1.4142135623730951 * power)
    q = s * s
    series = _septic(q, 1 / 3, 1 / 5, 1 / 7, 1 / 9, 1 / 11, 1 / 13, 1 / 15, 1 / 17)
    return (0.5 - place) * 0.6931471805599453 + 2 * (s + s * q * series)  # type: ignore[no-any-return]


@kernel
def _quantiles(first: int, last: int, x: Array, span: int, places: Array, tails: Array, sizes: Array) -> None:
    """Normal quantiles, in place.

    Each lane lists its tails, 15% of all, runs the central formula on everything, and redoes the tails.

    That keeps unpredictable branches out of the loops, and lets the two formulas be vectorised.
    A work item is `span` values, a multiple of `_CHUNK`.
    """
    for chunk in range(first * span, min(last * span, x.size), _CHUNK):
        begin, end = chunk + lane(), min(chunk + _CHUNK, x.size)
        scratch = first * _CHUNK + lane()
        listed = scratch
        for i in range(begin, end, lanes()):
            places[U(listed)] = i
            listed += lanes() * np.int64(np.abs(x[U(i)] - 0.5) > 0.425)  # type: ignore[assignment]
        for entry in range(scratch, listed, lanes()):
            tails[U(entry)] = x[U(places[U(entry)])]
        for i in range(begin, end, lanes()):
            q = x[U(i)] - 0.5
            x[U(i)] = q * _centre(0.180625 - q * q)
        for entry in range(scratch, listed, lanes()):
            sizes[U(entry)] = np.sqrt(-_log(min(tails[U(entry)], 1.0 - tails[U(entry)])))
        for entry in range(scratch, listed, lanes()):
            sizes[U(entry)] = _tail(sizes[U(entry)] - 1.6)
        for entry in range(scratch, listed, lanes()):
            p = tails[U(entry)]
            nearer = min(p, 1.0 - p)
            size = sizes[U(entry)] if nearer >= _FAR else _far_tail(np.sqrt(-np.log(nearer)) - 5.0)
            x[U(places[U(entry)])] = np.copysign(size, p - 0.5)


def normal_quantiles(backend: Backend, x: Array) -> Array:
    """Replace the contiguous doubles x, which lie in (0, 1), by Φ⁻¹(x)."""
    span = (x.size // (4 * backend.width * _CHUNK) + 1) * _CHUNK
    items = -(-x.size // span)
    places, tails, sizes = backend.xp.empty((3, items * _CHUNK))
    backend.launch(_quantiles, items, x.reshape(-1), span, places.view(np.int64), tails, sizes, cost=8 * span)
    return x
