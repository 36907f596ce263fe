"""Readers of Sobol' direction numbers: the `soboljk` and `sobol` formats."""

import re

import numpy as np
import numpy.typing as npt

from lowdisc.errors import InvalidRequest
from lowdisc.formats.generators import checks
from lowdisc.formats.generators.headers import INTERLACED, Layout, Parts, split_header
from lowdisc.formats.generators.rows import (
    MAX_NUMBERS,
    GeneratorSheet,
    LineError,
    LinePastLimit,
    Row,
    first_true,
)
from lowdisc.generators import INDEX_BITS, DigitalNet
from lowdisc.generators.sobol import joe_kuo, sobol_columns

DEFAULT_COLUMNS = 32
"""Direction numbers define an endless sequence. Without an n we keep as much as LDData's `dnet` copies."""

_MAX_DEGREE = 32
_DIMENSIONS = re.compile(r"(?:s = )?([0-9]+) dimensions")
_HEADERS: tuple[Layout, ...] = ((), ("dimension",), ("dimension", "k"), INTERLACED, (*INTERLACED, "k"))


def read_soboljk(sheet: GeneratorSheet, n: int | None) -> DigitalNet:
    """Joe and Kuo's format: on each line the dimension, its polynomial and its initial numbers."""
    parts = _split(sheet, _leading_single_values(sheet))
    table, lengths = parts.body.padded(3 + _MAX_DEGREE), parts.body.lengths
    dimension, degree, inner = table[:, :3].T
    if (j := first_true((lengths < 4) | (dimension != np.arange(len(table)) + 2))) is not None:
        raise parts.fault(
            j,
            f"expected dimension {j + 2}, its degree, its coefficients and its direction numbers; "
            f"restore the line or, {checks.RESEND}",
        )
    if (j := first_true((degree < 1) | (degree > _MAX_DEGREE))) is not None:
        raise parts.fault(j, f"the degree {degree[j]} must lie between 1 and {_MAX_DEGREE}")
    if (j := first_true(inner >> degree - 1 > 0)) is not None:
        raise parts.fault(
            j, f"the coefficients {inner[j]} must be below 2^{degree[j] - 1}; leave out the outer two"
        )
    return _sobol_net(parts, 1 << degree | inner << 1 | 1, table[:, 3:], lengths - 3, n)


def read_sobol(sheet: GeneratorSheet, n: int | None) -> DigitalNet:
    """Initial numbers alone, for Joe and Kuo's polynomials."""
    count = _leading_single_values(sheet)
    # Dimension 2 has the one direction number 1, which looks like a header value.
    parts = _split(sheet, count - 1 if count and sheet.rows[count - 1].values == [1] else count)
    return with_joe_kuo_polynomials(parts, n)


def with_joe_kuo_polynomials(parts: Parts, n: int | None) -> DigitalNet:
    """The net whose initial numbers, from dimension 2 on, are the rows of `parts`."""
    known, body = joe_kuo()[0], parts.body
    if len(body) >= len(known):
        raise LinePastLimit.at(
            body[len(known) - 1].line,
            f"the sobol format implies only {len(known)} polynomials; use soboljk for more",
        )
    return _sobol_net(parts, known[1 : len(body) + 1], body.padded(_MAX_DEGREE), body.lengths, n)


def _leading_single_values(sheet: GeneratorSheet) -> int:
    lengths = sheet.rows.lengths[: len(_HEADERS) + 1]
    return int((lengths == 1).cumprod().sum())


def _split(sheet: GeneratorSheet, header_rows: int) -> Parts:
    if header_rows >= len(_HEADERS):
        raise LineError.at(
            sheet.rows[header_rows - 1].line,
            "expected direction numbers, not a column of values; check the format",
        )
    parts = split_header(sheet.rows, _HEADERS[header_rows])
    # LDData gives the dimension only in a comment, which still shows whether the file is whole.
    for line, comment in sheet.comments.items():
        if not parts.header and (match := _DIMENSIONS.fullmatch(comment)) and int(match[1]):
            parts = Parts({"dimension": Row(line, [int(match[1])])}, parts.body)
    parts.check_count(implicit=1)
    return parts


def _sobol_net(
    parts: Parts,
    polynomials: npt.NDArray[np.int64],
    initial: npt.NDArray[np.int64],
    counts: npt.NDArray[np.intp],
    n: int | None,
) -> DigitalNet:
    """The arrays start at dimension 2, as the file does. `counts` is how many initial numbers each has."""
    degrees = np.frexp(polynomials)[1] - 1
    if (j := first_true(counts != degrees)) is not None:
        raise parts.fault(
            j, f"dimension {j + 2} needs {degrees[j]} direction numbers, not {counts[j]}; {checks.RESEND}"
        )
    places = np.arange(1, _MAX_DEGREE + 1)
    is_wrong = (places <= degrees[:, None]) & ((initial >> places > 0) | (initial & 1 == 0))
    if (place := first_true(is_wrong)) is not None:
        j, c = divmod(place, _MAX_DEGREE)
        raise parts.fault(
            j, f"the direction number m_{c + 1} = {initial[j, c]} must be odd and below 2^{c + 1}"
        )
    k = _columns_wanted(parts, n)
    if (len(polynomials) + 1) * k > MAX_NUMBERS:
        raise LinePastLimit.at(
            parts.body[-1].line, f"the matrices would exceed {MAX_NUMBERS} columns in all; give a smaller n"
        )
    columns = sobol_columns(np.append(1, polynomials), np.pad(initial, ((1, 0), (0, 0))), k)
    net = checks.net_of_words(columns << np.uint64(64 - k), k)
    return checks.interlaced(net, parts.value("interlacing", 1))


def _columns_wanted(parts: Parts, n: int | None) -> int:
    if "k" in parts.header:
        k = parts.value("k")
        if not 1 <= k <= INDEX_BITS:
            raise parts.fault("k", f"k = {k} must lie between 1 and {INDEX_BITS}, for 2^k points")
        parts.check_n("k", 1 << k, n)
        return k
    if n is None:
        return DEFAULT_COLUMNS
    if n.bit_count() > 1:
        raise InvalidRequest(f"n = {n} must be a power of 2 for Sobol' points")
    return n.bit_length() - 1
