"""A file of numbers as it was read: every column in its place, with its header."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Literal, NamedTuple, Self

import numpy as np
import numpy.typing as npt
from pydantic import Field

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest, PastLimit
from lowdisc.model import Model

MAX_MAGNITUDE = 1e150
"""The limit of every value. Variances are squares, which must be finite too."""

_MAX_REPEATED = 1 << 20
_UNIT = re.compile(r"[(\[].*", re.DOTALL)


class Text(NamedTuple):
    """The first cell of a column that is neither a number nor a missing value."""

    kind: Literal["words", "flags", "labels", "stray"]
    """What the column holds. `flags` are true or false, and are read as 1 or 0. `labels`, such as "run 7",
    are read as their numbers. `stray` text stands in a column of numbers, which therefore cannot be used."""
    row: int
    cell: str


def plain_name(header: str) -> str:
    """A header in lower case, without the unit in brackets after it."""
    return _UNIT.sub("", unicodedata.normalize("NFC", header)).strip().casefold()


@dataclass(frozen=True)
class Upload:
    """A user's table or array, before any column is chosen. `lowdisc.formats.value_files` reads one.

    >>> table = Upload(np.array([[1, 0.5, 7.0], [2, 0.25, np.nan]]), ("run", "gap", "flow (l/s)"))
    >>> table.take(["run", "flow"], missing=True).tolist()
    [[1.0, 7.0], [2.0, nan]]
    """

    numbers: Floats
    """With one to three axes, of which the last is the columns'. NaN stands for missing values and words."""
    names: tuple[str, ...] | None = None
    """The header of each column."""
    text: Mapping[int, Text] = field(default_factory=dict)
    """By place, for the columns that have any."""
    lines: Mapping[int, int] = field(default_factory=dict)
    """The file's line for those rows that a message may have to name."""
    blanks: tuple[int, ...] = ()
    """For each empty line among the rows, the number of rows above it."""
    absent: npt.NDArray[np.bool_] | None = None
    """Where JSON records differ in their keys: for each cell, whether its record lacks the key."""

    @property
    def rows(self) -> Floats:
        """The numbers as a matrix. A vector is one column, and layers lie one below the other."""
        return self.numbers.reshape(-1, self.width)

    @property
    def width(self) -> int:
        return self.numbers.shape[-1] if self.numbers.ndim > 1 else 1

    def name(self, place: int) -> str | None:
        """A column's `plain_name`, or None if the file has no header."""
        return None if self.names is None else plain_name(self.names[place])

    def label(self, place: int) -> int | str:
        """How to ask for a column: by its header if that is its own, and otherwise by its place."""
        header = self.names[place] if self.names else ""
        return header if header and len(self._headers[header]) == 1 else place

    def kind(self, place: int) -> str:
        """`numbers`, or the `Text.kind` of the column."""
        return self.text[place].kind if place in self.text else "numbers"

    @cached_property
    def _headers(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, header in enumerate(self.names or ()):
            places.setdefault(header, []).append(place)
        return places

    @cached_property
    def _plain_headers(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for header, own in self._headers.items():
            places.setdefault(plain_name(header), []).extend(own)
        return places

    def find(self, column: int | str) -> list[int]:
        """The places of the columns with this number or header. If need be, case and units do not count."""
        if isinstance(column, int) and 0 <= column < self.width:
            return [column]
        header = str(column)
        return self._headers.get(header) or self._plain_headers.get(
            unicodedata.normalize("NFC", header).strip().casefold(), []
        )

    def places(self, columns: Sequence[int | str], field: str = "columns") -> list[int]:
        """Where each of these columns is, or an error about `field` unless there is exactly one."""
        places = []
        for column in columns:
            if len(found := self.find(column)) > 1:
                raise InvalidRequest(
                    f"{field}: columns {found[0]} and {found[1]} are both named {column!r}; give the number"
                )
            if not found:
                headers = f", named {', '.join(name[:40] for name in self.names[:20])}" if self.names else ""
                raise InvalidRequest(
                    f"{field}: there is no {column!r}; the array has columns 0 to {self.width - 1}{headers}"
                )
            places += found
        if (repeats := len(places) - len(set(places))) * len(self.rows) > _MAX_REPEATED:
            raise PastLimit(
                f"{field}: {repeats:,} of them repeat another, which would copy over {_MAX_REPEATED:,} "
                "numbers; name each column once"
            )
        return places

    def take(self, columns: Sequence[int | str], field: str = "columns", missing: bool = False) -> Floats:
        """The numbers in some columns, of shape (rows, columns).

        Args:
            columns: Headers, or places from 0.
            field: What the messages blame.
            missing: Whether a missing value is allowed. It is NaN.

        Raises:
            InvalidRequest: For text or an infinite number in these columns, naming the cell.
        """
        places = self.places(columns, field)
        for place in places:
            if self.kind(place) not in ("numbers", "flags"):
                _, row, cell = self.text[place]
                remedy = "correct it, or choose other columns with `columns`"
                if re.fullmatch(r"[+-]?\d{1,3}[.,]\d{3}", cell):
                    remedy = "its mark may separate thousands; save with a decimal point and without grouping"
                raise InvalidRequest(f"{field}: {self.where(row, place)}: {cell!r} is not a number; {remedy}")
        table = self.rows if places == list(range(self.width)) else self.rows[:, places]
        if table.min() >= -MAX_MAGNITUDE and table.max() <= MAX_MAGNITUDE:
            return table
        bad = np.abs(table) > MAX_MAGNITUDE if missing else ~(np.abs(table) <= MAX_MAGNITUDE)
        if bad.any():
            row, j = divmod(int(bad.argmax()), len(places))
            found = "nan (missing)" if np.isnan(table[row, j]) else table[row, j]
            raise InvalidRequest(
                f"{field}: {self.where(row, places[j])} is {found}, but here every number must be finite "
                f"and within ±{MAX_MAGNITUDE:g}; correct that row"
            )
        return table

    def where(self, row: int, place: int) -> str:
        """A cell's position, for a message."""
        column = f", column {self.label(place)!r}" if self.width > 1 else ""
        if row in self.lines:
            return f"line {self.lines[row]} (row {row}, counting from 0){column}"
        return f"row {row} (counting from 0){column}"

    def with_rows(self, count: int) -> Self:
        """The table with `count` rows if the file can be read so, and otherwise as it is.

        Only the number of rows that is due tells a header of numbers from a run, and a failed run's empty
        line from one that means nothing.
        """
        if self.numbers.ndim > 2:
            return self
        rows = self.rows
        if len(rows) == count + 1 and self.names is None:
            return self.with_numeric_header()
        if not self.blanks or len(rows) + len(self.blanks) != count or self.text:
            return self
        if self.width > 1 and (rows == rows.round()).all(axis=0).any():
            return self  # Beside run numbers, an empty line is no run.
        return type(self)(np.insert(rows, self.blanks, np.nan, axis=0), self.names)

    def with_numeric_header(self) -> Self:
        """With the first row as its header, if that is 0, 1, … or rising round numbers, as times are."""
        first, below = self.rows[0], self.rows[1:]
        own = first[int(np.isnan(first[0])) :]
        if self.names is not None or not len(below) or not len(own):
            return self
        if not np.array_equal(own, np.arange(len(own))):
            is_round = np.array_equal(own, own.round(4)) and not np.array_equal(below[0], below[0].round(4))
            even = len(own) > 2 and np.allclose(np.diff(own), own[1] - own[0], rtol=1e-6, atol=0)
            if len(own) < 2 or not (np.diff(own) > 0).all() or not (is_round or even):
                return self
        return replace(
            self,
            numbers=below,
            names=tuple("" if np.isnan(number) else f"{number:.12g}" for number in first),
            text={place: text._replace(row=text.row - 1) for place, text in self.text.items()},
            lines={row - 1: line for row, line in self.lines.items()},
            blanks=(),
        )


class Notes(Model):
    """The fields of an `Upload` that a store keeps beside its numbers."""

    names: tuple[str, ...] | None = None
    text: dict[int, Text] = Field(default_factory=dict)
    lines: dict[int, int] = Field(default_factory=dict)
    blanks: tuple[int, ...] = ()

    @classmethod
    def of(cls, table: Upload) -> Self:
        return cls(names=table.names, text=dict(table.text), lines=dict(table.lines), blanks=table.blanks)

    def check(self, shape: tuple[int, ...]) -> None:
        """Refuse notes that cannot be those of numbers of this shape."""
        width = shape[-1] if len(shape) > 1 else 1
        rows = prod(shape) // width
        if not (
            (self.names is None or len(self.names) == width)
            and all(0 <= place < width and 0 <= text.row < rows for place, text in self.text.items())
            and all(0 <= above <= rows for above in self.blanks)
        ):
            raise InvalidRequest(f"notes: they do not fit an array of the shape {shape}")
