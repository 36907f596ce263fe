"""The values above a generator's components, in LDData's layout and in LatNet Builder's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from lowdisc.errors import InvalidRequest
from lowdisc.formats.generators.checks import RESEND
from lowdisc.formats.generators.rows import GeneratorSheet, LineError, LinePastLimit, Row, Rows, first_true
from lowdisc.spaces.requests import MAX_DIMENSION

Layout = tuple[str, ...]
"""The names of a header's values, in order."""

INTERLACED: Layout = ("dimension", "interlacing", "components")
MAX_INTERLACING = 64

_T = TypeVar("_T")


@dataclass(frozen=True)
class Parts:
    """A file's rows, divided into named header values and a row for each component."""

    header: dict[str, Row]
    body: Rows

    def value(self, name: str, default: int = 0) -> int:
        return self.header[name].values[0] if name in self.header else default

    def fault(self, place: str | int, problem: str) -> InvalidRequest:
        """The error for a header value or a component. What neither explains shows at the last line."""
        if isinstance(place, int):
            return LineError.at(self.body[place].line, problem)
        return LineError.at((self.header.get(place) or self.body[-1]).line, problem)

    def check_count(self, implicit: int = 0) -> None:
        """Hold the rows against the header's dimension. The first `implicit` components have no row."""
        if "dimension" not in self.header:
            if len(self.body) + implicit > MAX_DIMENSION:
                line = self.body[MAX_DIMENSION - implicit].line
                raise LinePastLimit.at(line, f"keep at most {MAX_DIMENSION} dimensions")
            return
        wanted = self.value("dimension") * self.value("interlacing", 1)
        found = len(self.body) + implicit
        claim = f"the {wanted} components that line {self.header['dimension'].line} announces"
        if found < wanted:
            last = max(row.line for row in [*self.header.values(), *self.body.between(-1)])
            raise LineError.at(
                last, f"the file ends after {found} of {claim}; {RESEND}, or correct that line"
            )
        if found > wanted:
            raise self.fault(wanted - implicit, f"this is past {claim}; remove it, or correct that line")

    def check_n(self, name: str, stated: int, n: int | None) -> None:
        """Hold the request's `n` against the number of points that the header value `name` implies."""
        if n not in (None, stated):
            raise self.fault(name, contradicted_n(stated, n))

    def column(self) -> list[int]:
        """The one number of each row."""
        if (j := first_true(self.body.lengths != 1)) is not None:
            raise self.fault(
                j,
                f"expected one component but found {len(self.body[j].values)} numbers; "
                "write one on each line, with no thousands separators",
            )
        return self.body.flat()


def contradicted_n(stated: int, n: int | None) -> str:
    return f"the file is for n = {stated}, but the request says n = {n}; leave n out of the request"


def split_header(rows: Rows, layout: Layout, any_base: bool = False) -> Parts:
    """Take the header off the rows, and check the values that every format shares."""
    header = dict(zip(layout, rows, strict=False))
    expected = f"the header is {', '.join(layout)}, one on each line"
    for name, row in header.items():
        if len(row.values) != 1:
            raise LineError.at(row.line, f"expected {name} but found {len(row.values)} numbers; {expected}")
    if len(header) < len(layout):
        raise LineError.at(rows[-1].line, f"the file ends before {layout[len(header)]}; {expected}; {RESEND}")
    parts = Parts(header, rows.between(len(layout)))
    if parts.value("base", 2) != 2 and not any_base:
        raise parts.fault("base", f"the base is {parts.value('base')}, but only 2 is supported; {expected}")
    for name, limit in (("dimension", MAX_DIMENSION), ("interlacing", MAX_INTERLACING)):
        if not 1 <= parts.value(name, 1) <= limit:
            error = LinePastLimit if parts.value(name) else LineError
            raise error.at(header[name].line, f"{name} = {parts.value(name)} must lie between 1 and {limit}")
    product = parts.value("dimension") * parts.value("interlacing", 1)
    if parts.value("components", product) != product:
        raise parts.fault("components", f"expected dimension × interlacing = {product}; correct one of them")
    return parts


def layouts(sheet: GeneratorSheet, has_base: bool | None, *last: str) -> list[Layout]:
    """The headers that a net or a polynomial lattice may have. `has_base` is None if comments don't tell."""
    bases = [("base",), ()] if has_base is None else [("base",) if has_base else ()]
    says_interlaced = any(note.startswith("interlacing factor") for note in sheet.notes.values())
    sizes = [INTERLACED] if says_interlaced else [("dimension",), INTERLACED]
    return [(*base, *size, *last) for size in sizes for base in bases]


def first_that_fits(
    rows: Rows, choices: Sequence[Layout], read: Callable[[Parts], _T], any_base: bool = False
) -> tuple[Parts, _T]:
    """Read the rows with the first layout that leaves no contradiction.

    If none does, the layout that held for most lines is the likeliest, so its error is raised.
    """
    errors = []
    for layout in choices:
        try:
            parts = split_header(rows, layout, any_base)
        except LineError as error:
            errors.append((0, error))
            continue
        try:
            return parts, read(parts)
        except LineError as error:
            errors.append((error.line, error))
    raise max(errors, key=lambda item: item[0])[1]
