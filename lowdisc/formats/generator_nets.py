"""Readers of the `dnet`, `soboljk` and `sobol` formats."""

import re
from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import numpy.typing as npt

from lowdisc.errors import InvalidRequest
from lowdisc.formats import generator_checks as checks
from lowdisc.formats.generator_headers import INTERLACED, Layout, Parts, divide, first_that_fits, layouts
from lowdisc.formats.generator_rows import MARK_TITLE, MAX_NUMBERS, LineError, Row, Sheet
from lowdisc.generators import DigitalNet
from lowdisc.points.builtin import INDEX_BITS
from lowdisc.points.nets import interlace
from lowdisc.points.sobol import joe_kuo, sobol_columns

SOBOL_COLUMNS = 32
"""Direction numbers define an endless sequence. Without an n we keep as much as LDData's `dnet` copies."""

_MAX_DEGREE = 32
_TWO_NUMBERS = re.compile(r'(^|[ ,;"])[0-9]+[ ,;"]+[0-9]+($|[ ,;"])')
_DIMENSIONS = re.compile(r"(?:s = )?([0-9]+) dimensions")
_SOBOL_HEADERS: tuple[Layout, ...] = ((), ("dimension",), ("dimension", "k"), INTERLACED, (*INTERLACED, "k"))


def read_dnet(sheet: Sheet, n: int | None, has_base: bool | None) -> DigitalNet:
    is_bare = has_base is None and len(sheet.rows[0].values) > 1
    for line, title in sheet.titles.items():
        # Without a header, no count would show that a matrix is missing.
        if is_bare and _TWO_NUMBERS.search(title):
            raise LineError(line, f"this may be a title or a damaged matrix; {MARK_TITLE}")
    choices = [()] if is_bare else layouts(sheet.rows, has_base, "k", "bits")
    parts, net = first_that_fits(sheet.rows, choices, _read_matrices)
    parts.check_n("k", net.n, n)
    return (
        _interlaced(np.array(net.matrices, np.uint64), net.bits, parts)
        if "interlacing" in parts.header
        else net
    )


def _read_matrices(parts: Parts) -> DigitalNet:
    matrices = [row.values for row in parts.body]
    if parts.header and matrices and parts.value("k") not in (len(matrices[0]), 1 << len(matrices[0])):
        raise parts.fault(
            0,
            f"this matrix has {len(matrices[0])} columns, but line {parts.header['k'].line} says "
            f"{parts.value('k')}, which is neither that k nor 2^k; {checks.RESEND}, or correct that line",
        )
    parts.check_count()
    if parts.header:
        return checks.digital_net(matrices, parts.value("bits"), parts.fault)
    # Any useful net has a 1 in the top row of some matrix, so the largest column shows the number of rows.
    net = checks.digital_net(matrices, max(map(max, matrices)).bit_length(), parts.fault)
    if all(matrix[0] == 1 for matrix in matrices) and net.bits > 1:
        raise parts.fault(
            0, "every matrix starts with 1, so its top row seems to be the lowest bit; reverse the bits"
        )
    return net


def _interlaced(columns: npt.NDArray[np.uint64], bits: int, parts: Parts) -> DigitalNet:
    """LatNet Builder writes the matrices before interlacing, and leaves that to the reader."""
    factor = parts.value("interlacing", 1)
    if factor > 1:
        columns = interlace(columns.T << np.uint64(64 - bits), factor).T
        bits = min(bits * factor, 64)
        columns >>= np.uint64(64 - bits)
    return checks.digital_net(columns.tolist(), bits, parts.fault)


def read_soboljk(sheet: Sheet, n: int | None) -> DigitalNet:
    parts = _sobol_parts(sheet, _single_values(sheet.rows))
    polynomials = [1]
    for j, row in enumerate(parts.body, 2):
        if len(row.values) < 4 or row.values[0] != j:
            raise LineError(
                row.line,
                f"expected dimension {j}, its degree, its coefficients and its direction numbers; "
                f"restore the line or, {checks.RESEND}",
            )
        _, degree, inner, *_ = row.values
        if not 1 <= degree <= _MAX_DEGREE:
            raise LineError(row.line, f"the degree {degree} must lie between 1 and {_MAX_DEGREE}")
        if inner >> (degree - 1):
            raise LineError(
                row.line, f"the coefficients {inner} must be below 2^{degree - 1}; leave out the outer two"
            )
        polynomials.append(1 << degree | inner << 1 | 1)
    return _sobol_net(parts, polynomials, [row.values[3:] for row in parts.body], n)


def read_sobol(sheet: Sheet, n: int | None) -> DigitalNet:
    # Dimension 2 has the one direction number 1, which looks like a header value.
    singles = _single_values(sheet.rows)
    parts = _sobol_parts(sheet, singles[:-1] if singles and singles[-1].values == (1,) else singles)
    known = joe_kuo()[0]
    if len(parts.body) >= len(known):
        raise parts.fault(
            len(known) - 1, f"the sobol format implies only {len(known)} polynomials; use soboljk for more"
        )
    polynomials = known[: len(parts.body) + 1].tolist()
    return _sobol_net(parts, polynomials, [row.values for row in parts.body], n)


def _single_values(rows: Sequence[Row]) -> list[Row]:
    return list(takewhile(lambda row: len(row.values) == 1, rows[: len(_SOBOL_HEADERS) + 1]))


def _sobol_parts(sheet: Sheet, header: Sequence[Row]) -> Parts:
    if len(header) >= len(_SOBOL_HEADERS):
        raise LineError(
            header[-1].line, "expected direction numbers, not a column of values; check the format"
        )
    # LDData gives the dimension only in a comment, which still shows whether the file is whole.
    stated = [
        Row(line, (int(match[1]),), "")
        for line, comment in sheet.comments.items()
        if not header and (match := _DIMENSIONS.fullmatch(comment))
    ][:1]
    parts = divide([*stated, *sheet.rows], _SOBOL_HEADERS[len(stated) + len(header)])
    parts.check_count(implicit=1)
    return parts


def _sobol_net(
    parts: Parts, polynomials: Sequence[int], numbers: Sequence[Sequence[int]], n: int | None
) -> DigitalNet:
    """`polynomials` starts at dimension 1, and `numbers` at dimension 2 as in the file."""
    initial = np.zeros((len(polynomials), _MAX_DEGREE), np.uint64)
    for j, row in enumerate(numbers):
        degree = polynomials[j + 1].bit_length() - 1
        if len(row) != degree:
            raise parts.fault(
                j, f"dimension {j + 2} needs {degree} direction numbers, not {len(row)}; {checks.RESEND}"
            )
        for c, m in enumerate(row, 1):
            if m >> c or not m & 1:
                raise parts.fault(j, f"the direction number m_{c} = {m} must be odd and below 2^{c}")
        initial[j + 1, :degree] = row
    k = _sobol_columns_wanted(parts, n)
    if len(polynomials) * k > MAX_NUMBERS:
        raise parts.fault("k", f"the matrices would exceed {MAX_NUMBERS} columns in all; give a smaller n")
    return _interlaced(sobol_columns(polynomials, initial, k), k, parts)


def _sobol_columns_wanted(parts: Parts, n: int | None) -> int:
    if "k" in parts.header:
        k = parts.value("k")
        if not 1 <= k <= INDEX_BITS:
            raise parts.fault("k", f"k = {k} must lie between 1 and {INDEX_BITS}, for 2^k points")
        parts.check_n("k", 1 << k, n)
        return k
    if n is None:
        return SOBOL_COLUMNS
    if n.bit_count() > 1:
        raise InvalidRequest(f"n = {n} must be a power of 2 for Sobol' points")
    return n.bit_length() - 1
