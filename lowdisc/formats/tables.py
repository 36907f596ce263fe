"""Writes an array as JSON, CSV, npy or raw bytes, block by block. As text, what is not finite is null."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import prod
from typing import Any, Literal

import numpy as np
import numpy.typing as npt
import orjson

TableFormat = Literal["json", "csv", "npy", "raw"]
Chunk = bytes | memoryview

MEDIA_TYPES: dict[TableFormat, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "npy": "application/octet-stream",
    "raw": "application/octet-stream",
}


@dataclass(frozen=True)
class Table:
    """The file that holds an array of shape ([layers,] rows, columns)."""

    format: TableFormat
    shape: tuple[int, ...]
    dtype: Literal["float64", "float32"]
    key: str = "points"
    """Under which JSON holds the array."""

    @property
    def binary(self) -> bool:
        return self.format in ("npy", "raw")

    @property
    def size(self) -> int | None:
        """In bytes, if that is known without printing the numbers."""
        return len(self._opening()) + prod(self.shape) * self._stored.itemsize if self.binary else None

    def chunks(self, blocks: Iterable[npt.NDArray[Any]]) -> Iterator[Chunk]:
        """The file, from 3-d `blocks` in C order, each either some rows of one layer or whole layers."""
        if opening := self._opening():
            yield opening
        rows = 0
        for block in blocks:
            if self.binary:
                yield np.ascontiguousarray(block, self._stored).data.cast("B")
            elif self.format == "csv":
                yield _lines(block)
            else:
                separator = b"" if rows == 0 else b"],[" if rows % self.shape[-2] else b"]],[["
                yield separator + memoryview(_print(block))[3:-3]
            rows += block.shape[0] * block.shape[1]
        if self.format == "json":
            yield b"]" * len(self.shape) + b"}"

    @property
    def _stored(self) -> np.dtype[Any]:
        return np.dtype(self.dtype).newbyteorder("<")

    def _opening(self) -> bytes:
        if self.format == "json":
            return b"{" + orjson.dumps(self.key) + b":" + b"[" * len(self.shape)
        if self.format != "npy":
            return b""
        # NumPy's own padding of this header varies with its version, and these bytes must not.
        text = f"{{'descr': '{self._stored.str}', 'fortran_order': False, 'shape': {self.shape}, }}"
        text += " " * (-(len(text) + 11) % 64) + "\n"
        return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode()


def _print(block: npt.NDArray[Any]) -> bytes:
    """As doubles, so that a float32 reads back exactly whichever of the two types the reader parses into."""
    return orjson.dumps(np.ascontiguousarray(block, np.float64), option=orjson.OPT_SERIALIZE_NUMPY)


def _lines(block: npt.NDArray[Any]) -> memoryview:
    """CSV is the flat JSON list, with a newline for each row's last comma and for the closing bracket."""
    text = np.frombuffer(_print(block.ravel()), np.uint8, offset=1).copy()
    columns = block.shape[-1]
    text[np.flatnonzero(text == ord(","))[columns - 1 :: columns]] = text[-1] = ord("\n")
    return text.data
