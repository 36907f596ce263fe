"""What generating matrices show about how they were written down.

A column is an integer, and tools disagree on which of its bits is the top row. Matrices also get transposed,
and wrapped over several lines. Each mistake still gives a valid net, but a useless one, so an import looks
at the net that it would yield. The first few matrices are enough for that.

Here a *reading* is an array of zeros and ones with the axes (matrix, row, column).
"""

from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise
from math import sqrt

import numpy as np
import numpy.typing as npt

from lowdisc.formats.generators.checks import ONE_LINE, Fault
from lowdisc.generators import DigitalNet

Reading = npt.NDArray[np.uint8]

SAMPLED_MATRICES = 24
_MAX_STEP = 8
"""The largest interlacing factor that is looked for, and the most lines that a wrapped matrix takes."""
_CHANCE_BITS = 24
"""A pattern that fixes this many bits does not arise by chance."""
_CLEAR_LEAD = 4
"""In standard deviations of `_lead` between two random readings."""
_GAP_SPREAD = 2.4
"""For random matrices, the standard deviation of one log ratio of gaps, times √columns (by simulation)."""


class _Pattern(IntEnum):
    """What a reading looks like, from the weakest sign that it is the right one to the strongest."""

    NONE = 0
    FAINT = 1
    """Hankel or stratified, but small enough for that to be chance."""
    STRATIFIED = 2
    TRIANGULAR = 3
    HANKEL = 4


def top_row_is_lowest_bit(matrices: Sequence[Sequence[int]], bits: int) -> bool | None:
    """The bit order of matrices that do not state it, or None if they do not show it either."""
    reading = _reading(matrices, bits)
    opposite = reading[:, ::-1]
    if not opposite[:, 0].any():  # Unused rows are written as zeros at the bottom, never at the top.
        return False
    if _distinct(reading) == _distinct(np.concatenate([reading, opposite])):
        return False
    pattern, opposite_pattern = _pattern(reading), _pattern(opposite)
    if pattern > opposite_pattern:
        return False
    if opposite_pattern > max(pattern, _Pattern.FAINT):
        return True
    lead = _lead(opposite, reading)
    return lead > 0 if abs(lead) >= _CLEAR_LEAD else None


def refuse_misread(
    net: DigitalNet, fault: Fault, *, has_header: bool = True, reversal: str = "reverse each column's bits"
) -> None:
    """Raise `fault` if the net's matrices are evidently reversed, wrapped or transposed.

    Args:
        net: The net as it was read, before any interlacing.
        fault: Makes the error for a matrix.
        has_header: Whether the file states its shape. If not, less is put down to chance.
        reversal: The remedy for the wrong bit order.
    """
    reading = _reading(net.matrices, net.bits)
    # The matrices of a polynomial lattice rule are the right way up, however poor the rule is.
    is_rule = _is_hankel(reading)
    if not is_rule and _is_upside_down(reading):
        raise fault(
            0, f"these matrices are upside down: their top row is at a column's other end; {reversal}"
        )
    if not is_rule:
        _refuse_low_rank(reading, fault, has_header)
        if lines := _wrapped_over(reading):
            raise fault(1, f"this continues a matrix that is wrapped over {lines} lines; {ONE_LINE}")
    _refuse_empty_top_row(net, fault, has_header)
    if not is_rule and _is_transposed(reading):
        raise fault(
            0,
            "all matrices have the same top row, so the points would fill only two corners of the cube; "
            "they seem transposed: each integer must be a column, not a row",
        )


def _refuse_low_rank(reading: Reading, fault: Fault, has_header: bool) -> None:
    columns = reading.shape[2]
    for j, rows in enumerate(_rows_as_integers(reading)):
        rank = int(np.count_nonzero(_pivots(rows)))
        # A random matrix has this rank with a probability near 2^−(rows − rank)(columns − rank).
        is_chance = len(rows) > 1 and (len(rows) - rank) * (columns - rank) < _CHANCE_BITS
        if 2 * rank <= columns and not (has_header and is_chance):
            raise fault(
                j,
                f"this coordinate would take only {2**rank} values in {2**columns} points; write a column as "
                "one integer and a matrix on one line, and transpose the table if its matrices run downwards",
            )


def _refuse_empty_top_row(net: DigitalNet, fault: Fault, has_header: bool) -> None:
    half = 1 << net.bits - 1
    low = [(j, max(m)) for j, m in enumerate(net.matrices) if m[0] < half and max(m) < half]
    for j, largest in low:
        empty = net.bits - largest.bit_length()
        # Among many dense matrices of few columns, some have empty rows by chance.
        is_chance = 2 * len(low) < net.dimension and net.n**empty < net.dimension << 8
        if not (has_header and is_chance):
            raise fault(
                j,
                f"this matrix has a top row of zeros, so its coordinate would stay below 2^-{empty}; "
                f"{ONE_LINE}, and check the number of rows ({net.bits}) and which bit is the top row",
            )


def _reading(matrices: Sequence[Sequence[int]], bits: int) -> Reading:
    sample, size = matrices[:SAMPLED_MATRICES], -(-bits // 8)
    data = b"".join(column.to_bytes(size) for matrix in sample for column in matrix)
    digits = np.unpackbits(np.frombuffer(data, np.uint8)).reshape(len(sample), -1, 8 * size)
    return digits[:, :, -bits:].transpose(0, 2, 1)


def _without_unused_rows(reading: Reading) -> Reading:
    return reading[:, : np.flatnonzero(reading.any(axis=(0, 2))).max(initial=0) + 1]


def _distinct(reading: Reading) -> int:
    return len({matrix.tobytes() for matrix in reading})


def _pattern(reading: Reading) -> _Pattern:
    is_hankel, distinct, columns = _is_hankel(reading), _distinct(reading), reading.shape[2]
    if is_hankel and distinct > 1 and columns > 2:
        return _Pattern.HANKEL
    if _is_triangular(reading):
        return _Pattern.TRIANGULAR
    if not (is_hankel or (columns > 2 and _is_stratified(reading))):
        return _Pattern.NONE
    return _Pattern.STRATIFIED if not is_hankel and distinct * columns >= _CHANCE_BITS else _Pattern.FAINT


def _is_hankel(reading: Reading) -> bool:
    """Whether each column is the last one moved up, as in a polynomial lattice rule of any interlacing."""
    return any(
        np.array_equal(rows[:, step:, :-1], rows[:, :-step, 1:])
        for rows in (reading, _without_unused_rows(reading))
        for step in range(1, min(_MAX_STEP, rows.shape[1] // 2) + 1)
    )


def _is_stratified(reading: Reading) -> bool:
    """Whether each coordinate is a (0, 1)-sequence or interlaces some, as after any linear scrambling."""
    used = _without_unused_rows(reading)
    count, rows, columns = used.shape
    matrices = _rows_as_integers(used)
    for step in range(1, _MAX_STEP + 1 if count * min(rows, columns) >= _CHANCE_BITS else 2):
        parts = (matrix[first::step][:columns] for matrix in matrices for first in range(step))
        if all(_pivots(part) == list(range(1, len(part) + 1)) for part in parts):
            return True
    return False


def _is_triangular(reading: Reading, least_columns: int = 1) -> bool:
    """Whether column c ends within row α(c + 1), as in Sobol' matrices that are interlaced α times.

    The first `least_columns` columns must all end above the last row.
    """
    used = _without_unused_rows(reading)
    count, rows, columns = used.shape
    step = _without_unused_rows(used[:, :, :1]).shape[1]
    below = np.arange(rows)[:, None] >= step * np.arange(1, columns + 1)
    is_telling = step * columns == rows or count * below.sum() >= _CHANCE_BITS
    return bool(is_telling and 2 * step <= rows and step * least_columns < rows and not used[:, below].any())


def _is_upside_down(reading: Reading) -> bool:
    """Whether the opposite bit order is right beyond chance, against what the file says."""
    opposite = reading[:, ::-1]
    pattern = _pattern(reading)
    if pattern == _Pattern.TRIANGULAR or _share_top_row(opposite) or not opposite[:, 0].any():
        return False
    opposite_pattern = _pattern(opposite)
    if opposite_pattern == _Pattern.HANKEL and reading.size < 4 * _CHANCE_BITS:
        return False
    if opposite_pattern > _Pattern.FAINT:
        return pattern <= _Pattern.FAINT
    return _lead(opposite, reading) >= _CLEAR_LEAD


def _wrapped_over(reading: Reading) -> int | None:
    """How many neighbouring matrices join into a triangular one, in either bit order."""
    count, rows, columns = reading.shape
    if _is_triangular(reading):
        return None
    for lines in range(2, min(_MAX_STEP, count) + 1):
        groups = reading[: count - count % lines].reshape(count // lines, lines, rows, -1)
        joined = groups.transpose(0, 2, 1, 3).reshape(len(groups), rows, -1)
        if any(_is_triangular(each, columns + 1) for each in (joined, joined[:, ::-1])):
            return lines
    return None


def _is_transposed(reading: Reading) -> bool:
    """Whether all have one top row: (1, 0, …, 0) as in transposed Sobol' matrices, or any beyond chance."""
    top, columns = reading[0, 0], reading.shape[2]
    is_telling = (columns > 2 and not top[1:].any()) or 2 * (_distinct(reading) - 1) * columns >= _CHANCE_BITS
    return is_telling and _share_top_row(reading)


def _share_top_row(reading: Reading) -> bool:
    return _distinct(reading) > 1 and _distinct(reading[:, :1]) == 1


def _lead(reading: Reading, other: Reading) -> float:
    """How much more evenly one reading spreads its points, in standard deviations for random matrices.

    It compares the gaps of each coordinate, and of each neighbouring pair. The ratios are capped, so that
    one odd coordinate, such as that of a Hammersley set, cannot decide.
    """
    columns = reading.shape[2]

    def log_gaps(each: Reading) -> npt.NDArray[np.float64]:
        singles = list(dict.fromkeys(map(tuple, _rows_as_integers(each))))
        pairs = [[row for both in zip(a, b, strict=True) for row in both] for a, b in pairwise(singles)]
        return np.log([_total_gap(rows, columns) + columns / 4 for rows in [*singles, *pairs]])

    ratios = np.clip(log_gaps(other) - log_gaps(reading), -1, 1)
    return float(ratios.mean() * sqrt(len(ratios) * columns) / _GAP_SPREAD)


def _total_gap(rows: Sequence[int], columns: int) -> int:
    """The sum over m of m − d, where the first 2^m points take all values of the first d rows equally often.

    It is 0 for a (0, 1)-sequence, and about 1.5 × `columns` for random rows.
    """
    pivots = np.array(_pivots(rows[:columns]))
    levels = np.maximum.accumulate(np.where(pivots, pivots, columns + 1))
    return columns * (columns + 1) // 2 - int((columns + 1 - levels).sum())


def _pivots(rows: Sequence[int]) -> list[int]:
    """Gaussian elimination over GF(2): each row's first column, from 1, or 0 if earlier rows span it."""
    basis: dict[int, int] = {}
    pivots = []
    for row in rows:
        while (pivot := (row & -row).bit_length()) in basis:
            row ^= basis[pivot]
        if row:
            basis[pivot] = row
        pivots.append(pivot)
    return pivots


def _rows_as_integers(reading: Reading) -> list[list[int]]:
    """For each matrix its rows, with the first column as the lowest bit."""
    places = np.arange(reading.shape[2], dtype=np.uint64)
    rows: list[list[int]] = (reading << places).sum(axis=2).tolist()
    return rows
