"""Generator files in and out: LDData's formats, LatNet Builder's output, bare columns and JSON."""

import io
import json
import re

import numpy as np
import orjson

from lowdisc.errors import InvalidRequest
from lowdisc.formats.generator_json import read_json
from lowdisc.formats.generator_lattices import read_lattice, read_plattice
from lowdisc.formats.generator_nets import read_dnet, read_sobol, read_soboljk
from lowdisc.formats.generator_rows import LineError, Sheet, read_sheet
from lowdisc.generators import Generator, Lattice, PolynomialLattice
from lowdisc.points.builtin import INDEX_BITS
from lowdisc.points.nets import interlace, net_columns

FORMATS = ("lattice", "dnet", "plattice", "soboljk", "sobol", "json")
MAX_FILE_BYTES = 64 << 20
MAX_LINES = 1_000_000

_QMCPY_BITS = 63
"""QMCPy fails on a net with more rows, unless it is told to expect them."""

_MAX_INDENT = 4096
_JSON_START = re.compile(r"\s*[{\[]")
_LDDATA_NAME = re.compile(
    r"(lattice|sobol)$|(dnet|plattice|soboljk|shiftmod1|dshift|nuscramble|lmscramble)\b"
)
_LATNET_COMMENTS = {
    "parameters for a lattice rule": "lattice",
    "parameters for a polynomial lattice rule": "plattice",
    "parameters for a digital net": "dnet",
    "parameters for sobol points, in jk": "soboljk",
    "parameters m_{j": "sobol",
    "initial direction numbers m_{j": "sobol",
}


def read_generator(data: bytes | str, *, format: str | None = None, n: int | None = None) -> Generator:
    """The generator that a file defines, given its bytes or its text.

    `format` (one of `FORMATS`) and `n` supply what the file leaves out, and must agree with what it says.
    Every fault raises `InvalidRequest`, naming the line or the JSON field.
    """
    if format is not None and format not in FORMATS:
        raise InvalidRequest(f"format: must be one of {', '.join(FORMATS)}")
    if n is not None and not 2 <= n <= 1 << INDEX_BITS:
        raise InvalidRequest(f"n: must lie between 2 and 2^{INDEX_BITS}")
    data = data.encode() if isinstance(data, str) else data
    if len(data) > MAX_FILE_BYTES:
        raise InvalidRequest(f"a file may have at most {MAX_FILE_BYTES >> 20} MiB; keep fewer dimensions")
    file = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors="replace")
    start = _JSON_START.match(file.read(_MAX_INDENT))
    file.seek(0)
    if start:
        _settle(format, {start[0].count("\n") + 1: "json"})
        # All that counts is ASCII, and one wider character would make Python store four bytes for each.
        pieces = (piece.encode("ascii", "replace").decode() for piece in iter(lambda: file.read(1 << 20), ""))
        return read_json("".join(pieces), n)
    if format == "json":
        raise LineError(1, "the file does not start like JSON; leave format out, or name the file's own")
    if max(data.count(b"\n"), data.count(b"\r")) >= MAX_LINES:
        raise LineError(MAX_LINES, f"a file must have fewer than {MAX_LINES} lines; keep fewer dimensions")
    return _read_text(read_sheet(file), format, n)


def _read_text(sheet: Sheet, format: str | None, n: int | None) -> Generator:
    lddata = {line: name[0] for line, text in sheet.comments.items() if (name := _LDDATA_NAME.match(text))}
    latnet = {
        line: name
        for line, text in sheet.comments.items()
        for start, name in _LATNET_COMMENTS.items()
        if text.startswith(start)
    }
    # Only LDData's headers start with the base.
    has_base = None if bool(lddata) == bool(latnet) else bool(lddata)
    match _settle(format, lddata | latnet) or _format_by_shape(sheet):
        case "dnet":
            return read_dnet(sheet, n, has_base)
        case "plattice":
            return read_plattice(sheet, n, has_base)
        case "soboljk":
            return read_soboljk(sheet, n)
        case "sobol":
            return read_sobol(sheet, n)
        case _:
            return read_lattice(sheet, n, named=bool(lddata or latnet))


def _settle(format: str | None, named: dict[int, str]) -> str | None:
    """The one format on which the request and the file's own lines agree."""
    source, remedy = "the request", "leave format out of the request"
    for line, name in sorted(named.items()):
        if name not in FORMATS:
            raise LineError(line, f"{name} is a randomisation; import the generator, and use a seed")
        if format is None:
            format, source, remedy = name, f"line {line}", "remove the wrong line"
        if name != format:
            raise LineError(line, f"this is a {name} file, but {source} says {format}; {remedy}")
    return format


def _format_by_shape(sheet: Sheet) -> str:
    """Joe and Kuo's first row is always the same. Otherwise only a vector may go unnamed."""
    wide = [row for row in sheet.rows if len(row.values) > 2]
    if wide and wide[0].values == (2, 1, 0, 1):
        return "soboljk"
    if len(wide) > 1:
        raise LineError(
            wide[0].line,
            "the file does not name its format; give format: dnet for matrices, sobol or soboljk for "
            "direction numbers, or write a lattice's vector in one column",
        )
    return "lattice"


def write_lddata(generator: Generator) -> str:
    """An LDData file that QMCPy loads. It reads only `lattice` and `dnet`, so rules go out as matrices."""
    dimension = f"{generator.dimension} # dimensions"
    points = f"{generator.n} # points"
    if isinstance(generator, Lattice):
        return _lines(["# lattice", dimension, points, "# the generating vector, from j = 1", *generator.z])
    notes = []
    if isinstance(generator, PolynomialLattice):
        factor, bits = generator.interlacing, (generator.n.bit_length() - 1) * generator.interlacing
        notes.append(
            f"# A polynomial lattice rule with modulus {generator.modulus} and interlacing {factor}."
        )
        notes.append("# Use all of its points: the first half of them is not evenly spread.")
    else:
        factor, bits = 1, generator.bits
    if bits > _QMCPY_BITS:
        notes.append(f"# These are the first {_QMCPY_BITS} of {bits} rows; a double holds 53.")
        bits = _QMCPY_BITS
    words = interlace(net_columns(generator, factor * generator.dimension, generator.n), factor)
    columns = np.ascontiguousarray(words.T >> np.uint64(64 - bits))
    listed = orjson.dumps(columns, option=orjson.OPT_SERIALIZE_NUMPY)[2:-2]
    matrices = listed.replace(b"],[", b"\n").replace(b",", b" ").decode()
    header = ["# dnet", *notes, "2 # base", dimension, points, f"{bits} # bits in a column"]
    return _lines([*header, "# one matrix on each line, by columns, top row most significant", matrices])


def _lines(lines: list[object]) -> str:
    return "".join(f"{line}\n" for line in lines)
