"""Generator files in and out: LDData's formats, LatNet Builder's output, bare columns and JSON."""

import re
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import orjson

from lowdisc.common import budget
from lowdisc.errors import FileNeedsFormat, InvalidRequest, PastLimit
from lowdisc.formats.generators import older_latnet
from lowdisc.formats.generators.citation import citation
from lowdisc.formats.generators.direction_numbers import read_sobol, read_soboljk
from lowdisc.formats.generators.json_files import read_json
from lowdisc.formats.generators.lattices import read_lattice, read_plattice
from lowdisc.formats.generators.matrices import read_bare_matrices, read_dnet
from lowdisc.formats.generators.rows import GeneratorSheet, LineError, read_sheet
from lowdisc.formats.text import decode
from lowdisc.generators import INDEX_BITS, Generator, Lattice, PolynomialLattice, PrimeNet
from lowdisc.generators.binary_net import BinaryNet
from lowdisc.generators.interlacing import interlace
from lowdisc.generators.rule import Rule

FORMATS = ("lattice", "dnet", "col", "dnet-msb", "plattice", "soboljk", "sobol", "json")
MAX_FILE_BYTES = 64 << 20

_QMCPY_BITS = 63
"""QMCPy fails on a net with more rows, unless it is told to expect them."""
_MATRICES = "# one matrix on each line, by columns, top row most significant"

# JSON allows no comment or fence above it, but its own parser gives the clearer message.
_JSON_START = re.compile(r"(?:\s*+(?://|#|```).*+)*+\s*+[{\[]")
_LDDATA_NAME = re.compile(
    r"(lattice|sobol)$|(dnet|plattice|soboljk|shiftmod1|dshift|nuscramble|lmscramble)\b"
)
_LATNET_COMMENTS = {
    "parameters for a lattice rule": "lattice",
    "parameters for a polynomial lattice rule": "plattice",
    "parameters for a digital net": "dnet",
    "parameters for sobol points": "soboljk",
    "parameters m_": "sobol",
    "initial direction numbers m_": "sobol",
}


def read_generator(data: bytes | str, *, format: str | None = None, n: int | None = None) -> Generator:
    """The generator that a file defines.

    Args:
        data: The file's bytes, or its text.
        format: One of `FORMATS`, for a file that does not name its own. For matrices without a header,
            `col` says that a column's lowest bit is its top row, `dnet-msb` says that its highest is, and
            `dnet` takes the order that the matrices show.
        n: The number of points, for a file that does not state it.

    Raises:
        InvalidRequest: The file is cut, contradicts itself or the arguments, or would give a degenerate
            net. The message names the line or the JSON field.

    Example:
        >>> read_generator("1\\n5\\n3\\n", n=13).z
        (1, 5, 3)
        >>> read_generator("1 2 4\\n1 3 5\\n", format="col").matrices
        ((4, 2, 1), (4, 6, 5))
    """
    if format is not None and format not in FORMATS:
        raise InvalidRequest(f"format: must be one of {', '.join(FORMATS)}")
    if n is not None and not 2 <= n <= 1 << INDEX_BITS:
        raise InvalidRequest(f"n: must lie between 2 and 2^{INDEX_BITS}")
    if len(data) > MAX_FILE_BYTES:
        raise PastLimit(f"a file may have at most {MAX_FILE_BYTES >> 20} MiB; keep fewer dimensions")
    budget.spend(len(data) * 1e-6)  # With the checks of its matrices.
    text = decode(data)
    if start := _JSON_START.match(text):
        _agreed_format(format, {start[0].count("\n") + 1: "json"})
        return read_json(text, n)
    if format == "json":
        raise LineError.at(1, "the file does not start like JSON; leave format out, or name the file's own")
    if older := older_latnet.recognise(text):
        if format not in older.formats:
            _agreed_format(format, {older.line: older.formats[0]})
        return older.read(n)
    return _read_sheet(read_sheet(text), format, n)


def format_for(file_name: str, format: str | None = None) -> str | None:
    """The `format` in which to read a file of this name: matrices in a `.col` file start at the lowest bit.

    >>> format_for("nxs20m32.col"), format_for("net.txt", "dnet")
    ('col', 'dnet')
    """
    return "col" if format in (None, "dnet") and file_name.lower().endswith(".col") else format


def _read_sheet(sheet: GeneratorSheet, format: str | None, n: int | None) -> Generator:
    lddata = {line: name[0] for line, text in sheet.comments.items() if (name := _LDDATA_NAME.match(text))}
    latnet = {
        line: name
        for line, text in sheet.comments.items()
        for start, name in _LATNET_COMMENTS.items()
        if text.startswith(start)
    }
    # Only LDData's headers start with the base.
    has_base = None if bool(lddata) == bool(latnet) else bool(lddata)
    is_bare = len(sheet.rows[0].values) > 1 and has_base is None
    if format == "col" and not is_bare and not (lddata or latnet):
        raise LineError.at(
            sheet.rows[0].line, "a col file has no header, and a matrix on each line; check the format"
        )
    if format == "dnet-msb" and not is_bare:
        format = "dnet"
    match _agreed_format(format, lddata | latnet) or _format_by_shape(sheet):
        case "col" | "dnet-msb":
            return read_bare_matrices(sheet, n, lowest_first=format == "col")
        case "dnet" if is_bare:
            return read_bare_matrices(sheet, n, lowest_first=None)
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


def _agreed_format(format: str | None, named: dict[int, str]) -> str | None:
    """The one format on which the request and the file's own lines agree."""
    source, remedy = "the request", "leave format out of the request"
    if format == "col":
        source, remedy = "the request or the name .col", "give format dnet-msb, or rename the file"
    for line, name in sorted(named.items()):
        if name not in FORMATS:
            raise LineError.at(line, f"{name} is a randomisation; import the generator, and use a seed")
        if format is None:
            format, source, remedy = name, f"line {line}", "remove the wrong line"
        if name != format:
            raise LineError.at(line, f"this is a {name} file, but {source} says {format}; {remedy}")
    return format


def _format_by_shape(sheet: GeneratorSheet) -> str:
    """Joe and Kuo's first row is always the same. Otherwise only a vector may go unnamed."""
    wide = [sheet.rows[j] for j in np.flatnonzero(sheet.rows.lengths > 2)[:2]]
    if wide and wide[0].values == [2, 1, 0, 1]:
        return "soboljk"
    if len(wide) > 1:
        raise FileNeedsFormat(
            f"line {wide[0].line}: the file does not name its format; give format: dnet for matrices (col "
            "for a .col file), sobol or soboljk for direction numbers, "
            "or write a lattice's vector in one column"
        )
    return "lattice"


def write_lddata(generator: Generator, *, id: str | None = None, names: Sequence[str] = ()) -> str:
    """An LDData file that QMCPy loads. It reads only `lattice` and `dnet`, so rules go out as matrices.

    Comments give Lowdisc's version and, for a constructed generator, its weights and criterion.

    Args:
        generator: A lattice, a polynomial lattice rule or a digital net.
        id: Its id in a service's catalogue. By default that of a generator which came from the client.
        names: Its names there. By default likewise.

    Example:
        >>> write_lddata(Lattice(n=13, dimension=2, z=(1, 5))).splitlines()[-5:]
        ['2 # dimensions', '13 # points', '# the generating vector, from j = 1', '1', '5']
    """
    if not isinstance(generator, Rule):
        raise InvalidRequest(f"generator: {generator.noun} has no vector or matrices; it only serves points")
    notes = citation(
        generator, id or getattr(generator, "id", None), names or getattr(generator, "names", ())
    )
    sizes = [f"{generator.dimension} # dimensions", f"{generator.n} # points"]
    if isinstance(generator, Lattice):
        return _file(["# lattice", *notes, *sizes, "# the generating vector, from j = 1"], generator.z)
    if isinstance(generator, PrimeNet):
        header = [f"{generator.base} # base", *sizes, f"{generator.digits} # digits in a column"]
        return _file(["# dnet", *notes, *header, _MATRICES], generator.matrices)
    if not isinstance(generator, BinaryNet):
        raise InvalidRequest(f"format: LDData has no file for a {generator.kind}; export it as json")
    factor = generator.matrices_per_coordinate
    words = interlace(generator.columns(factor * generator.dimension, generator.n), factor)
    bits = getattr(generator, "bits", len(words) * factor)
    if isinstance(generator, PolynomialLattice):
        notes.append(
            f"# A polynomial lattice rule with modulus {generator.modulus} and interlacing {factor}."
        )
        notes.append("# Use all of its points: the first half of them is not evenly spread.")
    if bits > _QMCPY_BITS:
        notes.append(f"# These are the first {_QMCPY_BITS} of {bits} rows; a double holds 53.")
        bits = _QMCPY_BITS
    header = ["# dnet", *notes, "2 # base", *sizes, f"{bits} # bits in a column"]
    header.append(_MATRICES)
    return _file(header, words.T >> np.uint64(64 - bits))


def _file(header: list[str], components: npt.ArrayLike) -> str:
    """The header's lines, and then a line for each component of a vector or row of a table."""
    table = np.ascontiguousarray(components, np.uint64)
    listed = orjson.dumps(table.reshape(len(table), -1), option=orjson.OPT_SERIALIZE_NUMPY)[2:-2]
    return "\n".join([*header, listed.replace(b"],[", b"\n").replace(b",", b" ").decode(), ""])
