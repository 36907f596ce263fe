"""From the cells of a table, as text, to its columns of numbers."""

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from itertools import chain
from math import nan

import numpy as np
import numpy.typing as npt

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.observations.upload import MAX_MAGNITUDE, Text, Upload

MAX_CELLS = 1 << 24
CHUNK_CELLS = 1 << 16
"""So many cells are held as strings at a time."""

_MAX_TEXT_COLUMNS = 1 << 14
_LONGEST_NUMBER = 400


class SheetCell(IntEnum):
    """What a cell holds."""

    NUMBER = 0
    MISSING = 1
    FLAG = 2
    LABEL = 3
    WORDS = 4
    UNCLEAR = 5
    """A number with a unit, or with a mark that may be decimal or separate thousands."""


_FLAGS = {"true": 1.0, "false": 0.0}
# With a spreadsheet's errors, Fortran's overflowing fields, and the NaNs of C libraries.
_MISSING = re.compile(
    r"|<?n/?a>?|null|none|missing|failed|crashed|[-–—.?]+|\*+|#n/a|#[a-z/0]{1,8}[!?]|##+"
    r"|[+-]?(?:nan[qs]?(?:\(\w*\))?|1\.#(?:ind|[qs]nan)\d*)"
)
_LABEL = re.compile(r"[^\W\d][^\d.,:]{0,30}+(\d{1,9})")
_WITH_UNIT = re.compile(r"[$€£<>~]?[+-]?\d++[.,]\d++(?:e[+-]?\d++)? ?[^\d\s.,:/-]{0,4}+(?:/\w{1,3})?")
# Fortran writes 1.5D+02 or 1.5Q+02, and leaves out the letter before three digits, as in 1.5-102.
_EXPONENT = re.compile(r"(?<=[\d.])[dq](?=[+-]?\d+$)|(?<=\d)(?=[+-]\d{3}$)")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,. '’])\d{3}(?:\1\d{3})*+(?!\1)([.,]\d+)?")
_SIGNS = str.maketrans(
    {"−": "-", "－": "-", "．": ".", "\xa0": " ", "\u202f": " ", "\u2009": " ", "\u200b": None}
)
_DECIMAL = re.compile(r"[+-]?\d*+([.,])\d++(?:[ed][+-]?\d+)?")


def _float(text: str) -> float | None:
    try:
        return None if "_" in text else float(text)
    except ValueError:
        return None


def _plain(cell: str) -> str:
    text = cell.strip()
    return text.translate(_SIGNS).lower() if len(text) <= _LONGEST_NUMBER else "words"


def parse_cell(cell: str, decimal: str = ".") -> tuple[SheetCell, float]:
    """What a cell holds, and its number or NaN.

    `decimal` is the file's decimal mark, which decides only cells such as 1,234 and 1.234.

    >>> [parse_cell(cell)[1] for cell in ("1.5D+02", "0,25", "1,234.5", "****", "TRUE")]
    [150.0, 0.25, 1234.5, nan, 1.0]
    """
    if decimal == "." and (number := _float(cell)) is not None:
        return SheetCell.NUMBER if number == number else SheetCell.MISSING, number
    text = _plain(cell)
    if _MISSING.fullmatch(text):
        return SheetCell.MISSING, nan
    if text in _FLAGS:
        return SheetCell.FLAG, _FLAGS[text]
    if grouped := _GROUPED.fullmatch(text):
        mark = grouped[1]
        if grouped[2] or mark not in ".," or text.count(mark) > 1:
            text = text.replace(mark, "")
        elif mark != decimal:
            return SheetCell.UNCLEAR, nan
    spelled = text if text.endswith(",") else text.replace(",", ".")
    if (number := _float(spelled)) is None and "." in spelled:
        number = _float(_EXPONENT.sub("e", spelled))
    if number is None:
        number = _float(spelled.replace("d", "e"))
    if number is not None:
        return SheetCell.NUMBER, number
    if label := _LABEL.fullmatch(text):
        return SheetCell.LABEL, float(label[1])
    return SheetCell.UNCLEAR if _WITH_UNIT.fullmatch(text) else SheetCell.WORDS, nan


def decimal_mark(cells: Iterable[str]) -> str:
    """A comma if some of these cells have one that must be decimal, and none has such a point."""
    marks = set()
    for text in map(_plain, cells):
        if grouped := _GROUPED.fullmatch(text):
            marks.add((grouped[2] or " ")[0])
        elif found := _DECIMAL.fullmatch(text):
            marks.add(found[1])
    return "," if marks - {" "} == {","} else "."


class TableBuilder:
    """Collects a table's rows, a block at a time, and decides at the end what each column holds."""

    def __init__(self, width: int, decimal: str = ".") -> None:
        self.width, self.decimal, self.count = width, decimal, 0
        self._blocks: list[Floats] = []
        self._kinds: list[tuple[int, npt.NDArray[np.int8]]] = []
        self._first_text: dict[int, tuple[int, str]] = {}

    def add_numbers(self, block: Floats) -> None:
        """Add rows that need no parsing."""
        self._blocks.append(block)
        self.count += len(block)
        if self.count * self.width > MAX_CELLS:
            raise InvalidRequest(f"a table may have {MAX_CELLS:,} cells; send more numbers as npy")

    def add_cells(self, rows: Sequence[Sequence[str]]) -> None:
        """Add rows of `width` cells each."""
        if self.width > len(rows) and (numbers := self._ordinary([*chain(*rows)])) is not None:
            self.add_numbers(numbers.reshape(len(rows), -1))
            return
        block = np.empty((len(rows), self.width))
        kinds = np.zeros(block.shape, np.int8)
        for place, column in enumerate(zip(*rows, strict=True)):
            if (numbers := self._ordinary(column)) is not None:
                block[:, place] = numbers
                continue
            parsed = {cell: parse_cell(cell, self.decimal) for cell in set(column)}
            kinds[:, place], block[:, place] = zip(*map(parsed.__getitem__, column), strict=True)
            if place not in self._first_text and (text := kinds[:, place] > SheetCell.MISSING).any():
                row = int(text.argmax())
                self._first_text[place] = self.count + row, column[row].strip()[:40]
                if len(self._first_text) > _MAX_TEXT_COLUMNS:
                    raise InvalidRequest(f"a table may have {_MAX_TEXT_COLUMNS:,} columns with text")
        self._kinds.append((self.count, kinds))
        self.add_numbers(block)

    def _ordinary(self, cells: Sequence[str]) -> Floats | None:
        """The numbers in cells that have nothing else, many times as fast as `parse_cell`."""
        joined = "\0".join(cells)
        if "_" in joined or (self.decimal == "," and "." in joined):
            return None
        try:
            return np.array(joined.replace(self.decimal, ".").split("\0"), np.float64)
        except ValueError:
            return None

    def finish(self, names: Sequence[str] | None, lines: Sequence[int] | None = None) -> Upload:
        """The table, without the columns at its right that have neither a header nor a cell."""
        numbers, text = np.concatenate(self._blocks), {}
        if self._first_text:
            places = list(self._first_text)
            kinds = np.zeros((len(numbers), len(places)), np.int8)
            for start, block in self._kinds:
                kinds[start : start + len(block)] = block[:, places]
            for place, own in zip(places, kinds.T, strict=True):
                text[place] = _classify(numbers[:, place], own, *self._first_text[place])
        faulty = {found.row for found in text.values()}
        if not (numbers.min() >= -MAX_MAGNITUDE and numbers.max() <= MAX_MAGNITUDE):
            gaps = np.isnan(numbers)
            for bad in (gaps, np.abs(numbers) > MAX_MAGNITUDE):
                faulty |= set(bad.argmax(axis=0)[bad.any(axis=0)].tolist())
            used = np.array(~gaps.all(axis=0))
            used[list(text)] = True
            used |= np.array([bool(name) for name in names]) if names else False
            width = len(used) - int(used[::-1].argmax())
            numbers, names = np.ascontiguousarray(numbers[:, :width]), names and names[:width]
        return Upload(
            numbers[:, 0] if numbers.shape[1] == 1 else numbers,
            tuple(names) if names else None,
            text,
            {row: lines[row] for row in sorted(faulty)} if lines else {},
        )


def _classify(numbers: Floats, kinds: npt.NDArray[np.int8], row: int, cell: str) -> Text:
    """What a column with text holds. Unless it is flags or labels, the text's `numbers` are made NaN."""
    counts = np.bincount(kinds, minlength=len(SheetCell))
    numeric = counts[SheetCell.NUMBER] + counts[SheetCell.UNCLEAR]
    filled = np.count_nonzero(~np.isnan(numbers) | (kinds > SheetCell.MISSING))
    if counts[SheetCell.FLAG] == filled:
        return Text("flags", row, cell)
    if counts[SheetCell.LABEL] == filled:
        return Text("labels", row, cell)
    numbers[kinds != SheetCell.NUMBER] = nan
    # Notes may happen to be a number now and then.
    return Text("stray" if 10 * numeric > filled else "words", row, cell)
