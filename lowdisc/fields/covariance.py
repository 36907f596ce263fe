"""Stationary correlations ρ(r), of the distance r in units of the correlation length.

They are those of Rasmussen and Williams (2006): exp(−r), exp(−r²/2), and Matérn's
2^(1−ν) z^ν K_ν(z) / Γ(ν) with z = √(2ν) r.
"""

from collections.abc import Iterator
from functools import lru_cache
from math import lgamma, log

import numpy as np
import scipy

from lowdisc.common.arrays import Floats
from lowdisc.fields.requests import FieldOptions

# Beyond this z every correlation is below 1e-30. Stopping there keeps exp from subnormal numbers.
_FAR = 150.0
_TABLE = 1 << 16
# So many correlations stay in a core's cache. Fewer rows than this would multiply slowly.
_BLOCK, _FEWEST_ROWS = 1 << 15, 64


def _matern(nu: float, z: Floats) -> Floats:
    with np.errstate(all="ignore"):
        values = np.exp((1 - nu) * log(2) - lgamma(nu) + nu * np.log(z)) * scipy.special.kv(nu, z)
    return np.where(np.isfinite(values), values, 1)


@lru_cache(4)
def _table(nu: float) -> tuple[Floats, Floats]:
    """Values and slopes at equal steps of √z, which follow the cusp at 0."""
    values = _matern(nu, _FAR * (np.arange(_TABLE + 2) / _TABLE) ** 2)
    return values, np.diff(values)


def correlation(options: FieldOptions, r: Floats, *, exact: bool = True) -> Floats:
    """ρ(r). Unless `exact`, a Bessel function is read from a table, to about 1e-8."""
    if options.covariance == "gaussian":
        return np.asarray(np.exp(np.maximum(-0.5 * r * r, -_FAR)))
    nu = 0.5 if options.covariance == "exponential" else options.smoothness or 1.5
    z = np.minimum((2 * nu) ** 0.5 * r, _FAR)
    if nu in (0.5, 1.5, 2.5):
        return np.asarray(np.exp(-z) * (1 if nu == 0.5 else 1 + z if nu == 1.5 else 1 + z * (1 + z / 3)))
    if exact:
        return _matern(nu, z)
    (values, slopes), place = _table(nu), np.sqrt(z) * (_TABLE / _FAR**0.5)
    index = place.astype(np.intp)
    return np.asarray(values[index] + (place - index) * slopes[index])


def correlation_blocks(
    options: FieldOptions, x: Floats, y: Floats, lower: bool = False
) -> Iterator[tuple[slice, Floats]]:
    """The matrix ρ(x_i, y_j), some rows at a time. With `lower`, a block ends at the diagonal."""
    lengths, step = options.by_axis("length", x.shape[1]), max(1, _BLOCK // len(y))
    origin, exact = y[0], len(y) <= 512  # Map coordinates are large beside their differences.
    x, y = (x - origin) / lengths, (y - origin) / lengths
    for begin in range(0, len(x), rows := max(step, _FEWEST_ROWS)):
        block = scipy.spatial.distance.cdist(x[begin : begin + rows], y[: begin + rows if lower else None])
        for row in range(0, len(block), step):
            block[row : row + step] = correlation(options, block[row : row + step], exact=exact)
        yield slice(begin, begin + rows), block
