"""Readers of the `lattice` and `plattice` formats."""

from collections.abc import Sequence

from lowdisc.errors import InvalidRequest
from lowdisc.formats import generator_checks as checks
from lowdisc.formats.generator_headers import Parts, divide, first_that_fits, layouts
from lowdisc.formats.generator_rows import KEEP_LINES, MARK_TITLE, LineError, Row, Sheet
from lowdisc.generators import Lattice, PolynomialLattice
from lowdisc.spaces.requests import MAX_DIMENSION, MAX_POINTS


def read_lattice(sheet: Sheet, n: int | None, named: bool) -> Lattice:
    """Read a generating vector. A file that is `named` in a comment has its header."""
    has_header = named or _starts_with_header(sheet.rows, n)
    parts = divide(sheet.rows, ("dimension", "n") if has_header else ())
    parts = Parts(parts.header, _one_per_row(parts.body))
    z = parts.column()
    parts.check_count()
    if has_header:
        parts.check_n("n", parts.value("n"), n)
        return checks.lattice(z, parts.value("n"), parts.fault)
    if n is None:
        raise parts.fault(
            0, "the file has no header, so give n, the number of points (or the format, if not a lattice)"
        )
    if not 2 <= n <= MAX_POINTS:
        raise InvalidRequest(f"n = {n} must lie between 2 and {MAX_POINTS} for a lattice")
    if sheet.titles and z[0] != 1:
        raise LineError(max(sheet.titles), f"this may be a title or a damaged z_1; {MARK_TITLE}")
    if len(z) == 1 and z[0] != 1:
        raise parts.fault(0, f"the file holds only the number {z[0]}; {KEEP_LINES}")
    return checks.lattice(z, n, parts.fault)


def _starts_with_header(rows: Sequence[Row], n: int | None) -> bool:
    """Whether the first two numbers are s and n, rather than z_1 and z_2."""
    if len(rows) < 2 or len(rows[0].values) > 1 or len(rows[1].values) > 1:
        return False
    (s,), (points,) = rows[0].values, rows[1].values
    if points == n or "dimensions" in rows[0].note:
        return True
    rest = rows[2:]
    if not rest or max(row.values[-1] for row in rest) >= points:
        return False
    # Vectors start with 1 by convention, so 1, 5, 3 is a vector and 3, 13, 1, 5 is a cut file.
    if s == 1:
        return n is None and [row.values for row in rest] == [(1,)]
    return s == len(rest) or rest[0].values[0] == 1


def _one_per_row(rows: Sequence[Row]) -> Sequence[Row]:
    """Turn a vector on one line, or in two columns j and z_j, into a single column."""
    if len(rows) == 1:
        (row,) = rows
        return [row._replace(values=(value,)) for value in row.values[: MAX_DIMENSION + 1]]
    if not rows or len(rows[0].values) != 2:
        return rows
    for j, row in enumerate(rows, min(rows[0].values[0], 1)):
        if len(row.values) != 2 or row.values[0] != j:
            raise LineError(
                row.line, f"expected two numbers, j = {j} and z_j; restore the line, or give the format"
            )
    return [row._replace(values=row.values[1:]) for row in rows]


def read_plattice(sheet: Sheet, n: int | None, has_base: bool | None) -> PolynomialLattice:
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

    parts, rule = first_that_fits(sheet.rows, layouts(sheet.rows, has_base, "k", "modulus"), read)
    parts.check_n("k", rule.n, n)
    return rule
