"""A generator file's text as rows of exact integers, with the line that each came from."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
import numpy.typing as npt
import orjson

from lowdisc.errors import InvalidRequest, PastLimit
from lowdisc.formats.text import BLANKS, COMMENT, split_cells

MAX_LINES = 1_000_000
MAX_LINE_LENGTH = 4_000_000
MAX_NUMBERS = 4_000_000
MAX_EXACT_FLOAT = 1 << 53
KEEP_LINES = "separate the numbers, and send a file with curl's --data-binary, as -d drops line breaks"
MARK_TITLE = "correct it, or start a title with #"

_MAX_DIGITS = 80
_MAX_COMMENT = 200
_MAX_HEADING_LINES = 1000
# Plain lines are parsed in blocks that stay in the cache. A shorter run is not worth NumPy's overhead.
_SHORTEST_BLOCK, _LONGEST_BLOCK = 256, 1 << 18
_MARK_OTHERS = bytes(byte if byte in b"0123456789 \t\n" else ord("x") for byte in range(256))

# 1,182,667 is three numbers, unless something else separates the line's cells.
_GROUP = re.compile(r"[,\xa0\u202f][0-9]{3}(?![0-9])")
_OTHER_SEPARATOR = re.compile(r'[;\t]|^[0-9]++,? ++[0-9]|"[0-9]{1,3}[,\xa0\u202f][0-9]{3}')
_FLOAT = re.compile(r"\+?[0-9]+(\.[0-9]*)?([eE][+-]?[0-9]{1,2})?")
_PADDING = " \t,;"

Indices = npt.NDArray[np.intp]


class LineError(InvalidRequest):
    """A fault at one line of a file."""

    line = 0

    @classmethod
    def at(cls, line: int, problem: str) -> Self:
        error = cls(f"line {line}: {problem}")
        error.line = line
        return error


class LinePastLimit(LineError, PastLimit):
    """The line at which a file passes a limit."""


class Row(NamedTuple):
    """A line that holds numbers."""

    line: int
    values: list[int]


@dataclass(frozen=True)
class Rows:
    """Rows of any lengths. Row j is `numbers[bounds[j] : bounds[j + 1]]`, and stands on `lines[j]`."""

    numbers: list[int]
    bounds: Indices
    lines: Indices

    @classmethod
    def single(cls, numbers: list[int], lines: npt.ArrayLike) -> Self:
        """A row for each number."""
        return cls(numbers, np.arange(len(numbers) + 1), np.broadcast_to(np.asarray(lines), len(numbers)))

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, j: int) -> Row:
        j = range(len(self))[j]
        return Row(int(self.lines[j]), self.numbers[self.bounds[j] : self.bounds[j + 1]])

    def __iter__(self) -> Iterator[Row]:
        return map(self.__getitem__, range(len(self)))

    def between(self, start: int, stop: int | None = None) -> Self:
        """The rows that a slice from `start` to `stop` would take."""
        start, stop, _ = slice(start, stop).indices(len(self))
        return replace(self, bounds=self.bounds[start : stop + 1], lines=self.lines[start:stop])

    @property
    def lengths(self) -> Indices:
        return np.diff(self.bounds)

    def flat(self) -> list[int]:
        """The numbers of these rows, in order."""
        return self.numbers[self.bounds[0] : self.bounds[-1]]

    def padded(self, width: int) -> npt.NDArray[np.int64]:
        """The first `width` numbers of each row, filled up with 0. Those past 2^62 are given as 2^62."""
        numbers = self.flat()
        try:
            flat = np.array([*numbers, 0], np.int64)
        except OverflowError:
            flat = np.array([min(number, 1 << 62) for number in [*numbers, 0]], np.int64)
        places = np.arange(width)
        starts = self.bounds[:-1, None] - self.bounds[0]
        return flat[np.where(places < self.lengths[:, None], starts + places, -1)]


def first_true(flags: npt.NDArray[np.bool_]) -> int | None:
    """The index of the first flag that is set."""
    return int(flags.argmax()) if flags.any() else None


@dataclass(frozen=True)
class GeneratorSheet:
    """A file's numbers, and its first words in lower case, by line."""

    rows: Rows
    titles: dict[int, str]
    """Lines of text above the first number."""
    comments: dict[int, str]
    """Comments above the first number."""
    notes: dict[int, str]
    """Comments beside and below it."""


def read_sheet(text: str) -> GeneratorSheet:
    """Split a text, whose lines end in \\n, into words and at least one row of non-negative integers."""
    if text.count("\n") >= MAX_LINES:
        raise LinePastLimit.at(MAX_LINES, f"a file must have fewer than {MAX_LINES} lines")
    data = text.encode() if text.endswith("\n") else text.encode() + b"\n"
    marked, reader, start = data.translate(_MARK_OTHERS), _Reader(), 0
    while start < len(data):
        other = marked.find(b"x", start, start + _LONGEST_BLOCK)
        end = marked.rfind(b"\n", start, start + _LONGEST_BLOCK if other < 0 else other) + 1
        if end - start < _SHORTEST_BLOCK:
            end = marked.index(b"\n", max(start, end)) + 1 if end < len(data) else end
            reader.add_lines(data[start:end])
        else:
            reader.add_plain_lines(data[start:end])
        start = end
    return reader.sheet()


class _Reader:
    """Collects a sheet from the top of the file down."""

    def __init__(self) -> None:
        self.line = 0
        self.numbers: list[int] = []
        self.ends: list[Indices | list[int]] = []
        self.lines: list[Indices | list[int]] = []
        self.titles: dict[int, str] = {}
        self.comments: dict[int, str] = {}
        self.notes: dict[int, str] = {}

    def add_plain_lines(self, block: bytes) -> None:
        """Lines of nothing but digits and blanks. With a comma after each number, they are a JSON list."""
        characters = np.frombuffer(block, np.uint8).copy()
        is_digit = characters >= ord("0")
        edges = np.flatnonzero(np.diff(is_digit, prepend=False))
        after_number, widest = edges[1::2], (edges[1::2] - edges[::2]).max(initial=0)
        if widest > _MAX_DIGITS:
            self.add_lines(block)
            return
        ends = after_number.searchsorted(np.flatnonzero(characters == ord("\n")), side="right")
        filled = np.flatnonzero(np.diff(ends, prepend=0))
        self.ends.append(ends[filled] + len(self.numbers))
        self.lines.append(filled + self.line + 1)
        self.line += len(ends)
        characters[after_number[:-1]] = ord(",")
        try:
            numbers = orjson.loads(b"[%b]" % characters.tobytes())
            is_exact = widest < 20 or max(numbers, default=0) < 1 << 64  # orjson rounds what is larger.
        except orjson.JSONDecodeError:  # JSON allows no leading zero.
            is_exact = False
        self._add_numbers(numbers if is_exact else list(map(int, block.split())))

    def add_lines(self, block: bytes) -> None:
        """Lines of any kind."""
        for text in block[:-1].decode().split("\n"):
            self._add_line(text)

    def _add_line(self, text: str) -> None:
        self.line += 1
        content, *comment = COMMENT.split(text, maxsplit=1)
        if len(content) >= MAX_LINE_LENGTH:
            raise LinePastLimit.at(self.line, f"a line must be shorter than {MAX_LINE_LENGTH} characters")
        content, is_near_top = content.strip().strip(_PADDING), self.line <= _MAX_HEADING_LINES
        if not content.strip(_PADDING + '"'):
            pass
        elif is_near_top and not self.numbers and content.lstrip('"')[0].isalpha():
            self.titles[self.line] = _words(content)
        else:
            self._add_numbers(_integers(self.line, content))
            self.ends.append([len(self.numbers)])
            self.lines.append([self.line])
        if comment and is_near_top and self.line not in self.titles:
            (self.notes if self.numbers else self.comments)[self.line] = _words(comment[0])

    def _add_numbers(self, numbers: list[int]) -> None:
        self.numbers += numbers
        if len(self.numbers) > MAX_NUMBERS:
            raise LinePastLimit.at(
                self.line, f"a file may hold at most {MAX_NUMBERS} numbers; keep fewer dimensions"
            )

    def sheet(self) -> GeneratorSheet:
        if self.titles and not self.numbers:
            raise LineError.at(
                min(self.titles), "this is text, and no line of numbers follows; check the file"
            )
        if not self.numbers:
            raise LineError.at(
                self.line, "the file ends before its first number; send the whole file as the body"
            )
        rows = Rows(self.numbers, np.concatenate([[0], *self.ends]), np.concatenate(self.lines))
        return GeneratorSheet(rows, self.titles, self.comments, self.notes)


def _words(text: str) -> str:
    return " ".join(text[:_MAX_COMMENT].split()).strip(_PADDING + '#"').lower()


def _integers(line: int, content: str) -> list[int]:
    if _GROUP.search(content) and _OTHER_SEPARATOR.search(content):
        raise LineError.at(line, "a number seems to have thousands separators; save the file without them")
    cells = split_cells(content, ";" if ";" in content else "," if "," in content else BLANKS)
    is_filled = [bool(cell.strip()) for cell in cells]
    if not any(is_filled):
        raise LineError.at(line, "there are separators but no numbers; remove the line")
    if sum(filled for filled, _ in groupby(is_filled)) > 1:
        raise LineError.at(line, "a cell between two numbers is empty; fill it in, or remove its separator")
    fields = " ".join(cells).split()
    digits = "".join(fields)
    if digits.isascii() and digits.isdigit() and max(map(len, fields)) <= _MAX_DIGITS:
        return list(map(int, fields))
    return [_exact_integer(line, field) for field in fields]


def _exact_integer(line: int, field: str) -> int:
    """An integer in any notation that provably kept all its digits, such as 1.8266700e+05."""
    if len(field) > _MAX_DIGITS:
        raise LineError.at(line, f"{field[:20]!r}… is too long for a number; {KEEP_LINES}")
    if field.isascii() and field.removeprefix("+").isdigit():
        return int(field)
    if not _FLOAT.fullmatch(field) or (value := Decimal(field)) != int(value):
        raise LineError.at(
            line, f"{field!r} is not a non-negative integer; write plain digits, or start a comment with #"
        )
    if int(value.as_tuple().exponent) > 0 or value > MAX_EXACT_FLOAT:
        raise LineError.at(
            line, f"{field} may have been rounded; save the file with integers written in full (format %d)"
        )
    return int(value)
