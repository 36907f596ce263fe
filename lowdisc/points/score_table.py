"""A smooth function of the normal score as piecewise polynomials, so that a slow quantile is fast."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from lowdisc.backend import Array, Backend, kernel, lane, lanes
from lowdisc.common import budget
from lowdisc.common.arrays import Floats

U = np.uint64

REACH = 8.25
"""The table covers scores up to this size. That of the probability 2⁻⁵³ is 8.21."""
TERMS = 8
"""Each piece is a polynomial of degree 7."""

_PIECES = (66, 264, 1056)
_TOLERANCE = 1e-11


@cache
def interpolation() -> tuple[Floats, Floats, Floats]:
    """Chebyshev's nodes in [−1, 1], and the matrices from values there to a series and on to powers."""
    nodes = chebyshev.chebpts1(TERMS)
    powers = [np.pad(chebyshev.cheb2poly(row), (0, TERMS - 1 - k)) for k, row in enumerate(np.eye(TERMS))]
    return nodes, np.linalg.inv(chebyshev.chebvander(nodes, TERMS - 1)).T.astype(float), np.array(powers)


def tabulate(function: Callable[[Floats], Floats]) -> Floats:
    """The coefficients (pieces, `TERMS`) of equal pieces, each in its own variable in [−1, 1].

    The pieces are made shorter until their last Chebyshev coefficient is negligible.
    """
    nodes, to_series, to_powers = interpolation()
    for pieces in _PIECES:
        budget.spend(pieces * TERMS * 5e-6)
        values = function((np.arange(pieces)[:, None] + (nodes + 1) / 2) * (2 * REACH / pieces) - REACH)
        # Far in a tail the values are large and differ little, so their level is kept out of the sums.
        level = values[:, TERMS // 2]
        series = np.einsum("pn,nk->pk", values - level[:, None], to_series)
        if not (abs(series[:, -1]) > _TOLERANCE * np.maximum(1, abs(level))).any():
            break
    table: Floats = np.einsum("pk,kn->pn", series, to_powers)
    table[:, 0] += level
    return table


@kernel
def _evaluate(first: int, last: int, z: Array, table: Array) -> None:
    pieces = table.shape[0]
    for i in range(first + lane(), last, lanes()):
        place = (min(max(z[U(i)], -REACH), REACH) + REACH) * (pieces / (2 * REACH))
        k = min(np.int64(place), pieces - 1)
        s = 2.0 * (place - k) - 1.0
        square, row = s * s, U(k)
        low = table[row, 0] + table[row, 1] * s + (table[row, 2] + table[row, 3] * s) * square
        high = table[row, 4] + table[row, 5] * s + (table[row, 6] + table[row, 7] * s) * square
        z[U(i)] = low + high * (square * square)


def look_up(backend: Backend, table: Array, z: Array) -> Array:
    """Replace the contiguous scores z, of one axis, by the tabulated function's values."""
    backend.launch(_evaluate, len(z), z, table, cost=4)
    return z
