"""Where many monotone functions of one variable cross many thresholds."""

from collections.abc import Callable

import numpy as np
import numpy.typing as npt

from lowdisc.errors import InvalidRequest
from lowdisc.values import Floats

Sections = Callable[[npt.NDArray[np.intp], Floats], Floats]
"""Given the numbers of some functions and an argument for each, their values."""

_NODES = 17
# These are fractions of the interval's half-length.
_TOLERANCE = 1e-14
_DIFFERENCE = 1e-6


def crossings(g: Sections, count: int, reach: float, t: Floats) -> tuple[Floats, Floats]:
    """The roots of g = t in [−reach, reach] and the slopes there, each of shape (count, thresholds).

    A decreasing function is mirrored first. A root is the last argument at which g ≤ t: +∞ if that holds
    throughout, and −∞ if nowhere.
    """
    everyone, nodes = np.arange(count), np.linspace(-reach, reach, _NODES)
    table = np.column_stack([g(everyone, np.full(count, node)) for node in nodes])
    signs = np.where(table[:, -1] >= table[:, 0], 1.0, -1.0)
    table[signs < 0] = table[signs < 0, ::-1]
    if (np.diff(table) < -1e-10 * (np.abs(table[:, 1:]) + np.abs(table[:, :-1]))).any():
        raise InvalidRequest(
            "variable: the function both rises and falls in it, and preintegration needs it to be monotone; "
            "choose another variable"
        )
    roots, slopes = np.empty((count, len(t))), np.zeros((count, len(t)))
    together = max(1, (1 << 12) // count)
    for first in range(0, len(t), together):
        part = slice(first, first + together)
        below = (table[:, None, :] <= t[part, None]).sum(axis=2)
        roots[:, part] = np.where(below > 0, np.inf, -np.inf)
        rows, columns = np.nonzero((below > 0) & (below < _NODES))
        if len(rows):
            cell, wanted = below[rows, columns], t[part][columns]

            def rising(chosen: npt.NDArray[np.intp], v: Floats) -> Floats:
                return g(rows[chosen], signs[rows[chosen]] * v) - wanted[chosen]  # noqa: B023

            ends = (nodes[cell - 1], nodes[cell], table[rows, cell - 1] - wanted, table[rows, cell] - wanted)
            roots[rows, first + columns] = found = _refine(rising, *ends, _TOLERANCE * reach)
            slopes[rows, first + columns] = _slopes(rising, found, reach)
    return roots, slopes


def _slopes(f: Sections, v: Floats, reach: float) -> Floats:
    """Central differences, which shorten towards the ends of the interval."""
    step = np.clip((reach - np.abs(v)) / 1024, 1e-10 * reach, _DIFFERENCE * reach)
    left, right, everyone = np.maximum(v - step, -reach), np.minimum(v + step, reach), np.arange(len(v))
    return np.asarray((f(everyone, right) - f(everyone, left)) / (right - left))


def _refine(f: Sections, a: Floats, b: Floats, fa: Floats, fb: Floats, tolerance: float) -> Floats:
    """Chandrupatla's method (1997), which interpolates where that is safe and otherwise bisects.

    SciPy's has no way to take the last of many roots, as a payoff that is flat at the threshold needs.
    """
    roots = np.empty(len(a))
    active: npt.NDArray[np.intp] = np.arange(len(a))
    fraction = np.clip(fa / (fa - fb), 0.01, 0.99)
    while len(active):
        x = a + fraction * (b - a)
        fx = f(active, x)
        same = (fx > 0) == (fa > 0)
        c, fc = np.where(same, a, b), np.where(same, fa, fb)
        a, fa, b, fb = x, fx, np.where(same, b, a), np.where(same, fb, fa)
        with np.errstate(all="ignore"):
            xi, phi, least = (a - b) / (c - b), (fa - fb) / (fc - fb), tolerance / np.abs(b - a)
            inverse = fa / (fb - fa) * fc / (fb - fc) + (c - a) / (b - a) * fa / (fc - fa) * fb / (fc - fb)
            safe = (phi * phi < xi) & ((1 - phi) ** 2 < 1 - xi)
        fraction = np.clip(np.where(safe, inverse, 0.5), least, 1 - least)
        roots[active] = np.where(np.abs(fa) < np.abs(fb), a, b)
        going = least < 0.5
        if not going.all():
            a, b, fa, fb, fraction = (array[going] for array in (a, b, fa, fb, fraction))
            active = np.compress(going, active)
    return roots
