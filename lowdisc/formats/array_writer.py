"""Writes an array as JSON, CSV, npy or raw bytes, block by block. As text, what is not finite is null."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, Literal, Self

import numpy as np
import numpy.typing as npt
import orjson

from lowdisc.points.design import ResolvedDesign
from lowdisc.points.inputs import RUN_COLUMN

TableFormat = Literal["json", "csv", "npy", "raw"]
Chunk = bytes | memoryview

MEDIA_TYPES: dict[TableFormat, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "npy": "application/octet-stream",
    "raw": "application/octet-stream",
}
SECONDS_TO_PRINT = 5e-8
"""For one number. Printing holds the interpreter's lock."""


def csv_header(names: Iterable[str]) -> bytes:
    """A line of headers that a spreadsheet shows as text: one that would be a formula gets an apostrophe."""

    def cell(name: str) -> str:
        name = f"'{name}" if name.lstrip().startswith(tuple("=+-@＝＋－＠")) else name
        return name if re.fullmatch(r"[\w.]+", name) else '"{}"'.format(name.replace('"', '""'))

    return ",".join(map(cell, names)).encode() + b"\n"


@dataclass(frozen=True)
class Table:
    """The file that holds an array of shape ([layers,] rows, columns)."""

    format: TableFormat
    shape: tuple[int, ...]
    dtype: Literal["float64", "float32"]
    key: str = "points"
    """Under which JSON holds the array."""
    names: Sequence[str] = ()
    """Of the columns. With them, JSON has `names`, and CSV a header and a first column of run numbers."""
    first_run: int = 0
    runs_a_layer: int = 0
    """Row i of layer r is the run `first_run` + r · this + i."""

    @classmethod
    def of_design(cls, design: ResolvedDesign) -> Self:
        """For a design's points. A run keeps its number in every slice of the design."""
        names = [one.name for one in design.inputs or ()]
        return cls(design.format, design.shape, design.dtype, "points", names, design.start, design.n)

    @property
    def binary(self) -> bool:
        return self.format in ("npy", "raw")

    @property
    def size(self) -> int | None:
        """In bytes, if that is known without printing the numbers."""
        return len(self._opening()) + prod(self.shape) * self._stored.itemsize if self.binary else None

    def chunks(self, blocks: Iterable[npt.NDArray[Any]]) -> Iterator[Chunk]:
        """The file, from 3-d `blocks` in C order, each either some rows of one layer or whole layers.

        For a binary format the blocks may have any shape.
        """
        if opening := self._opening():
            yield opening
        rows = 0
        for block in blocks:
            if self.binary:
                yield np.ascontiguousarray(block, self._stored).data.cast("B")
                continue
            if self.format == "csv":
                lines = _lines(block, block.shape[-1])
                yield self._numbered(lines, rows) if self.names else lines
            else:
                separator = b"" if rows == 0 else b"],[" if rows % self.shape[-2] else b"]],[["
                yield separator + memoryview(_print(block))[3:-3]
            rows += block.shape[0] * block.shape[1]
        if self.format == "json":
            yield b"]" * len(self.shape) + b"}"

    def flat_chunks(self, pieces: Iterable[npt.NDArray[Any]]) -> Iterator[Chunk]:
        """As `chunks`, without `names`, from runs of numbers in C order that may end anywhere in a row."""
        if self.binary:
            yield from self.chunks(pieces)
            return
        yield self._opening()
        width, layer, done = self.shape[-1] if len(self.shape) > 1 else 1, prod(self.shape[-2:]), 0
        for piece in pieces:
            text = bytes(_lines(piece, width, done, layer if self.format == "json" else None))
            done += len(piece)
            if self.format == "json":
                text = text[:-1] if done == prod(self.shape) else text
                text = text.replace(b"\n", b"],[" if len(self.shape) > 1 else b",").replace(b"\f", b"]],[[")
            yield text
        if self.format == "json":
            yield b"]" * len(self.shape) + b"}"

    def _numbered(self, lines: memoryview, before: int) -> bytes:
        """The lines with their run numbers, if so many rows come before them."""
        count, first, step = self.shape[-2], self.first_run, self.runs_a_layer
        return b"".join(
            b"%d,%s" % (first + row // count * step + row % count, line)
            for row, line in enumerate(bytes(lines).splitlines(keepends=True), before)
        )

    @property
    def _stored(self) -> np.dtype[Any]:
        return np.dtype(self.dtype).newbyteorder("<")

    def _opening(self) -> bytes:
        if self.format == "json":
            names = b'"names":%s,' % orjson.dumps(self.names) if self.names else b""
            return b"{" + names + orjson.dumps(self.key) + b":" + b"[" * len(self.shape)
        if self.format == "csv" and self.names:
            return csv_header([RUN_COLUMN, *self.names])
        if self.format != "npy":
            return b""
        # NumPy's own padding of this header varies with its version, and these bytes must not.
        text = f"{{'descr': '{self._stored.str}', 'fortran_order': False, 'shape': {self.shape}, }}"
        text += " " * (-(len(text) + 11) % 64) + "\n"
        return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode()


def _print(block: npt.NDArray[Any]) -> bytes:
    """As doubles, so that a float32 reads back exactly whichever of the two types the reader parses into."""
    return orjson.dumps(np.ascontiguousarray(block, np.float64), option=orjson.OPT_SERIALIZE_NUMPY)


def _lines(block: npt.NDArray[Any], width: int, before: int = 0, layer: int | None = None) -> memoryview:
    """CSV is the flat JSON list, with a newline in place of the comma that ends each row.

    So many numbers come `before` these. If a `layer` has so many, a form feed ends each.
    """
    text = np.frombuffer(_print(block.ravel()), np.uint8, offset=1).copy()
    text[-1] = ord(",")
    ends = np.flatnonzero(text == ord(","))
    text[ends[(-before - 1) % width :: width]] = ord("\n")
    if layer:
        text[ends[(-before - 1) % layer :: layer]] = ord("\f")
    return text.data
