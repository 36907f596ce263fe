"""Where many monotone functions of one variable cross many thresholds."""

from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest

Sections = Callable[[npt.NDArray[np.intp], Floats], Floats]
"""Given the numbers of some functions and an argument for each, their values."""

_NODES = 17
# The shortest steps, as fractions of the interval's half-length: where a function is smooth, and elsewhere.
_SMOOTH_STEP = 1e-6
_LEAST_STEP = 1e-14
# The three values of a parabola lie within so many steps.
_NEAR = 32
_MOST_LEVELS = 16


def crossings(
    g: Sections, count: int, reach: float, core: float, t: Floats, most: int
) -> tuple[Floats, Floats]:
    """The roots of g = t in [−reach, reach] and the slopes there, each of shape (count, thresholds).

    A decreasing function is mirrored first. A root is the last argument at which g ≤ t: +∞ if that holds
    throughout, and −∞ if nowhere. Beyond ±`core` the functions may level off. A call of g has `count`
    arguments, or up to `most`.
    """
    everyone, nodes = np.arange(count), np.linspace(-reach, reach, _NODES)
    table = np.array([g(everyone, np.full(count, node)) for node in nodes])
    signs = np.where(table[-1] >= table[0], 1.0, -1.0)
    table = np.where(signs > 0, table, table[::-1])
    _check_rising(table, np.abs(nodes) <= core)
    roots, slopes = np.empty((count, len(t))), np.zeros((count, len(t)))
    together = max(1, most // count)
    for first in range(0, len(t), together):
        part = slice(first, first + together)
        below = (table[:, None] <= t[part, None]).sum(axis=0, dtype=np.uint8).T
        roots[:, part] = np.where(below > 0, np.inf, -np.inf)
        rows, columns = np.nonzero((below > 0) & (below < _NODES))
        cell, wanted = below[rows, columns], t[part][columns]
        ends = (nodes[cell - 1], nodes[cell], table[cell - 1, rows] - wanted, table[cell, rows] - wanted)
        found = _refine(lambda rows, v: g(rows, signs[rows] * v), rows, wanted, *ends, reach)
        roots[rows, first + columns], slopes[rows, first + columns] = found
    return roots, slopes


def _check_rising(table: Floats, central: npt.NDArray[np.bool]) -> None:
    if (table[:-1] - table[1:] > 1e-10 * (np.abs(table[1:]) + np.abs(table[:-1]))).any():
        raise InvalidRequest(
            "variable: the function both rises and falls in it, and preintegration needs it to be monotone; "
            "choose another variable"
        )
    # A level that the functions share is an atom. Levels that vary have a density, which no root shows.
    table = table[central]
    if len(np.unique(table[1:][table[1:] == table[:-1]])) > _MOST_LEVELS:
        raise InvalidRequest(
            "variable: the function stays level in it at some points, at heights that the other variables "
            "set, so the density would be wrong; choose a variable in which it always rises or always falls"
        )


def _refine(
    g: Sections, rows: Any, t: Floats, a: Floats, b: Floats, fa: Floats, fb: Floats, reach: float
) -> Floats:
    """Roots and slopes by Chandrupatla's method (1997), which interpolates where that is safe, or bisects.

    Once a smooth function's bracket is short, the parabola through its last three values gives both.
    SciPy's method has no way to take the last of many roots, as a payoff that is flat at the threshold needs.
    """
    found = np.empty((2, len(a)))
    active, flat = np.arange(len(a)), np.zeros(len(a), bool)
    fraction = np.clip(fa / (fa - fb), 0.01, 0.99)
    while len(active):
        x = a + fraction * (b - a)
        fx = g(rows, x) - t
        same = (fx > 0) == (fa > 0)
        c, fc = np.where(same, a, b), np.where(same, fa, fb)
        a, fa, b, fb = x, fx, np.where(same, b, a), np.where(same, fb, fa)
        flat |= (fa == 0) & (fc == 0)
        with np.errstate(all="ignore"):
            xi, phi = (a - b) / (c - b), (fa - fb) / (fc - fb)
            inverse = fa / (fb - fa) * fc / (fb - fc) + (c - a) / (b - a) * fa / (fc - fa) * fb / (fc - fb)
            smooth = (phi * phi < xi) & ((1 - phi) ** 2 < 1 - xi) & ~flat
        # A function may be singular at the ends of the interval, so the steps shorten towards them.
        step = np.clip(smooth * (reach - np.abs(a)) / 2048, _LEAST_STEP * reach, _SMOOTH_STEP * reach)
        least = np.minimum(step / np.abs(b - a), 0.5)
        fraction = np.minimum(np.maximum(np.where(smooth, inverse, 0.5), least), 1 - least)
        ended = (least == 0.5) & (np.abs(c - a) < _NEAR * step)
        if len(done := np.flatnonzero(ended)):
            found[:, active[done]] = _parabola(*_take(done, a, b, c, fa, fb, fc, smooth))
            state = _take(np.flatnonzero(~ended), active, rows, t, a, b, fa, fb, fraction, flat)
            active, rows, t, a, b, fa, fb, fraction, flat = state
    return found


def _take(chosen: Any, *arrays: Any) -> list[Any]:
    return [array[chosen] for array in arrays]


def _parabola(
    a: Floats, b: Floats, c: Floats, fa: Floats, fb: Floats, fc: Floats, smooth: Floats
) -> tuple[Floats, Floats]:
    """The root between a and b, and the slope there. Where it is not `smooth`, those of the chord."""
    chord = (fb - fa) / (b - a)
    bend = smooth * ((fc - fa) / (c - a) - chord) / (c - b)
    root = a - fa / chord
    return root - bend * (root - a) * (root - b) / chord, chord + bend * (2 * root - a - b)
