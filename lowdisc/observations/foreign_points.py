"""Telling outputs from points that are not the design's, so that coordinates are never fitted as values.

Outputs depend on the design's points, and mostly on each other. Another design's coordinates are
uncorrelated and evenly spread, and the outputs beside them depend on them instead.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc

from lowdisc.common.arrays import Floats
from lowdisc.observations.matching import ranks
from lowdisc.observations.point_columns import named_coordinates, some_rows, standardized, windows

# So many of the coordinates, and of the other columns, are inspected.
_COLUMNS = 32
# The level of each statistical test, and the matching quantile of Kolmogorov's distribution.
_LEVEL, _KOLMOGOROV = 1e-3, 2.0
# A column follows the design if that explains this share of its variance.
_FOLLOWS = 0.9


def _ranked(columns: Floats) -> Floats:
    return standardized(ranks(columns))


def _regress(y: Floats, x: Floats) -> tuple[Floats, Floats]:
    """For standardized columns, the share of each y that a parabola in each x explains, and its p-value."""
    count = len(x)
    best_single = ((x.T @ y) ** 2).max(axis=0)
    terms = np.hstack([x, standardized(x**2)]) if count >= 4 * x.shape[1] + 4 else x
    if (free := count - terms.shape[1] - 1) < 3:
        return best_single, np.ones(y.shape[1])
    left = np.clip(((y - terms @ np.linalg.lstsq(terms, y)[0]) ** 2).sum(axis=0), 1e-15, 1)
    chance = fdtrc(terms.shape[1], free, (1 - left) / terms.shape[1] / (left / free))
    return np.maximum(1 - left * (count - 1) / free, best_single), np.where(y.any(axis=0), chance, 1)


def _smooth(y: Floats, x: Floats) -> bool:
    """Whether some column of y is alike at neighbouring points x, as a function of them is."""
    distances = (x**2).sum(axis=1) - 2 * x @ x.T
    np.fill_diagonal(distances, np.inf)
    return bool(((y * y[distances.argmin(axis=1)]).sum(axis=0) > 5 / np.sqrt(len(x))).any())


def _uncorrelated(columns: Floats) -> bool:
    count, width = columns.shape
    if not columns.any(axis=0).all():
        return False
    squares = (columns.T @ columns)[np.triu_indices(width, 1)] ** 2
    return width == 1 or bool((count - 1) * squares.mean() <= 1 + 10 / np.sqrt(len(squares)))


def resembles(theirs: Floats, ours: Floats, slack: int) -> bool:
    """Whether most of each sorted column lies within `slack` rows of the same place in that of `ours`."""
    rows = np.arange(len(ours))
    margin = 0.01 * (ours[-1] - ours[0])
    below, above = ours[np.maximum(rows - slack, 0)], ours[np.minimum(rows + slack, len(ours) - 1)]
    return bool((((below - margin <= theirs) & (theirs <= above + margin)).mean(axis=0) >= 0.8).all())


def _unevenness(columns: Floats) -> float:
    """The greatest distance of sorted columns from an even spread over their ranges, which are 1."""
    spread = (columns - columns[0]) / np.maximum(columns[-1] - columns[0], 1e-300)
    return float(np.abs(spread - np.linspace(0, 1, len(columns))[:, None]).max())


def _same_distribution(theirs: Floats, ours: Floats) -> bool:
    """Whether sorted columns have about the ends of ours, and pass Kolmogorov and Smirnov's test."""
    count = len(ours)
    slack = (ours[-1] - ours[0]) * max(0.2, 6 / count)
    if (np.abs(theirs[[0, -1]] - ours[[0, -1]]) > slack).any():
        return False
    places = np.array([np.searchsorted(a, b) for a, b in zip(ours.T, theirs.T, strict=True)])
    return bool(np.abs(places - np.arange(count)).max() <= _KOLMOGOROV * np.sqrt(2 * count))


def _are_points(table: Floats, columns: list[int], points: Floats, named: bool) -> bool:
    count, rows = len(table), some_rows(len(table))
    columns, others = columns[:_COLUMNS], np.delete(np.arange(table.shape[1]), columns)[:_COLUMNS]
    own, several = _ranked(table[rows][:, columns]), len(columns) > 1
    independent = _uncorrelated(own)
    if not independent and count > len(rows) and _uncorrelated(_ranked(points[rows, :_COLUMNS])):
        return False
    theirs, ours = np.sort(table[:, columns], axis=0), np.sort(points[:, : len(columns)], axis=0)
    if (len(others) or several) and count > 3 and resembles(theirs, ours, max(1, count // 100) + 1):
        # Under another seed, a lattice or a net is spread just as the design is.
        return bool(len(others)) or _regress(own, _ranked(points[rows]))[0].min() < _FOLLOWS
    if not independent or not len(others):
        return False
    design = _ranked(points[rows])
    share, chance = _regress(own, design)
    if share.min() >= _FOLLOWS:
        return False
    if named or (several and count >= 8 and _unevenness(theirs) <= 1.5 / count + 0.005):
        return True
    if count < 8 or _smooth(own, design):
        return False
    if _same_distribution(theirs, ours) and (several or (count >= 32 and chance.min() > _LEVEL)):
        return True
    if not several or chance.min() < _LEVEL / len(columns):
        return False
    outputs = _ranked(table[rows][:, others])
    if (_regress(outputs, own)[1] < _LEVEL * _regress(outputs, design)[1]).any():
        return True
    return count >= 32 and _unevenness(theirs) <= _KOLMOGOROV / np.sqrt(count)


def _nearly_in_order(columns: Floats, points: Floats) -> bool:
    """Whether the columns rise with the coordinates in most rows, and are far off in some."""
    count, rows = len(points), some_rows(len(points))
    if count < 16 or points.shape[1] < 2:
        return False
    for part in (rows, slice(None)):  # The sample spares most tables the sorting.
        theirs, ours = ranks(columns[part, :_COLUMNS]), ranks(points[part, :_COLUMNS])
        off = np.abs(theirs - ours).max(axis=1) / len(ours)
        if np.quantile(off, 0.75) > 0.01 + 1 / len(ours):
            return False
    return bool(off.max() > 0.1 + 2 / count)


def find_foreign_points(
    table: Floats, points: Floats, names: Sequence[str | None], wanted: Sequence[bool]
) -> list[int]:
    """The columns of a table that seem to be points, though `find_points` found none, or an empty list."""
    named = [j for j in named_coordinates(names) if not wanted[j]]
    stretches = windows([j for j, asked in enumerate(wanted) if not asked], points.shape[1])
    for columns in [named[: points.shape[1]]] * bool(named) + stretches:
        if _are_points(table, columns, points, bool(named) and columns[0] in named and columns[-1] in named):
            return columns
        if table.shape[1] > len(columns) == points.shape[1] and _nearly_in_order(table[:, columns], points):
            return columns
    return []
