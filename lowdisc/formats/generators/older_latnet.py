"""Readers of what LatNet Builder wrote before it took up LDData's layout.

Versions 2.0 to 2.1.2 write `outputMachine.txt`, with a header and matrices of 0 and 1, and `output.txt`, in
words. Version 1, called Lattice Builder, prints `BEST LATTICE: lattice(n, [z])`. A polynomial is written as
its coefficients, from the constant term up.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lowdisc.formats.generators import checks
from lowdisc.formats.generators.direction_numbers import with_joe_kuo_polynomials
from lowdisc.formats.generators.headers import MAX_INTERLACING, Parts, split_header
from lowdisc.formats.generators.misreading import refuse_misread
from lowdisc.formats.generators.rows import LineError, Row, Rows, first_true, read_sheet
from lowdisc.generators import DigitalNet, Generator, Lattice, PolynomialLattice

# A copy of the terminal's output has the search's settings above the result.
_MAX_PREAMBLE = 1 << 14
_START = re.compile(
    r'^[ \t"]*+(?:(?P<machine_net>[0-9]++[\s,;"]*+// Number of columns.*+\s++.*?// Number of rows)'
    r'|(?P<machine_lattice>Ordinary[\s,;"]*+// Construction method)'
    r"|(?P<worded_lattice>Ordinary Lattice - Modulus = |BEST LATTICE: lattice\()"
    r"|(?P<worded_net>(?:Polynomial|Sobol|Explicit) Digital Net - ))",
    re.MULTILINE,
)
_VECTOR = re.compile(
    r"(?:Modulus = |lattice\()([0-9]{1,10})(?:\^([0-9]{1,2}))?(?: - Generating vector =|,) \[([0-9, ]++)\]"
)
_METHOD = re.compile(r'^[ \t"]*+(Polynomial|Sobol|Explicit|LMS)\b(.*)', re.MULTILINE)
_MODULUS = re.compile(r"Modulus = ([01 ]{1,200})")
_MATRIX_SIZE = re.compile(r"Matrix size = ([1-9][0-9]{0,2})x[0-9]")
_WORDS = re.compile(r'^[ \t"]*+(?:[A-Za-z=]|//).*+', re.MULTILINE)
_FORMATS = {"Polynomial": ("plattice", "dnet"), "Sobol": ("sobol", "dnet")}


class OlderOutput(NamedTuple):
    """A file that is recognised as one of these outputs."""

    line: int
    """Where that shows."""
    formats: tuple[str, ...]
    """What a request may call it."""
    read: Callable[[int | None], Generator]
    """Reads it, given the request's n."""


def recognise(text: str) -> OlderOutput | None:
    """The reader of `text`, if it is one of LatNet Builder's older outputs."""
    text = text.replace("\xa0", " ")
    if not (start := _START.search(text, 0, _MAX_PREAMBLE)):
        return None
    line = text.count("\n", 0, start.start()) + 1
    result = "\n" * (line - 1) + text[start.start() :]
    if start["worded_lattice"]:
        return OlderOutput(line, ("lattice",), lambda n: _worded_lattice(result, line, n))
    if start["machine_lattice"]:
        return OlderOutput(line, ("lattice",), lambda n: _machine_lattice(result, n))
    if not (method := _METHOD.search(result)):
        raise LineError.at(line + 5, f"expected the construction method; {checks.RESEND}")
    read = _machine_net if start["machine_net"] else _worded_net
    return OlderOutput(line, _FORMATS.get(method[1], ("dnet",)), lambda n: read(result, method, n))


def _numbers(text: str) -> Rows:
    """The rows above the merit, which ends a result. Lines of words are left out."""
    if (merit := text.find("Merit")) >= 0:
        if text.find("Merit", merit + 1) >= 0:
            raise _several_results(text.count("\n", 0, merit) + 1)
        text = text[: text.rfind("\n", 0, merit) + 1]
    return read_sheet(_WORDS.sub("", text)).rows


def _several_results(line: int) -> LineError:
    return LineError.at(line, "the file holds the results of several runs; keep the one to import")


def _worded_lattice(text: str, line: int, n: int | None) -> Lattice:
    if not (match := _VECTOR.search(text)):
        raise LineError.at(line, f"expected the modulus and [the generating vector]; {checks.RESEND}")
    if _VECTOR.search(text, match.end()):
        raise _several_results(line)
    z = read_sheet("\n" * (line - 1) + match[3].replace(",", " ")).rows.numbers
    return _lattice(Parts({"n": Row(line, [int(match[1]) ** int(match[2] or 1)])}, Rows.single(z, line)), n)


def _machine_lattice(text: str, n: int | None) -> Lattice:
    return _lattice(split_header(_numbers(text), ("n", "dimension", "embedding base", "maximum level")), n)


def _lattice(parts: Parts, n: int | None) -> Lattice:
    parts.check_count()
    parts.check_n("n", parts.value("n"), n)
    return checks.lattice(parts.column(), parts.value("n"), parts.fault)


def _machine_net(text: str, method: re.Match[str], n: int | None) -> Generator:
    """The header, what the construction chose for each component, and then every matrix."""
    layout = ("columns", "rows", "n", "number of matrices", "interlacing")
    parts = split_header(_numbers(text), layout)
    columns, rows, points, count, factor = map(parts.value, layout)
    if not 1 <= columns <= 64 or points != 1 << columns:
        raise parts.fault("n", f"{points} points do not match {columns} columns; correct one of them")
    if not rows or not count or count % factor:
        raise parts.fault("interlacing", f"{count} matrices of {rows} rows do not suit interlacing {factor}")
    has_modulus_row = method[1] == "Polynomial" and not _MODULUS.search(method[2])
    chosen = has_modulus_row + count * (method[1] in _FORMATS)
    if len(parts.body) != chosen + count * rows:
        raise parts.fault(
            "" if parts.body else "interlacing",
            f"the header announces {chosen + count * rows} lines of numbers, but {len(parts.body)} follow; "
            f"{checks.RESEND}",
        )
    parts.check_n("n", points, n)
    generator: Generator
    if method[1] == "Polynomial":
        generator = _polynomial_rule(Parts(parts.header, parts.body.between(0, chosen)), method, factor)
    else:
        generator = _from_digits(Parts(parts.header, parts.body.between(chosen)), rows, factor)
    if generator.n != points:
        raise parts.fault("n", f"the lines below are for n = {generator.n}; correct this line")
    return generator


def _worded_net(text: str, method: re.Match[str], n: int | None) -> Generator:
    """There is no header: the merit shows that the file is whole, and the labels give the interlacing."""
    body, line = _numbers(text), text.count("\n", 0, method.start()) + 1
    if "Merit" not in text:
        raise LineError.at(body[-1].line, f"the file ends before its merit; {checks.RESEND}")
    size = _MATRIX_SIZE.search(method[2])
    rows = int(size[1]) if size else 1
    factor, rest = divmod(len(body), rows * text.count("Coordinate ") or len(body))
    if rest or len(body) % rows or not 1 <= factor <= MAX_INTERLACING:
        raise LineError.at(line, "the coordinates below differ in their number of lines; restore the file")
    parts = Parts({"interlacing": Row(line, [factor]), "n": Row(line, [])}, body)
    generator: Generator
    if method[1] == "Sobol":
        # The first row stands for dimension 1, which has no direction numbers.
        return with_joe_kuo_polynomials(Parts(parts.header, body.between(1)), n)
    if method[1] == "Polynomial":
        generator = _polynomial_rule(parts, method, factor)
    else:
        generator = _from_digits(parts, rows, factor)
    parts.check_n("n", generator.n, n)
    return generator


def _polynomial_rule(parts: Parts, method: re.Match[str], factor: int) -> PolynomialLattice:
    """The modulus is on the method's line, or else in the first row."""
    _check_binary(parts)
    parts.check_count()
    polynomials = [_polynomial("".join(map(str, row.values))) for row in parts.body]
    if in_words := _MODULUS.search(method[2]):
        modulus = _polynomial(in_words[1].replace(" ", ""))
    else:
        modulus, parts = polynomials.pop(0), Parts(parts.header, parts.body.between(1))
    if not polynomials or len(polynomials) % factor:
        raise parts.fault("n", f"expected a modulus and the generating vector; {checks.RESEND}")
    return checks.polynomial_lattice(polynomials, modulus, factor, parts.fault)


def _polynomial(coefficients: str) -> int:
    # A term past x^64 is too high for any rule, and stays so in a number that a message can show.
    return int("0" + coefficients[:65][::-1], 2) | ("1" in coefficients[65:]) << 65


def _from_digits(parts: Parts, rows: int, factor: int) -> DigitalNet:
    """The net of matrices that are written as `rows` lines of zeros and ones each."""
    _check_binary(parts)
    body, bits = parts.body, min(rows, 64)
    checks.check_columns(body.lengths, parts.fault)
    digits = np.array(body.flat(), np.uint64).reshape(len(body) // rows, rows, -1)[:, :bits]
    columns = (digits << np.arange(bits, dtype=np.uint64)[::-1, None]).sum(axis=1)
    by_matrix = Parts(parts.header, Rows.single([0] * len(columns), body.lines[::rows]))
    by_matrix.check_count()
    net = checks.digital_net(columns.tolist(), bits, by_matrix.fault)
    refuse_misread(net, by_matrix.fault, reversal="write each matrix from its top row down")
    return checks.interlaced(net, factor)


def _check_binary(parts: Parts) -> None:
    if max(numbers := parts.body.flat()) > 1:
        place = parts.body.bounds[0] + next(i for i, number in enumerate(numbers) if number > 1)
        raise parts.fault(first_true(parts.body.bounds[1:] > place) or 0, "expected only zeros and ones")
