"""The loop layout of the point kernels: rows are joined, so that loops are long even in few dimensions."""

from typing import Any

from lowdisc.backend import Array, Backend, DeviceKernel

WIDTH = 256
"""So many values repay the set-up of a vectorised loop, and occupy a GPU's lanes."""


class Segments:
    """A split of a point set into *segments* of `fold` consecutive rows, from row 0 on.

    A segment is a kernel's work item, and has `width` = `fold` × dimension values.
    `fold` is a power of 2, from `least` to a quarter of `count`: with more, tiling would be the main work.
    """

    def __init__(self, backend: Backend, dimension: int, count: int, least: int = 1) -> None:
        self._backend, self._dimension = backend, dimension
        self.fold = max(least, 1 << min((WIDTH - 1) // dimension, count >> 3).bit_length())
        self.bits = self.fold.bit_length() - 1
        self.width = self.fold * dimension

    def tile(self, array: Array) -> Array:
        """From one number for each dimension, on the last axis, to one for each value of a segment."""
        if self.fold == 1:
            return array
        return array[..., None, :].repeat(self.fold, -2).reshape(*array.shape[:-1], self.width)

    def spread(self, array: Array) -> Array:
        """From one number for each row of a segment, to one for each of its values."""
        return self._backend.xp.asarray(array[: self.fold]).repeat(self._dimension)

    def covering(self, start: int, count: int) -> range:
        """The numbers of the segments that hold these rows."""
        return range(start >> self.bits, (start + count - 1 >> self.bits) + 1)

    def launch(self, kernel: DeviceKernel, out: Array, start: int, *arguments: Any) -> None:
        """Fill the contiguous `out`, of shape (replications, count, dimension), from row `start` on.

        The kernel gets `out` flat, then `width`, `begin` and `end`: a replication has the values from
        `begin` to `end`, counted from the start of its first segment.
        """
        replications, count, _ = out.shape
        begin = start % self.fold * self._dimension
        layout = (self.width, begin, begin + count * self._dimension)
        items = replications * len(self.covering(start, count))
        self._backend.launch(kernel, items, out.reshape(-1), *layout, *arguments, cost=self.width)
