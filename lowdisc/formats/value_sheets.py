"""Tables of numbers as text, the way spreadsheets, MATLAB, R and pandas write them."""

import csv
import re
from collections.abc import Iterator

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.observations.matching import is_index
from lowdisc.observations.values import MAX_MAGNITUDE, Upload

MAX_LINES = 1 << 23
MAX_CELLS = 1 << 24
MAX_COLUMNS = 1 << 20

_HEADING_LINES = 100
_CHUNK_CELLS = 1 << 16
# NumPy's reader takes eight bytes for each character of a line.
_PLAIN_CHARACTERS = 1 << 23
_INDEX_HEADERS = {"", "#", "i", "id", "idx", "index", "no", "row", "run", "sample", "unnamed: 0"}
# A spreadsheet's error cells, such as #N/A, start like comments but stand for a lost number.
_NO_DATA = re.compile(r"[\s,;|\x1a]*$|(?:\"\"[,;\t])+\"\"$|\s*(?:#(?!N/A|[A-Z/0]{1,8}[!?]|[,;\t])|%|//)")
_LOST = re.compile(r"#.+|n/?a|nan|null|none|[+-]?inf", re.IGNORECASE)
_UNIT = re.compile(r"\s*(?:[(\[].*[)\]]|-)?\s*")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_DECIMAL_COMMA = re.compile(r",(?!\d{3}\b)")
_TWO_INTEGERS = re.compile(r"\s*[+-]?\d+(?:,(\d+)(?:[eE][+-]?\d+)?)?\s*")
_SPELLINGS = str.maketrans({"−": "-", "D": "e", "d": "e", "\xa0": " "})


def _number(cell: str) -> float | None:
    try:
        return float(cell.translate(_SPELLINGS).replace(",", "."))
    except ValueError:
        return None


def _separator(lines: list[str]) -> str:
    """From the last lines, which are data. A single column has the separator `;`."""
    sample = [re.sub(r'"[^"]*"', "0", line[:2000]) for line in lines[-(len(lines) // 2) :][-200:]]
    for separator in ";\t|":
        if any(separator in line.strip() for line in sample):
            return separator
    # Beside spaces, a comma can only be decimal.
    if not any(re.search(r"\D,|,\D|,\S*[.,]|\.\S*,", line) for line in sample) and " " in sample[-1].strip():
        return " "
    halves = [_TWO_INTEGERS.fullmatch(line) for line in sample]
    fractions = [half[1] for half in halves if half and half[1]]
    if not all(halves) or not fractions:
        return "," if any("," in line for line in sample) else ";"
    heading = [line for line in lines[:_HEADING_LINES] if not _TWO_INTEGERS.fullmatch(line)]
    if heading:
        return "," if "," in heading[-1] else ";"
    if len(fractions) < len(sample) or any(len(f) > 5 or (len(f) > 1 and f[0] == "0") for f in fractions):
        return ";"
    if len(lines) > 3 and all(line.startswith(f"{i},") for i, line in enumerate(lines, lines[0][0] == "1")):
        return ","
    raise InvalidRequest(
        f"a line such as {sample[-1].strip()!r} may be two integers or one number with a decimal comma; "
        "add a header that names each column, or write decimal points"
    )


def _cells(lines: list[str], separator: str) -> Iterator[list[str]]:
    """One row for each line, without the empty cells at its end."""
    for line in lines:
        line = line.strip() if separator == " " else line.rstrip(f"{separator} ")
        if '"' in line:
            yield next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        else:
            yield line.split(None if separator == " " else separator)


def _check_commas(cells: list[str], line: int) -> None:
    """Commas in numbers are decimal, unless they could all separate thousands."""
    commas = [cell.strip() for cell in cells if "," in cell]
    if commas and (any("." in cell for cell in cells) or all(map(_GROUPED.fullmatch, commas))):
        raise InvalidRequest(
            f"from line {line} on: the comma in {commas[0][:30]!r} may separate thousands; "
            "save the numbers with a decimal point and without grouping"
        )


def _plain(lines: list[str], separator: str, width: int) -> Floats | None:
    """The numbers, if NumPy's reader finds nothing else. It is several times as fast as `_convert`."""
    text = "\n".join(lines)
    if len(text) > _PLAIN_CHARACTERS:
        return None
    if separator != "," and "." not in text and _DECIMAL_COMMA.search(text):
        lines = text.replace(",", ".").split("\n")
    try:
        values = np.loadtxt(lines, delimiter=separator.strip(" ") or None, comments=None, ndmin=2)
    except ValueError:
        return None
    return values if values.shape == (len(lines), width) and np.abs(values).max() <= MAX_MAGNITUDE else None


def _convert(rows: list[list[str]], numbers: list[int], first_row: int, margin: int, width: int) -> Floats:
    for row, (line, cells) in enumerate(zip(numbers, rows, strict=True), first_row):
        if len(cells) != width:
            raise InvalidRequest(
                f"line {line} (row {row}, counting from 0) has {len(cells)} cells, but most have {width}; "
                "fill in what is missing, or remove the line"
            )
    flat = [cell for cells in rows for cell in cells[margin:]]
    try:
        values = np.array(flat, np.float64)
    except ValueError:
        _check_commas(flat, numbers[0])
        values = np.array([_number(cell) for cell in flat], np.float64)
    if not (good := np.abs(values) <= MAX_MAGNITUDE).all():
        row, column = divmod(int(good.argmin()), width - margin)
        raise InvalidRequest(
            f"line {numbers[row]} (row {first_row + row}, counting from 0), cell {margin + column + 1}: "
            f"{flat[int(good.argmin())][:30]!r} is not a finite number; correct that row"
        )
    return values.reshape(len(rows), -1)


def _is_heading(cells: list[str], margin: int, width: int) -> bool:
    """Whether a line above the first row of numbers is a title or a header, and not a damaged row."""
    own = [cell.strip() for cell in cells[margin:]]
    if len(own) > 1 and own == ["", *map(str, range(len(own) - 1))]:
        return True
    words = [cell for cell in own if cell and _number(cell) is None and not _LOST.fullmatch(cell)]
    fractions = [cell for cell in own if _number(cell) is not None and not cell.isdigit()]
    if len(cells) != width:
        return bool(words) or not own
    return bool(words) and (not fractions or own[0].lower() in _INDEX_HEADERS) and not words[0][0].isdigit()


def without_index(numbers: Floats, names: list[str] | None) -> Upload:
    """Drop a first or last column that its header calls an index. If out of order, it stays, in front."""
    if names and names[-1].lower() in _INDEX_HEADERS and is_index(numbers[:, -1]):
        numbers, names = np.roll(numbers, 1, axis=1), [names[-1], *names[:-1]]
    if names and len(names) > 1 and names[0].lower() in _INDEX_HEADERS:
        first = numbers[:, 0]
        if (first == first.round()).all() and not (is_index(first) and (np.diff(first) < 0).any()):
            numbers, names = numbers[:, 1:], names[1:]
    return Upload(numbers[:, 0] if numbers.shape[1] == 1 else numbers, tuple(names) if names else None)


def read_sheet(text: str) -> Upload:
    """The numbers below any title and header. One column gives a vector."""
    everything = text.replace("\r\n", "\n").replace("\r", "\n").split("\n", MAX_LINES)
    if len(everything) > MAX_LINES:
        raise InvalidRequest(f"a text file may have {MAX_LINES:,} lines; send more numbers as npy")
    numbers = [i for i, line in enumerate(everything, 1) if line[:1].isdigit() or not _NO_DATA.match(line)]
    lines = [everything[i - 1] for i in numbers]
    if not lines:
        raise InvalidRequest("the file has no numbers; send it as the body, as curl's --data-binary does")
    separator = _separator(lines)
    if len(lines) > 1 and any(len(line) > MAX_COLUMNS < line.count(separator) for line in lines):
        raise InvalidRequest(f"a text file may have {MAX_COLUMNS:,} columns; send more numbers as npy")
    if text.count(separator) > MAX_CELLS and separator != " ":
        raise InvalidRequest(f"a text file may have {MAX_CELLS:,} cells; send more numbers as npy")
    typical = list(_cells(lines[len(lines) // 2 :][:3] + lines[-2:] * (len(lines) > 3), separator))
    width = int(np.bincount([len(cells) for cells in typical]).argmax())
    typical = [cells for cells in typical if len(cells) == width]
    # Columns at the left that are empty, or hold the rows' names.
    margin = next((j for j in range(width) if any(_number(cells[j]) is not None for cells in typical)), 0)

    names, start = None, 0
    for number, cells in enumerate(_cells(lines[:_HEADING_LINES], separator), 1):
        if not any(cells):
            continue
        if not _is_heading(cells, margin, width) or (names and re.search(r"\d\.\d{3}", cells[-1])):
            break
        # R leaves out the header of its row names.
        cells = ["", *cells] if len(cells) == width - 1 and lines[-1].startswith('"') else cells
        if len(cells) == width and not (names and all(map(_UNIT.fullmatch, cells))):
            names = [cell.strip() for cell in cells[margin:]]
        start = number
    if start == len(lines):
        raise InvalidRequest(f"the file has no numbers below its header, {lines[-1][:40]!r}")
    blocks, step = [], max(1, _CHUNK_CELLS // width)
    for begin in range(start, len(lines), step):
        part = slice(begin, begin + step)
        if margin or (block := _plain(lines[part], separator, width)) is None:
            block = _convert(
                list(_cells(lines[part], separator)), numbers[part], begin - start, margin, width
            )
        blocks.append(block)
    return without_index(np.concatenate(blocks), names)
