"""A long text's lines, without a string for each: that would take 50 bytes a line."""

from bisect import bisect_right
from collections.abc import Iterator

_BLOCK = 1 << 16


def blocks(text: str, separator: str = "\n") -> Iterator[str]:
    """The text, cut at a separator about every 64,000 characters. Those separators are left out."""
    start = 0
    while (stop := text.find(separator, start + _BLOCK)) >= 0:
        yield text[start:stop]
        start = stop + 1
    yield text[start:]


class Lines:
    r"""Lines that are kept in blocks, of which one is split at a time.

    >>> lines = Lines()
    >>> lines.add("a\nb"), lines.add("c")
    (None, None)
    >>> len(lines), lines[-1], lines.between(1, 9)
    (3, 'c', ['b', 'c'])
    """

    def __init__(self) -> None:
        self.blocks: list[str] = []
        self._starts: list[int] = []
        self._length = 0
        self._split: tuple[int, list[str]] = 0, []

    def add(self, block: str) -> None:
        self.blocks.append(block)
        self._starts.append(self._length)
        self._length += block.count("\n") + 1

    def drop_last(self) -> None:
        self._length -= 1

    def __len__(self) -> int:
        return self._length

    def _around(self, index: int) -> tuple[int, list[str]]:
        """The lines of the block that has this one, after the index of their first."""
        if not 0 <= index - self._split[0] < len(self._split[1]):
            block = bisect_right(self._starts, index) - 1
            self._split = self._starts[block], self.blocks[block].split("\n")
        return self._split

    def __getitem__(self, index: int) -> str:
        first, lines = self._around(index := range(self._length)[index])
        return lines[index - first]

    def between(self, start: int, stop: int) -> list[str]:
        found: list[str] = []
        while (at := start + len(found)) < min(stop, self._length):
            first, lines = self._around(at)
            found += lines[at - first : min(stop, self._length) - first]
        return found
