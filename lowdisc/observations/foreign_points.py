"""Telling outputs from points that are not the design's, so that coordinates are never fitted as values.

Outputs depend on the design's points, and mostly on each other. Another design's coordinates are
uncorrelated and evenly spread, and the outputs beside them depend on them instead.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import scipy

from lowdisc.common.arrays import Floats
from lowdisc.observations.matching import Rows, ranks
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
    chance = scipy.special.fdtrc(terms.shape[1], free, (1 - left) / terms.shape[1] / (left / free))
    return np.maximum(1 - left * (count - 1) / free, best_single), np.where(y.any(axis=0), chance, 1)


def _smooth(y: Floats, x: Floats) -> bool:
    """Whether some column of y is alike at neighbouring points x, as a function of them is."""
    distances = (x**2).sum(axis=1) - 2 * x @ x.T
    np.fill_diagonal(distances, np.inf)
    return bool(((y * y[distances.argmin(axis=1)]).sum(axis=0) > min(5 / np.sqrt(len(x)), 0.85)).any())


def _uncorrelated(columns: Floats) -> bool:
    count, width = columns.shape
    if not columns.any(axis=0).all():
        return False
    squares = (columns.T @ columns)[np.triu_indices(width, 1)] ** 2
    return width == 1 or bool((count - 1) * squares.mean() <= 1 + 10 / np.sqrt(len(squares)))


def _resembles(theirs: Floats, ours: Floats, slack: int) -> bool:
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


def _is_even(columns: Floats) -> bool:
    """Whether sorted columns pass Kolmogorov's test for a uniform distribution on their own ranges."""
    return bool(_unevenness(columns) <= _KOLMOGOROV / np.sqrt(len(columns)))


class _Suspect:
    """Some columns of a table, with the statistics of a sample of its rows."""

    def __init__(self, table: Floats, columns: list[int], points: Floats, rows: Rows) -> None:
        self.table, self.columns, self.points = table, columns[:_COLUMNS], points
        self.count, self.several = len(table), len(columns) > 1
        sample = table[rows]
        self.others = np.delete(sample, columns, axis=1)[:, :_COLUMNS]
        self.own, self.design = _ranked(sample[:, self.columns]), _ranked(points[rows, : len(rows)])
        theirs = np.sort(sample[:, self.columns], axis=0)
        self.even = _is_even(theirs)
        self.alike = _same_distribution(theirs, np.sort(points[rows, : len(self.columns)], axis=0))

    @cached_property
    def _sorted(self) -> Floats:
        return np.sort(self.table[:, self.columns], axis=0)

    @cached_property
    def _follows(self) -> bool:
        return bool(_regress(self.own, self.design)[0].min() >= _FOLLOWS)

    def are_points(self, named: bool) -> bool:
        """The evidence, from the strongest to the weakest. `named` says that the headers are x1, x2, …."""
        beside_outputs = self.others.size > 0
        if self.alike and self.count > 3 and (beside_outputs or (self.several and not self._follows)):
            # Under another seed, a lattice or a net is spread just as the design is.
            ours = np.sort(self.points[:, : len(self.columns)], axis=0)
            if _resembles(self._sorted, ours, max(1, self.count // 100) + 1):
                return True
        if not beside_outputs or not _uncorrelated(self.own) or self._follows:
            return False
        stratified = self.even and self.count >= 8 and _unevenness(self._sorted) <= 1.5 / self.count + 0.005
        if stratified and (self.several or named):  # As a Latin hypercube is, in any units.
            return True
        if _smooth(self.own, self.design):
            return False
        return named or (self.count >= 8 and self._are_inputs())

    def _are_inputs(self) -> bool:
        """Whether they are spread like points, or the other columns depend on them and not on the design."""
        outputs = _ranked(self.others)
        on_own, on_design = _regress(outputs, self.own)[1], _regress(outputs, self.design)[1]
        explains = (on_own < _LEVEL * on_design).any()
        unrelated = _regress(self.own, self.design)[1].min() > _LEVEL / len(self.columns)
        if not self.several:  # One output may well be a function of another.
            lost = self.count >= 32 and unrelated and on_design.min() > _LEVEL
            return bool(lost and (explains or _smooth(outputs, self.own)))
        if not explains and (on_design.min() < _LEVEL or _smooth(outputs, self.design)):
            return False  # The outputs belong to the design, so these are something else, such as seeds.
        noise = outputs.shape[1] > 1 and _uncorrelated(outputs) and _is_even(np.sort(self.others, axis=0))
        if noise and not explains:
            return False
        return bool(self.alike or (unrelated and (explains or (self.count >= 32 and self.even))))


def _nearly_in_order(table: Floats, columns: list[int], points: Floats, rows: Rows) -> bool:
    """Whether the columns rise with the coordinates in most rows, and are far off in some."""
    count = len(points)
    if count < 16 or points.shape[1] < 2:
        return False
    for part in (rows, slice(None)):  # The sample spares most tables the sorting.
        theirs, ours = ranks(table[part][:, columns[:_COLUMNS]]), ranks(points[part, :_COLUMNS])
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
    rows = some_rows(len(points))
    for columns in [named[: points.shape[1]]] * bool(named) + stretches:
        if _Suspect(table, columns, points, rows).are_points(columns[0] in named and columns[-1] in named):
            return columns
        if table.shape[1] > len(columns) == points.shape[1] and _nearly_in_order(
            table, columns, points, rows
        ):
            return columns
    return []
