"""Readers of the `lattice` and `plattice` formats."""

import numpy as np

from lowdisc.errors import FileNeedsFormat, FileNeedsN, PastLimit
from lowdisc.formats.generators import checks
from lowdisc.formats.generators.headers import Parts, first_that_fits, layouts, split_header
from lowdisc.formats.generators.rows import (
    KEEP_LINES,
    MARK_TITLE,
    GeneratorSheet,
    LineError,
    Rows,
    first_true,
)
from lowdisc.generators import Lattice, PolynomialLattice
from lowdisc.spaces.requests import MAX_POINTS


def read_lattice(sheet: GeneratorSheet, n: int | None, named: bool) -> Lattice:
    """Read a generating vector. A file that is `named` in a comment has its header."""
    has_header = named or _starts_with_header(sheet, n)
    parts = split_header(sheet.rows, ("dimension", "n") if has_header else ())
    parts = Parts(parts.header, _one_per_row(parts.body))
    z = parts.column()
    parts.check_count()
    if has_header:
        parts.check_n("n", parts.value("n"), n)
        return checks.lattice(z, parts.value("n"), parts.fault)
    if n is None:
        raise FileNeedsN(
            f"line {parts.body[0].line}: the file has no header, so give n, the number of points "
            "(or the format, if not a lattice)"
        )
    if not 2 <= n <= MAX_POINTS:
        raise PastLimit(f"n = {n} must lie between 2 and {MAX_POINTS} for a lattice")
    if sheet.titles and z[0] != 1:
        raise LineError.at(max(sheet.titles), f"this may be a title or a damaged z_1; {MARK_TITLE}")
    if len(z) == 1 and z[0] != 1:
        raise parts.fault(0, f"the file holds only the number {z[0]}; {KEEP_LINES}")
    return checks.lattice(z, n, parts.fault)


def _starts_with_header(sheet: GeneratorSheet, n: int | None) -> bool:
    """Whether the first two numbers are s and n, rather than z_1 and z_2."""
    rows = sheet.rows
    if rows.lengths[:2].tolist() != [1, 1]:
        return False
    s, points = rows.numbers[:2]
    if points == n or "dimensions" in sheet.notes.get(rows[0].line, ""):
        return True
    rest = rows.between(2)
    if not rest or max(rest.flat()) >= points:
        return False
    # Vectors start with 1 by convention, so 1, 5, 3 is a vector and 3, 13, 1, 5 is a cut file.
    if s == 1:
        return n is None and rest.flat() == [1]
    return s == len(rest) or rest[0].values[0] == 1


def _one_per_row(rows: Rows) -> Rows:
    """Turn a vector on one line, or in two columns j and z_j, into a single column."""
    if len(rows) == 1:
        return Rows.single(rows.flat(), rows.lines)
    if not rows or len(rows[0].values) != 2:
        return rows
    indices = np.arange(len(rows)) + min(rows[0].values[0], 1)
    if (j := first_true((rows.lengths != 2) | (rows.padded(1)[:, 0] != indices))) is not None:
        raise FileNeedsFormat(
            f"line {rows[j].line}: expected two numbers, j = {indices[j]} and z_j; "
            "restore the line, or give the format"
        )
    return Rows.single(rows.flat()[1::2], rows.lines)


def read_plattice(sheet: GeneratorSheet, n: int | None, has_base: bool | None) -> PolynomialLattice:
    def read(parts: Parts) -> PolynomialLattice:
        k, modulus = parts.value("k"), parts.value("modulus")
        if modulus.bit_length() - 1 != k:
            raise parts.fault(
                "modulus",
                f"the modulus {modulus} does not have the degree k = {k} of line {parts.header['k'].line}; "
                "write it as its value at x = 2, with its leading term",
            )
        z = parts.column()
        parts.check_count()
        return checks.polynomial_lattice(z, modulus, parts.value("interlacing", 1), parts.fault)

    parts, rule = first_that_fits(sheet.rows, layouts(sheet, has_base, "k", "modulus"), read)
    parts.check_n("k", rule.n, n)
    return rule
