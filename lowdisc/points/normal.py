"""The standard normal quantile, by Wichura's algorithm AS 241 (1988), good to about 1e-16."""

import numpy as np

from lowdisc.backend import Array, Backend, formula, kernel, lane, lanes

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


@kernel
def _quantiles(first: int, last: int, out: Array, p: Array, places: Array, tails: Array) -> None:
    """The central formula runs on everything. Each lane then gathers its tails, 15% of all, and redoes them.

    That keeps unpredictable branches out of the loops, and lets the two formulas be vectorised.
    """
    for chunk in range(first, last):
        begin = chunk * _CHUNK + lane()
        end = min((chunk + 1) * _CHUNK, p.size)
        for i in range(begin, end, lanes()):
            q = p[U(i)] - 0.5
            out[U(i)] = q * _centre(0.180625 - q * q)
        scratch = first * _CHUNK + lane()
        listed = scratch
        for i in range(begin, end, lanes()):
            places[U(listed)] = i
            listed += lanes() * np.int64(np.abs(p[U(i)] - 0.5) > 0.425)  # type: ignore[assignment]
        for entry in range(scratch, listed, lanes()):
            x = p[U(places[U(entry)])]
            tails[U(entry)] = np.log(min(x, 1.0 - x))
        for entry in range(scratch, listed, lanes()):
            tails[U(entry)] = _tail(np.sqrt(-tails[U(entry)]) - 1.6)
        for entry in range(scratch, listed, lanes()):
            at = U(places[U(entry)])
            nearer = min(p[at], 1.0 - p[at])
            size = tails[U(entry)] if nearer >= _FAR else _far_tail(np.sqrt(-np.log(nearer)) - 5.0)
            out[at] = np.copysign(size, p[at] - 0.5)


def normal_quantiles(backend: Backend, out: Array, p: Array) -> None:
    """Write Φ⁻¹(p) to `out`, for p in (0, 1). The arrays are contiguous, float64 and distinct."""
    scratch = backend.xp.empty(p.size, np.int64), backend.xp.empty(p.size)
    backend.launch(_quantiles, -(-p.size // _CHUNK), out.reshape(-1), p.reshape(-1), *scratch, cost=_CHUNK)
