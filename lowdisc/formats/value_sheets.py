"""The layout of a sheet of cells, from a text file or a workbook: its titles, its header and its rows."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import multimode

from lowdisc.errors import InvalidRequest
from lowdisc.formats.value_cells import SheetCell, TableBuilder, decimal_mark, parse_cell
from lowdisc.observations.run_numbers import run_header
from lowdisc.observations.upload import Upload

HEADING_ROWS = 100
"""The header is looked for in so many rows."""

Row = list[str]

# The layout is judged by so many columns.
_INSPECTED = 256
# The numbers in a header have at most so many characters.
_ROUND = 6
_UNIT = re.compile(r"[GMkcmµn]?(?:m[23²³]?|g|s|N|Nm|Pa|W|J|K|V|A|Hz|bar)|deg|rad")
_WORDY = (SheetCell.FLAG, SheetCell.LABEL, SheetCell.WORDS)


def typical(count: int) -> range:
    """Which of a sheet's `count` rows show what its data look like: some from its lower half."""
    return range(count - 1, count // 2 - 1, -max(1, count // 128))


def _kinds(row: Row) -> list[SheetCell]:
    kinds = [parse_cell(cell)[0] for cell in row[:_INSPECTED]]
    return [SheetCell.NUMBER if kind == SheetCell.UNCLEAR else kind for kind in kinds]


def _are_units(row: Row) -> bool:
    """Whether a row below a header gives units: common ones, repeated, in brackets or with a slash."""
    cells = [cell.strip() for cell in row if cell.strip()]
    if all(map(_UNIT.fullmatch, cells)):
        return True
    return len(set(cells)) < len(cells) or any(cell[0] in "([-%°" or "/" in cell for cell in cells)


class Sheet:
    """Finds the header among a sheet's first rows, and then collects the rows below it.

    Args:
        top: The first `HEADING_ROWS` rows that are not empty.
        sample: The `typical` rows.
        comments: The comments above the data, as cells. The last that fits stands in for a header.
        delimited: False if blanks separate the cells, so that the words of a title are cells too.
    """

    def __init__(
        self, top: Iterable[Row], sample: Sequence[Row], comments: Iterable[Row] = (), delimited: bool = True
    ) -> None:
        self._delimited = delimited
        sample = [row for row in sample if SheetCell.NUMBER in _kinds(row)] or sample
        self.width = max(multimode(map(len, sample)))
        self._sample = [row for row in sample if len(row) == self.width]
        columns = list(zip(*map(_kinds, self._sample), strict=True))
        self._numeric = [
            j
            for j, kinds in enumerate(columns)
            if 0 < 2 * kinds.count(SheetCell.NUMBER) >= sum(k in _WORDY for k in kinds)
        ]
        self._worded = [
            j for j, kinds in enumerate(columns) if j not in self._numeric and max(kinds) in _WORDY
        ]
        self.names: Row | None = None
        self.start = 0
        """How many of the rows are titles and headers."""
        self._header: Row | None = None
        for number, row in enumerate(top, 1):
            if self._is_heading(row):
                self.start = number
                self._consider(row)
            elif number == self.start + 1 > 1 and {*map(str.strip, row), ""} == {"-", ""}:
                self.start = number  # Units, of quantities that have none.
            elif len(row) == self.width and SheetCell.NUMBER in _kinds(row):
                break
        if self.names is None:
            fitting = [row for row in comments if len(row) == self.width and self._is_heading(row)]
            self.names = [cell.strip() for cell in fitting[-1]] if fitting else None
        self.decimal = decimal_mark(cell for row in sample for cell in row[:_INSPECTED])
        self.table = TableBuilder(self.width, self.decimal)
        self.lines = array("i")
        self._short: tuple[int, int] | None = None
        """The line and the length of the shortest row that lacks cells."""

    def _is_heading(self, row: Row) -> bool:
        """Whether a row above the first complete row of numbers is a title or a header, and not a run."""
        kinds = _kinds(row)
        if SheetCell.NUMBER not in kinds and len(row) != self.width:
            return True
        if not self._numeric:
            return self.names is None and any(kind in (SheetCell.LABEL, SheetCell.WORDS) for kind in kinds)
        due = [j for j in self._numeric if j < len(kinds) and kinds[j] != SheetCell.MISSING]
        words = [j for j in due if kinds[j] in _WORDY]
        if not words:
            return self.names is None and not due and any(kind in _WORDY for kind in kinds)
        if self.names is not None and len(row) == self.width:
            return len(words) == len(due) and not re.search(r"\d[.,]\d", row[words[0]])
        # A header may have numbers, as in x1,x2,0.5,1.0. A damaged run has one word, and long numbers.
        numbers = [row[j].strip() for j in due if j != words[0]]
        if len(words) > 1 or len(row) != self.width or all(map(str.isdigit, numbers)):
            return True
        return words[0] == due[0] and all(len(number) <= _ROUND for number in numbers)

    def _consider(self, row: Row) -> None:
        """Take a row for the header, unless it is a title or gives the units of the header above it."""
        names = [cell.strip() for cell in row]
        named = sum(map(bool, names))
        if len(names) == self.width - 1 == named and self._has_row_names(names[0]):
            names.insert(0, "")
        elif self._delimited and len(names) == named > self.width > 1 and " " not in "".join(names):
            self.width, self.names = len(names), None  # Most rows leave out the last cells.
        while len(names) > self.width and not names[-1]:
            names.pop()
        if 1 < len(names) < self.width and not any(cell.strip() for cell in self._sample[0][len(names) :]):
            names += [""] * (self.width - len(names))
        if len(names) != self.width:
            if len(names) > 1 and not any(" " in name for name in names) and self._is_split():
                raise InvalidRequest(
                    f"the header has {len(names)} cells, but the rows have {self.width}: the comma seems to "
                    "separate both cells and decimals; save with decimal points, or with semicolons"
                )
            return
        if self.names is not None:
            before = sum(map(bool, self.names))
            if before >= max(1, len(self._numeric)) and (named < before or _are_units(names)):
                return
        if named > 1 or len(self._numeric) <= 1 or len(row) != self.width or self.width == 2:
            self.names, self._header = names, row

    def _is_split(self) -> bool:
        """Whether the rows are all digits, as they are when numbers were split at their decimal commas."""
        cells = [cell.strip().lstrip("-") for row in self._sample for cell in row[:_INSPECTED]]
        return all(map(str.isdigit, cells)) and max(map(len, cells)) > 2

    def _has_row_names(self, first_header: str) -> bool:
        """Whether the first column has no header because it has the rows' names, as R writes them."""
        if len({row[0] for row in self._sample}) < len(self._sample):
            return False
        whole = [all(row[j].strip().isdigit() for row in self._sample) for j in (0, 1)]
        return 0 in self._worded or (whole[0] and (whole[1] or run_header(first_header) is None))

    def add(self, rows: Iterable[Row], lines: Iterable[int]) -> None:
        """Add rows from below the header, given their lines in the file."""
        kept = []
        for row, line in zip(rows, lines, strict=True):
            if row == self._header:  # Files were joined.
                continue
            if len(row) < self.width:
                if self._short is None or len(row) < self._short[1]:
                    self._short = line, len(row)
                row = row + [""] * (self.width - len(row))
            elif len(row) > self.width:
                # A note in the last column may have the separator in it.
                if self.width - 1 not in self._worded and any(map(str.strip, row[self.width :])):
                    raise self._uneven(line, len(row))
                row = row[: self.width]
            kept.append(row)
            self.lines.append(line)
        if kept:
            self.table.add_cells(kept)

    def _uneven(self, line: int, cells: int) -> InvalidRequest:
        return InvalidRequest(
            f"line {line} has {cells} cells, but most have {self.width}; give it as many, with NA for a "
            "missing value, or start it with # if it is a remark"
        )

    def finish(self, lines: Sequence[int], is_empty: Callable[[int], bool]) -> Upload:
        """The table, given the line of every row with the titles, and a test of the file's other lines."""
        if not self.table.count:
            raise InvalidRequest("the file has no numbers below its header")
        table = self.table.finish(self.names, self.lines)
        if self._short is not None:
            # Only notes may be left off: where a number is due, any cell of the row may be the lost one.
            absent = [j for j in range(self._short[1], table.width) if table.kind(j) in ("numbers", "stray")]
            if (table.rows[:, absent] == table.rows[:, absent]).any():
                raise self._uneven(*self._short)
        span = range(lines[self.start - 1] + 1 if self.start else self.lines[0], self.lines[-1] + 1)
        if not 0 < len(span) - len(self.lines) <= len(self.lines):
            return table
        return replace(table, blanks=tuple(bisect_left(self.lines, line) for line in filter(is_empty, span)))


def is_remark(row: Row) -> bool:
    """Whether a row at the end of a table of several columns is one cell of words, such as "End"."""
    filled = [cell for cell in row if cell.strip()]
    return len(filled) == 1 and filled[0] == row[0] and parse_cell(row[0])[0] == SheetCell.WORDS
