"""npy files, a piece at a time, so that their size does not matter."""

import io
from collections.abc import Iterator
from math import prod
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from lowdisc.errors import InvalidRequest

MAGIC = np.lib.format.MAGIC_PREFIX
HEADER_BYTES = 10_240
"""No header that NumPy reads is longer."""

_READERS = {(1, 0): np.lib.format.read_array_header_1_0, (2, 0): np.lib.format.read_array_header_2_0}


class Header(NamedTuple):
    """What an npy file says of itself."""

    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype[Any]
    start: int
    """Where the numbers begin."""

    @property
    def size(self) -> int:
        """The numbers' bytes."""
        return prod(self.shape) * self.dtype.itemsize

    def check_size(self, size: int) -> None:
        """Refuse a file that has so many bytes after its header, unless that is right."""
        if size != self.size:
            raise InvalidRequest(
                f"the npy file has {size} bytes for the shape {self.shape} of {self.dtype}; "
                "send it whole and unchanged, as curl's --data-binary does"
            )

    def view(self, numbers: Any) -> npt.NDArray[Any]:
        """The array in a buffer that has all that follows the header. Nothing is copied."""
        self.check_size(len(numbers))
        return np.frombuffer(numbers, self.dtype).reshape(self.shape, order="F" if self.fortran else "C")


def read_header(beginning: bytes | bytearray | memoryview) -> Header:
    """From a file's first `HEADER_BYTES`. It must hold real numbers, on 1 to 3 axes."""
    file = io.BytesIO(beginning[:HEADER_BYTES])
    try:
        shape, fortran, dtype = _READERS[np.lib.format.read_magic(file)](file)
    except (ValueError, KeyError, SyntaxError, TokenError, TypeError):
        raise InvalidRequest("the npy header cannot be read; save the array again with numpy.save") from None
    if dtype.kind not in "fiub":
        raise InvalidRequest(f"the npy file holds {dtype}, not real numbers; save it as float64")
    if not 1 <= len(shape) <= 3 or min(shape) < 1:
        raise InvalidRequest(f"the npy file's shape is {shape}, but it must have 1 to 3 axes, none empty")
    return Header(tuple(map(int, shape)), fortran, dtype, file.tell())


def view(content: Any) -> npt.NDArray[Any]:
    """The array in a whole file's bytes, or in its memory map. Nothing is copied."""
    header = read_header(whole := memoryview(content))
    return header.view(whole[header.start :])


def blocks(array: npt.NDArray[Any], count: int) -> Iterator[npt.NDArray[Any]]:
    """Views that hold the numbers in C order, each at most `count` of them.

    >>> [block.tolist() for block in blocks(np.array([[1, 2], [3, 4], [5, 6]]).T, 2)]
    [[1, 3], [5], [2, 4], [6]]
    """
    if step := count // prod(array.shape[1:]):
        return (array[start : start + step] for start in range(0, len(array), step))
    return (block for row in array for block in blocks(row, count))
