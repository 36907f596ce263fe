"""Recognising a design's points in a user's table, where they may be rounded and in any order."""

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


def match_rows(x: Floats, points: Floats, field: str) -> Rows | None:
    """For each of the design's `points`, its row in `x`; None if they are in the same order."""
    low, high = points.min(axis=0), points.max(axis=0)
    size = np.maximum(np.maximum(-low, high), 1e-300)
    spread = np.where(high > low, high - low, size)
    tolerance = np.maximum(np.minimum(0.51 * rounding(x, size), 0.06 * spread), _FINEST * size)
    if (np.abs(x - points) <= tolerance).all():
        return None

    def scaled(rows: Floats) -> Floats:
        return np.asarray((rows - low)[:, :_TREE_DIMENSION] / spread[:_TREE_DIMENSION])

    # Rounding makes the equal points of a tent design equal to the last bit.
    places = np.round(scaled(points), 12)
    tree = scipy.spatial.KDTree(places, balanced_tree=False)
    reach = 1.01 * float((tolerance / spread)[:_TREE_DIMENSION].max()) + 1e-11
    nearest = tree.query(scaled(x), p=np.inf, distance_upper_bound=reach, workers=-1)[1]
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
    order = np.empty(len(points), np.intp)
    order[np.argsort(own, kind="stable")] = np.argsort(nearest, kind="stable")
    return order


def _resembles(columns: Floats, points: Floats) -> bool:
    """Whether each column is spread like that coordinate, as it is even under another seed or order."""
    step = max(1, len(points) // _INSPECTED_ROWS)
    slack = max(1, len(points) // 100) + 1
    ranks = np.arange(0, len(points), step)
    for column, coordinate in zip(columns.T, points.T, strict=True):
        theirs, ours = np.sort(column)[ranks], np.sort(coordinate)
        margin = 0.01 * (ours[-1] - ours[0])
        below, above = ours[np.maximum(ranks - slack, 0)], ours[np.minimum(ranks + slack, len(ours) - 1)]
        if np.mean((below - margin <= theirs) & (theirs <= above + margin)) < 0.8:
            return False
    return True


def _rises_with(columns: Floats, points: Floats) -> bool:
    """Whether each column rises with that coordinate, as it does under other bounds or another measure."""
    if len(points) < 8 or points.shape[1] < 2:  # Chance, or a monotone output, would do that too.
        return False
    order = np.argsort(points[:_INSPECTED_ROWS], axis=0)
    steps = np.diff(np.take_along_axis(columns, order, axis=0), axis=0)
    return bool((steps >= 0).all() and steps.any(axis=0).all())


def are_points(table: Floats, points: Floats) -> bool:
    """Whether a table of their shape holds these points, perhaps rounded and in another order."""
    if not _resembles(table, points):
        return False
    try:
        match_rows(table, points, "")
    except InvalidRequest:
        return False
    return True


def find_points(table: Floats, points: Floats) -> list[int]:
    """The columns of a wider table that hold the points, or none."""
    width, dimension = table.shape[1], points.shape[1]
    for first in (0, width - dimension):
        columns = table[:, first : first + dimension]
        if _resembles(columns, points) or _rises_with(columns, points):
            return list(range(first, first + dimension))
    # With enough rows to rule out chance, they may also lie among a few other columns.
    found: list[int] = []
    for column in range(width if len(table) >= 64 and width <= dimension + 64 else 0):
        if len(found) < dimension and _resembles(table[:, [column]], points[:, [len(found)]]):
            found.append(column)
    return found if len(found) == dimension else []


def is_index(column: Floats) -> bool:
    """Whether a column numbers its rows from 0 or from 1, or those of an extension, in any order."""
    first, n = column.min(), len(column)
    return first in (0, 1, n, n + 1) and n > 3 and np.array_equal(np.sort(column) - first, np.arange(n))
