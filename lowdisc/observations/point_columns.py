"""Finding the columns of a table that hold given points: in any place, any row order and any units."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.observations.matching import Rows, match_ranks, match_rows, ranks

INSPECTED_ROWS = 512

_COORDINATE = re.compile(r"x[ _.]?(\d{1,6})")
# Beyond so many other columns, the points must stand first or last, unless the rows are in order.
_SPARE = 16
_ANCHORS = 64
# Ties from rounding blur the agreement of ranks, which therefore only proposes columns.
_PROPOSED, _AGREED = 0.4, 0.99


class PointColumns(NamedTuple):
    """The points in a table."""

    columns: list[int]
    """For each coordinate."""
    order: Rows | None
    """For each point its row, or None if they are in the same order."""
    match: Literal["equal", "rescaled", "damaged"]
    """`rescaled` columns only rise with the coordinates. `damaged` ones equal them in most rows, not all."""


def some_rows(count: int) -> Rows:
    """Up to `INSPECTED_ROWS` rows, at random: every k-th point of a net lies in one corner."""
    if count <= INSPECTED_ROWS:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, INSPECTED_ROWS, replace=False))


def standardized(columns: Floats) -> Floats:
    """With mean 0 and length 1, so that inner products are correlations. A constant column becomes 0."""
    centred = columns - columns.mean(axis=0)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300))


def named_coordinates(names: Sequence[str | None]) -> list[int]:
    """The columns that are named x1, x2, …, by those numbers, unless there are no others."""
    found = [(int(m[1]), j) for j, name in enumerate(names) if (m := _COORDINATE.fullmatch(name or ""))]
    return [j for _, j in sorted(found)] if len(found) < len(names) else []


def windows(columns: Sequence[int], dimension: int) -> list[list[int]]:
    """Each stretch of `dimension` of these columns: the first, the last, and then those between."""
    spare = len(columns) - dimension
    starts = dict.fromkeys([0, spare, *range(spare if spare <= _SPARE else 0)]) if spare >= 0 else ()
    return [list(columns[start : start + dimension]) for start in starts]


def _assign(table: Floats, points: Floats, wanted: Floats) -> tuple[list[int], float]:
    """For rows that are thought to be these points: each coordinate's column, and the least agreement.

    An output may rise with a coordinate too, so equal numbers count for more, and `wanted` ones for less.
    """
    agreement = np.abs(standardized(ranks(points)).T @ standardized(ranks(table)))
    apart = np.abs(points.mean(axis=0)[:, None] - table.mean(axis=0))
    apart += np.abs(points.std(axis=0)[:, None] - table.std(axis=0))
    equal = apart <= 0.1 * points.std(axis=0)[:, None]
    columns = (agreement.round(9) + 0.05 * equal - 0.02 * wanted).argmax(axis=1)
    return columns.tolist(), float(agreement[np.arange(len(columns)), columns].min())


def _lowest(column: Floats) -> Rows:
    rows = np.argpartition(column, min(INSPECTED_ROWS, len(column)) - 1)[:INSPECTED_ROWS]
    return rows[np.argsort(column[rows], kind="stable")]


def _proposals(
    table: Floats, points: Floats, names: Sequence[str | None], wanted: Floats
) -> Iterator[list[int]]:
    """Columns that may be the points, the likeliest first. In a symmetric design several will match."""
    dimension, rows = points.shape[1], some_rows(len(points))
    in_order, agreement = _assign(table[rows], points[rows], wanted)
    if agreement > _AGREED:
        yield in_order
    yield named_coordinates(names)
    others = np.flatnonzero(wanted == 0).tolist()
    yield from windows(others, dimension)
    if agreement > _PROPOSED:
        yield in_order
    if 1 < dimension <= _ANCHORS:
        # If a column is the first coordinate, sorting by it lines up the others.
        lowest = points[_lowest(points[:, 0])]
        for anchor in [*others, *np.flatnonzero(wanted).tolist()][:_ANCHORS]:
            columns, agreement = _assign(table[_lowest(table[:, anchor])], lowest[:, 1:], wanted)
            if agreement > _PROPOSED:
                yield [anchor, *columns]


def _outline(columns: Floats) -> Floats:
    """The least, the mean and the greatest of each column, which the rows' order does not change."""
    return np.array([columns.min(axis=0), columns.mean(axis=0), columns.max(axis=0)])


def _agreement(columns: Floats, points: Floats) -> float:
    """The least size of the rank correlation between a column and its coordinate."""
    return float(np.abs((standardized(ranks(columns)) * standardized(ranks(points))).sum(axis=0)).min())


def _may_be_rescaled(columns: Floats, points: Floats) -> bool:
    """A quick test that the points pass in any units, and most outputs fail."""
    if len(points) < 8:  # Chance would match them.
        return False
    if points.shape[1] == 1:  # Any column can be sorted to rise with it, so only a linear map counts.
        theirs, ours = (standardized(np.sort(one, axis=0)) for one in (columns, points))
        return bool((theirs * ours).sum() > 1 - 1e-6)
    rows = some_rows(len(points))
    if _agreement(columns[rows], points[rows]) > _AGREED:
        return True
    lowest = _lowest(columns[:, 0])
    if np.count_nonzero(np.diff(columns[lowest, 0])) > 0.9 * len(lowest):
        return _agreement(columns[lowest], points[_lowest(points[:, 0])]) > _PROPOSED
    # With so many ties, all that is known is that the coordinates must be correlated as the points' are.
    theirs, ours = (standardized(ranks(one[rows, :32])) for one in (columns, points))
    return bool(np.abs(theirs.T @ theirs - ours.T @ ours).max() < 0.3)


def find_points(
    table: Floats, points: Floats, names: Sequence[str | None], wanted: Sequence[bool], own_units: bool = True
) -> PointColumns | None:
    """The columns of a finite table that hold the points, if any do.

    Args:
        table: Of shape (count, columns).
        points: Of shape (count, dimension).
        names: The columns' plain names.
        wanted: For each column, whether it was asked for as an output. The points are not these alone.
        own_units: Whether to look for them in other units too.
    """
    proposed: list[list[int]] = []
    theirs, ours = _outline(table), _outline(points)
    slack = 0.07 * (ours[2] - ours[0]) + 1e-3 * np.abs(ours[2])
    for columns in _proposals(table, points, names, np.array(wanted, float)):
        if len(set(columns)) != points.shape[1] or len(columns) > points.shape[1] or columns in proposed:
            continue
        if all(wanted[j] for j in columns):
            continue
        proposed.append(columns)
        if (np.abs(theirs[:, columns] - ours) <= slack).all():
            try:
                return PointColumns(columns, match_rows(table[:, columns], points, ""), "equal")
            except InvalidRequest:
                continue
    rows = some_rows(len(points))
    for columns in proposed if len(points) >= 8 else ():
        near = np.abs(table[rows][:, columns] - points[rows]) <= 1e-4 * np.ptp(points[rows], axis=0)
        if near.all(axis=1).mean() >= 0.75:
            return PointColumns(columns, None, "damaged")
    for columns in proposed if own_units else ():
        chosen = table[:, columns]
        if _may_be_rescaled(chosen, points) and (order := match_ranks(chosen, points)) is not None:
            return PointColumns(columns, None if (np.diff(order) > 0).all() else order, "rescaled")
    return None
