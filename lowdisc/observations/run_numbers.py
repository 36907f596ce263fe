"""Recognising the columns of a table that number its rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.observations.matching import Rows
from lowdisc.observations.upload import Upload, plain_name

# If several columns number the rows, the first of these headers decides. pandas' own index has none.
_HEADERS = (
    *("run", "eval", "evaluation", "sample", "case", "trial", "experiment", "simulation", "sim", "point"),
    *("id", "no", "nr", "number", "i", "idx", "index", "row", "unnamed 0", ""),
)
# Whole numbers under these are no data, even with gaps. Under the others they may be: NO is a gas.
_CERTAIN = {"run", "eval", "evaluation", "idx", "index", "unnamed 0", ""}
_SUFFIX = re.compile(r"(?<=\w) ?(?:id|no|nr|num|number|index)$")


def run_header(header: str) -> str | None:
    """The word for run numbers that a header is, as "Run no." and "eval_id" are, or None."""
    words = " ".join(re.findall(r"[^\W_]+", plain_name(header[:60])))
    return next((word for word in (words, _SUFFIX.sub("", words)) if word in _HEADERS), None)


def is_index(column: Floats) -> bool:
    """Whether a column numbers its rows from 0 or from 1, or those of an extension, in any order."""
    first, n = column.min(), len(column)
    return first in (0, 1, n, n + 1) and n > 3 and np.array_equal(np.sort(column) - first, np.arange(n))


@dataclass(frozen=True)
class RunNumbers:
    """The columns that number a table's rows, and what they say of the rows' order."""

    places: tuple[int, ...] = ()
    order: Rows | None = None
    """The rows from the first run to the last, unless they stand so."""
    doubt: str | None = None
    """Why the rows' order cannot be trusted, unless the points settle it."""


def _restarts(column: Floats) -> bool:
    """Whether it counts up and starts again, as the index of joined tables or of replications does."""
    starts = np.flatnonzero(np.diff(column, prepend=np.inf) != 1)
    return bool((column[starts] == column[0]).all() and np.diff(starts, append=len(column)).min() > 1)


def _read(table: Upload, place: int, word: str | None) -> RunNumbers | None:
    """What one column of whole numbers says, or None if it is data."""
    column, label = table.rows[:, place], table.label(place)
    order = None if (np.diff(column) > 0).all() else np.argsort(column, kind="stable")
    ranked = column if order is None else column[order]
    steps = np.diff(ranked)
    if word is None:
        if not is_index(column):
            return None
        if order is None or (table.names is None and table.kind(place) == "numbers"):
            return RunNumbers((place,), order)
        return RunNumbers(
            doubt=f"column {label!r} looks like run numbers that are out of order; if it is, name it `run` "
            "or sort the rows by it, and if it is not, remove it or choose it with `columns`"
        )
    if word not in _CERTAIN:
        if len(column) > 3 and (steps == 1).all():
            return RunNumbers((place,), order)
        return RunNumbers((place,)) if word == "id" and order is None else None
    if not steps.any() or _restarts(column):
        return RunNumbers((place,))
    if (steps == steps[0]).all():
        return RunNumbers((place,), order)
    if steps.all() and ranked[-1] - ranked[0] >= 2 * len(column):  # Such as a scheduler's ids.
        return RunNumbers((place,))
    if steps.all():
        fault = f"skips from run {ranked[(steps > 1).argmax()]:.0f} to {ranked[(steps > 1).argmax() + 1]:.0f}"
    else:
        fault = f"has run {ranked[steps.argmin()]:.0f} twice"
    return RunNumbers((place,), doubt=f"column {label!r} {fault}; give each run once, or include the points")


def find_run_numbers(table: Upload, candidates: Sequence[int]) -> RunNumbers:
    """The run numbers among some columns. A header alone is not enough: the numbers must bear it out."""
    ends = table.rows[[0, len(table.rows) // 2, -1]][:, candidates]
    readings = []
    for place in np.array(candidates, int)[(ends == ends.round()).all(axis=0)].tolist():
        word = run_header(table.names[place]) if table.names else None
        if word == "" and place != candidates[0]:
            word = None
        column = table.rows[:, place]
        whole = (
            (word is not None or column.min() <= len(column) + 1)
            and (np.abs(column) < 2**53).all()
            and (column == column.round()).all()
        )
        if whole and (reading := _read(table, place, word)):
            # A column of unknown name outranks only an index without one, and only if it is out of order.
            unknown = len(_HEADERS) - 1.5 + (reading.order is None and not reading.doubt)
            silent = word is not None and reading.order is None and not is_index(column) and not reading.doubt
            readings.append((unknown if word is None else _HEADERS.index(word) + 100 * silent, reading))
    if not readings:
        return RunNumbers()
    best = min(readings, key=lambda ranked: ranked[0])[1]
    return RunNumbers(tuple(place for _, one in readings for place in one.places), best.order, best.doubt)
