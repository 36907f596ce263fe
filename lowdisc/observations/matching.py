"""Pairing a user's points with a design's, where they may be rounded, rescaled and in any order."""

import numpy as np
import numpy.typing as npt
import scipy

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest

Rows = npt.NDArray[np.intp]

# Enough coordinates to tell any two points apart, and few enough for a tree.
_TREE_DIMENSION = 12
_INSPECTED_ROWS = 512
# Points that have passed through single precision are accepted.
_FINEST = 2e-7
_DIGITS = range(1, 8)
_FEWEST_STEPS = 4


def _on_grid(x: Floats, units: Floats) -> npt.NDArray[np.bool_]:
    steps = x / units
    return np.asarray((np.abs(steps - np.rint(steps)) < 1e-4).all(axis=0))


def rounding(x: Floats, size: Floats) -> Floats:
    """For each column of numbers up to `size`, the most that rounding can have changed them.

    That is the unit of their last digit, whether they keep a number of decimals or of significant digits.
    """
    x = x[:: max(1, len(x) // _INSPECTED_ROWS)]
    top = 10 ** np.ceil(np.log10(np.maximum(size, 1e-300)))
    leading = 10 ** np.ceil(np.log10(np.where(x == 0, top, np.abs(x))))
    unit = _FINEST * size
    for digits in reversed(_DIGITS):
        rounded = _on_grid(x, top * 10.0**-digits) | _on_grid(x, leading * 10.0**-digits)
        unit = np.where(rounded, np.maximum(top * 10.0**-digits, _FINEST * size), unit)
    return np.asarray(unit)


def _scaled(rows: Floats, points: Floats) -> Floats:
    """The first coordinates, in units of the points' range."""
    low, high = points[:, :_TREE_DIMENSION].min(axis=0), points[:, :_TREE_DIMENSION].max(axis=0)
    spread = np.where(high > low, high - low, np.maximum(np.abs(high), 1e-300))
    return np.asarray((rows[:, :_TREE_DIMENSION] - low) / spread)


def _pair(own: Rows, nearest: Rows) -> Rows:
    """For each point a row with the same nearest point. Equal points get their rows in order."""
    order = np.empty(len(own), np.intp)
    order[np.argsort(own, kind="stable")] = np.argsort(nearest, kind="stable")
    return order


def match_rows(x: Floats, points: Floats, field: str) -> Rows | None:
    """For each of the design's `points`, its row in `x`; None if they are in the same order."""
    low, high = points.min(axis=0), points.max(axis=0)
    size = np.maximum(np.maximum(-low, high), 1e-300)
    spread = np.where(high > low, high - low, size)
    tolerance = np.maximum(np.minimum(0.51 * rounding(x, size), 0.06 * spread), _FINEST * size)
    if (np.abs(x - points) <= tolerance).all():
        return None
    x = np.ascontiguousarray(x)
    # Rounding makes the equal points of a tent design equal to the last bit.
    places = np.round(_scaled(points, points), 12)
    tree = scipy.spatial.KDTree(places, balanced_tree=False)
    reach = 1.01 * float((tolerance / spread)[:_TREE_DIMENSION].max()) + 1e-11
    nearest = tree.query(_scaled(x, points), p=np.inf, distance_upper_bound=reach, workers=-1)[1]
    astray = (nearest == len(points)) | (np.abs(x - points[nearest % len(points)]) > tolerance).any(axis=1)
    if astray.any():
        row = int(astray.argmax())
        closest = points[np.abs((points - x[row]) / spread).max(axis=1).argmin()]
        j = int((np.abs(x[row] - closest) / tolerance).argmax())
        raise InvalidRequest(
            f"{field}: row {row} (counting from 0) is no point of the design: its coordinate {j + 1} is "
            f"{x[row, j]}, and the nearest point has {closest[j]}; {astray.sum()} of {len(x)} rows are off. "
            "Give the design exactly as the points were fetched, with its seed, transform, measure and bounds"
        )
    own = np.arange(len(points))
    if np.bincount(nearest).max() > 1:
        own = tree.query(places, p=np.inf, workers=-1)[1]
        surplus = np.bincount(nearest, minlength=len(own)) - np.bincount(own, minlength=len(own))
        if surplus.any():
            rows = np.flatnonzero(nearest == surplus.argmax())
            raise InvalidRequest(
                f"{field}: rows {rows[0]} and {rows[-1]} (counting from 0) are the same point, and the "
                f"design's row {surplus.argmin()} is missing; give each point once, with enough digits"
            )
    return _pair(own, nearest)


def ranks(columns: Floats) -> Floats:
    """Each number's rank in its column, from 0. Equal numbers share the mean of theirs."""
    order = np.argsort(columns, axis=0)
    ranked, places = np.take_along_axis(columns, order, axis=0), np.arange(len(columns))[:, None]
    rises, edge = np.diff(ranked, axis=0) > 0, np.ones((1, columns.shape[1]), bool)
    first = np.maximum.accumulate(np.where(np.vstack([edge, rises]), places, 0), axis=0)
    last = np.minimum.accumulate(np.where(np.vstack([rises, edge]), places, len(columns))[::-1], axis=0)[::-1]
    found = np.empty(columns.shape)
    np.put_along_axis(found, order, (first + last) / 2, axis=0)
    return found


def _is_monotone(x: Floats, points: Floats) -> bool:
    """Whether each column rises or falls with that coordinate, in enough steps to rule out chance."""
    for column, coordinate in zip(x.T, points.T, strict=True):
        steps = np.diff(column[np.argsort(coordinate)])
        if np.count_nonzero(steps) < _FEWEST_STEPS or (steps.min() < 0 < steps.max()):
            return False
    return True


def match_ranks(x: Floats, points: Floats) -> Rows | None:
    """For each of the `points` its row in `x`, where each coordinate has gone through some rising map.

    None if `x` is no such image of them. Rows that are in order may also have gone through falling maps.
    """
    if _is_monotone(x, points):
        return np.arange(len(points))
    places = ranks(_scaled(points, points).round(12))
    tree = scipy.spatial.KDTree(places, balanced_tree=False)
    theirs = ranks(x[:, :_TREE_DIMENSION])
    probe = tree.query(theirs[:_INSPECTED_ROWS], p=np.inf)[1]
    if not _is_monotone(x[:_INSPECTED_ROWS], points[probe]):
        return None
    own, nearest = (tree.query(rows, p=np.inf, workers=-1)[1] for rows in (places, theirs))
    order = _pair(own, nearest)
    return order if _is_monotone(x[order], points) else None
