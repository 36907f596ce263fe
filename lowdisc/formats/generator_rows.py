"""The one place where a generator file's text becomes rows of integers."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple, TextIO

from lowdisc.errors import InvalidRequest

MAX_LINE_LENGTH = 4_000_000
MAX_NUMBERS = 4_000_000
MAX_EXACT_FLOAT = 1 << 53
KEEP_LINES = "separate the numbers, and send a file with curl's --data-binary, as -d drops line breaks"
MARK_TITLE = "correct it, or start a title with #"

_MAX_DIGITS = 40
_MAX_COMMENT = 200
_MAX_HEADING_LINES = 1000

# A spreadsheet's error cells, such as #N/A, start like comments but stand for a lost number.
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]{1,8}[!?])|%|//")
_EMPTY_CELL = re.compile(r"[,;]\s*+[,;]")
# 1,182,667 is three numbers, unless something else separates the line's cells.
_GROUP = re.compile(r"[,\xa0\u202f][0-9]{3}(?![0-9])")
_OTHER_SEPARATOR = re.compile(r'[;\t]|^[0-9]++,? ++[0-9]|"[0-9]{1,3}[,\xa0\u202f][0-9]{3}')
_FLOAT = re.compile(r"\+?[0-9]+(\.[0-9]*)?([eE][+-]?[0-9]{1,2})?")
_PLAIN = re.compile(r"[0-9]{1,40}+(?: [0-9]{1,40}+)*+ *+\n")
_PADDING = " \t,;\ufeff\x1a"


class LineError(InvalidRequest):
    """A fault at one line of a file."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(line, problem)
        self.line, self.problem = line, problem

    def __str__(self) -> str:
        return f"line {self.line}: {self.problem}"


class Row(NamedTuple):
    """A line that holds numbers."""

    line: int
    values: tuple[int, ...]
    note: str
    """The comment after them, in lower case."""


@dataclass(frozen=True)
class Sheet:
    """A file's numbers, and the words above them in lower case, by line."""

    rows: list[Row]
    comments: dict[int, str]
    titles: dict[int, str]


def read_sheet(file: TextIO) -> Sheet:
    """Split a file into comments, titles and at least one row of non-negative integers."""
    sheet, room, line = Sheet([], {}, {}), MAX_NUMBERS, 1
    for line, whole in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH), ""), 1):
        if len(whole) == MAX_LINE_LENGTH:
            raise LineError(line, f"a line must be shorter than {MAX_LINE_LENGTH} characters; divide it")
        if _PLAIN.fullmatch(whole):
            row = Row(line, tuple(map(int, whole.split())), "")
        elif not (row := _read_line(sheet, line, whole)).values:
            continue
        room -= len(row.values)
        if room < 0:
            raise LineError(line, f"a file may hold at most {MAX_NUMBERS} numbers; keep fewer dimensions")
        sheet.rows.append(row)
    if not sheet.rows:
        raise LineError(line, "the file ends before its first number; send the whole file as the body")
    return sheet


def _read_line(sheet: Sheet, line: int, whole: str) -> Row:
    """The line's numbers, if it has any. Words above the first number go into the sheet."""
    content, *comment = _COMMENT.split(whole, maxsplit=1)
    note = _words(comment[0]) if comment else ""
    content = content.strip().strip(_PADDING)
    is_heading = not sheet.rows and line <= _MAX_HEADING_LINES
    if not content.strip(_PADDING + '"'):
        if note and is_heading:
            sheet.comments[line] = note
    elif is_heading and content.lstrip('"')[0].isalpha():
        sheet.titles[line] = _words(content)
    else:
        return Row(line, _integers(line, content), note)
    return Row(line, (), note)


def _words(text: str) -> str:
    return " ".join(text[:_MAX_COMMENT].split()).strip(_PADDING + '#"').lower()


def _integers(line: int, content: str) -> tuple[int, ...]:
    if ("," in content or ";" in content) and _EMPTY_CELL.search(content):
        raise LineError(line, "a cell between two numbers is empty; fill it in, or remove its separator")
    if _GROUP.search(content) and _OTHER_SEPARATOR.search(content):
        raise LineError(line, "a number seems to have thousands separators; save the file without them")
    fields = content.replace(",", " ").replace(";", " ").replace('"', " ").split()
    if not fields:
        raise LineError(line, "there are separators but no numbers; remove the line")
    digits = "".join(fields)
    if digits.isascii() and digits.isdigit() and max(map(len, fields)) <= _MAX_DIGITS:
        return tuple(map(int, fields))
    return tuple(_exact_integer(line, field) for field in fields)


def _exact_integer(line: int, field: str) -> int:
    """An integer in any notation that provably kept all its digits, such as 1.8266700e+05."""
    if len(field) > _MAX_DIGITS:
        raise LineError(line, f"{field[:20]!r}… is too long for a number; {KEEP_LINES}")
    if field.isascii() and field.removeprefix("+").isdigit():
        return int(field)
    if not _FLOAT.fullmatch(field) or (value := Decimal(field)) != int(value):
        raise LineError(
            line, f"{field!r} is not a non-negative integer; write plain digits, or start a comment with #"
        )
    if int(value.as_tuple().exponent) > 0 or value > MAX_EXACT_FLOAT:
        raise LineError(
            line, f"{field} may have been rounded; save the file with integers written in full (format %d)"
        )
    return int(value)
