"""Tables as delimited text, the way spreadsheets, MATLAB, R, pandas, Dakota and Fortran write them."""

import io
import re
from array import array

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.formats.lines import Lines, blocks
from lowdisc.formats.text import BLANKS, COMMENT, split_cells
from lowdisc.formats.value_cells import (
    CHUNK_CELLS,
    MAX_CELLS,
    SheetCell,
    TableBuilder,
    decimal_mark,
    parse_cell,
)
from lowdisc.formats.value_sheets import HEADING_ROWS, Row, Sheet, is_remark, typical
from lowdisc.observations.upload import Upload

MAX_LINES = 1 << 23
MAX_COLUMNS = 1 << 20

# The separator of a single column, which no text contains.
_NONE = "\0"
_INSPECTED_CHARACTERS = 2000
# NumPy's reader takes eight bytes for each character of a line.
_PLAIN_CHARACTERS = 1 << 23
_EMPTY = re.compile(r'[\s,;|]*+$|(?:""[,;\t])++""$')
# "#" before a separator is the header of the run numbers. Rulers and code fences come with pasted tables.
_SKIPPED = re.compile(rf"\s*+(?!#[,;\t])(?:{COMMENT.pattern}|```)|[\s|+:]*+[-=]{{3}}[-=+|:\s]++$")
_NO_DATA = re.compile(f"{_EMPTY.pattern}|{_SKIPPED.pattern}")
_OPEN_QUOTE = re.compile(r'(?:^|[,;\t])"(?:[^"]|"")*+$')
_ODD_QUOTES = re.compile(r'^[^"\n]*+"(?:[^"\n]*+"[^"\n]*+")*+[^"\n]*+$', re.MULTILINE)
_AFTER_NUMBERS = re.compile(r"\s#(?:\s|[a-z])")
_ASTERISKS = re.compile(r"\*{2,}")


def _digits(lines: list[str], separator: str) -> int:
    """How many digits stand in cells that are numbers, if the lines are split so."""
    cells = [cell for line in lines for cell in split_cells(line, separator)]
    numbers = (cell for cell in cells if parse_cell(cell)[0] in (SheetCell.NUMBER, SheetCell.UNCLEAR))
    return sum(map(str.isdigit, "".join(numbers)))


def _separator(lines: Lines) -> str:
    """The separator that makes numbers of the most digits in the typical lines."""
    sample = [lines[i][:_INSPECTED_CHARACTERS] for i in typical(len(lines))]
    sample = sample[: max(8, 8 * _INSPECTED_CHARACTERS // len(sample[0]))]
    bare = [re.sub(r'"[^"]*"', "0", line).strip(" ") for line in sample]
    present = [mark for mark in ";\t|, " if 2 * sum(mark in line for line in bare) >= len(bare)]
    scores = {mark: _digits(sample, mark) for mark in [*present, _NONE]}
    best = max(scores.values())
    for mark in present:
        if mark in ";\t|" and scores[mark] >= 0.6 * best:
            return mark
    heading = [
        line for line in lines.between(0, min(HEADING_ROWS, max(1, len(lines) - 1))) if _is_words(line)
    ]
    if "," in present and heading and heading[-1].count(",") == bare[0].count(",") > 0:
        return ","
    separator = max(scores, key=scores.__getitem__)
    if separator == _NONE or scores[_NONE] < best:
        return separator
    return separator if _are_pairs(lines, bare, heading, separator) else _NONE


def _is_words(line: str) -> bool:
    return parse_cell(re.split(r"[,\s]", line[:100].strip(' "#,'))[0])[0] in (
        SheetCell.WORDS,
        SheetCell.LABEL,
    )


def _are_pairs(lines: Lines, sample: list[str], heading: list[str], separator: str) -> bool:
    """Whether lines such as `3,5` or `1 234.5` are several numbers each, and not one."""
    sample = [line for line in sample if any(map(str.isdigit, line))]
    if not all(separator in line for line in sample):
        return False
    data = lines.between(len(heading), len(heading) + HEADING_ROWS)
    firsts = [line.strip().partition(separator)[0] for line in data]
    numbered = len(data) > 3 and firsts in ([str(i + start) for i in range(len(data))] for start in (0, 1))
    if heading:
        return separator in heading[-1].strip() or (numbered and (separator == BLANKS or "." in sample[0]))
    if separator == BLANKS or any("." in line or line.count(",") > 1 for line in sample):
        return True
    fractions = [line.partition(",")[2] for line in sample]
    if any(len(part) > 5 or (len(part) > 1 and part[0] == "0") for part in fractions):
        return False
    if numbered:
        return True
    raise InvalidRequest(
        f"a line such as {sample[0]!r} may be two integers or one number with a decimal comma; "
        "add a header that names each column, or write decimal points"
    )


def _join_quoted(text: str) -> str:
    """Join the lines of each quoted cell that has line breaks. Comments keep the other lines' numbers."""
    odd = (line for line in _ODD_QUOTES.finditer(text) if not _SKIPPED.match(line[0]))
    joined, done = io.BytesIO(), 0
    for first in odd:
        if _OPEN_QUOTE.search(first[0][-_INSPECTED_CHARACTERS:]) and (last := next(odd, None)):
            row = text[first.start() : last.end()]
            joined.write(
                (text[done : first.start()] + row.replace("\n", " ") + "\n#" * row.count("\n")).encode()
            )
            done = last.end()
    return joined.getvalue().decode() + text[done:]


def _cells(line: str, separator: str) -> Row:
    if separator in (BLANKS, _NONE):
        if "#" in line and '"' not in line:
            line = _AFTER_NUMBERS.split(line, maxsplit=1)[0]
        if "**" in line:  # Fortran's asterisks fill their field, up to the number before it.
            line = _ASTERISKS.sub(r" \g<0> ", line)
    return split_cells(line, separator)


def _comment_cells(line: str, separator: str, width: int) -> Row:
    """A header in a comment may have another separator than the rows."""
    text = line.lstrip().lstrip("#%/").lstrip(" ")
    splits = (_cells(text, mark) for mark in (separator, ",", "\t", BLANKS))
    return next((row for row in splits if len(row) == width), [])


def _plain(lines: list[str], separator: str, sheet: Sheet) -> Floats | None:
    """The numbers, if NumPy's reader finds nothing else. It is several times as fast as `Sheet.add`."""
    text = "\n".join(lines)
    if len(text) > _PLAIN_CHARACTERS:
        return None
    if sheet.decimal == ",":
        if separator == "," or "." in text:
            return None
        lines = text.replace(",", ".").split("\n")
    delimiter = {BLANKS: None, _NONE: ";"}.get(separator, separator)
    try:
        values = np.loadtxt(lines, delimiter=delimiter, comments=None, ndmin=2)
    except ValueError:
        return None
    return values if values.shape == (len(lines), sheet.width) else None


def _is_too_wide(lines: Lines, separator: str) -> bool:
    long = (line for block in lines.blocks if len(block) > MAX_COLUMNS for line in block.split("\n"))
    return any(len(line.split(separator.strip(BLANKS) or None, MAX_COLUMNS)) > MAX_COLUMNS for line in long)


def _one_row(line: str, separator: str) -> Upload | None:
    """A single line of very many numbers, read as if it were a column. None if it has text."""
    table = TableBuilder(1, decimal_mark(_cells(line[:_INSPECTED_CHARACTERS], separator)[:-1]))
    for block in blocks(line.replace("\t", " ") if separator == BLANKS else line, separator):
        if cells := _cells(block, separator):
            table.add_cells([[cell] for cell in cells])
    column = table.finish(None)
    return None if column.text else Upload(column.numbers[None])


def _may_have_numbers(text: str) -> bool:
    """Whether it has a digit, or a word that is read as a number."""
    lowered = (block.lower() for block in blocks(text))
    return any(
        re.search(r"\d", one) or any(map(one.__contains__, ("true", "false", "inf"))) for one in lowered
    )


def _split(text: str) -> tuple[Lines, Lines, "array[int]"]:
    """All lines, those that may have data, and the numbers of these, from 1."""
    everything, lines, numbers = Lines(), Lines(), array("i")
    for block in blocks(_join_quoted(text) if '"' in text else text):
        own, first = block.split("\n"), len(everything) + 1
        kept = [i for i, line in enumerate(own, first) if line[:1].isalnum() or not _NO_DATA.match(line)]
        everything.add(block)
        numbers.extend(kept)
        if kept:
            lines.add(block if len(kept) == len(own) else "\n".join([own[i - first] for i in kept]))
    return everything, lines, numbers


def read_text(text: str) -> Upload:
    """The table below any titles. One column gives a vector."""
    if text.count("\n") >= MAX_LINES:
        raise InvalidRequest(f"a text file may have {MAX_LINES:,} lines; send more numbers as npy")
    if not _may_have_numbers(text):  # It will be refused, and its beginning is enough to say why.
        text = text[: 10 * _INSPECTED_CHARACTERS]
    everything, lines, numbers = _split(text)
    if not lines:
        raise InvalidRequest("the file has no numbers; send it as the body, as curl's --data-binary does")
    separator = _separator(lines)
    if separator != BLANKS and text.count(separator) > MAX_CELLS:
        raise InvalidRequest(f"a text file may have {MAX_CELLS:,} cells; send more numbers as npy")
    if _is_too_wide(lines, separator):
        if len(lines) == 1 and (table := _one_row(lines[0], separator)):
            return table
        raise InvalidRequest(f"a text file may have {MAX_COLUMNS:,} columns; send more numbers as npy")
    while separator != _NONE and len(lines) > 2 and is_remark(_cells(lines[-1], separator)):
        lines.drop_last()
        numbers.pop()
    # Of very wide tables, a few rows must do.
    chosen = typical(len(lines))[: max(3, (1 << 20) // len(lines[-1]))]
    sample = [_cells(lines[i], separator) for i in chosen]
    above = everything.between(max(0, numbers[0] - 1 - HEADING_ROWS), numbers[0] - 1)
    sheet = Sheet(
        (_cells(line, separator) for line in lines.between(0, HEADING_ROWS)),
        sample,
        (_comment_cells(line, separator, len(sample[0])) for line in above if not _EMPTY.match(line)),
        delimited=separator != BLANKS,
    )
    step = max(1, CHUNK_CELLS // sheet.width)
    for begin in range(sheet.start, len(lines), step):
        part, own = lines.between(begin, begin + step), numbers[begin : begin + step]
        if (block := _plain(part, separator, sheet)) is not None:
            sheet.table.add_numbers(block)
            sheet.lines += own
        else:
            sheet.add((_cells(line, separator) for line in part), own)
    return sheet.finish(numbers, lambda line: bool(_EMPTY.match(everything[line - 1])))
