"""JSON whose long lists are parsed a batch at a time. Parsed whole, it can take 25 times its bytes."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

import numpy as np

from lowdisc.errors import InvalidRequest, PastLimit
from lowdisc.formats.text import parse_json, repeated_key

BATCH = 1 << 16
"""The bytes that are parsed at a time."""
MAX_HELD = 1 << 20
"""The lists and objects within long objects. Those are parsed at once, and kept."""

_DEEPEST = 8
_SPACE = re.compile(rb"[ \t\r\n]*+")
_KEY = re.compile(rb'\s*+("[^"]*+")\s*+:')
_POSITION = re.compile(r"at line (\d+) column (\d+)$")
_STEPS = np.zeros(256, np.int32)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_IS_MARK = np.isin(np.arange(256), list(b'[]{},"'))


class LongList:
    """Stands for a list. Each iteration parses it again."""

    def __init__(self, text: "_Text", parts: list[slice | list[Any]], length: int, has_text: bool) -> None:
        self._text, self._parts, self._length, self.has_text = text, parts, length, has_text

    def batches(self) -> Iterator[list[Any]]:
        """Its items, some at a time. A long one comes alone."""
        return (
            self._text.members(part, b"[%b]") if isinstance(part, slice) else part for part in self._parts
        )

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.batches())

    def __len__(self) -> int:
        return self._length

    def __repr__(self) -> str:
        return "[…]"


class _Text:
    def __init__(self, data: bytes) -> None:
        self._data, self._held = data, 0
        # Every quotation mark that is left begins or ends a string.
        self._plain = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")

    def _at(self, place: int) -> str:
        line, column = self._data.count(b"\n", 0, place) + 1, place - self._data.rfind(b"\n", 0, place)
        return f"at line {line} column {column}"

    def _parse(self, span: slice, around: bytes = b"%b") -> Any:
        """A fault's position is given in the whole text."""
        text = around % self._data[span]

        def in_whole(found: re.Match[str]) -> str:
            above = sum(len(line) + 1 for line in text.split(b"\n")[: int(found[1]) - 1])
            return self._at(max(0, span.start - around.index(b"%") + above + int(found[2]) - 1))

        try:
            return parse_json(text)
        except InvalidRequest as error:
            raise InvalidRequest(_POSITION.sub(in_whole, str(error))) from None

    def members(self, span: slice, around: bytes) -> Any:
        """The list or the object of the members between two commas."""
        if not (found := self._parse(span, around)):
            raise InvalidRequest(f"this is not valid JSON: expected a value {self._at(span.stop)}")
        return found

    def _commas(self, start: int, stop: int) -> tuple[list[int], int]:
        """Of the commas between a container's members: the first and last of each batch, and their count."""
        cuts: list[int] = []
        count = depth = quotes = 0
        for at in range(start, stop, BATCH):
            block = np.frombuffer(self._plain, np.uint8, min(BATCH, stop - at), at)
            places = np.flatnonzero(_IS_MARK.take(block))
            if not (marks := block[places]).size:
                continue
            opened = quotes + np.cumsum(marks == ord('"'), dtype=np.int32)
            outside = opened & 1 == 0
            depths = depth + np.cumsum(_STEPS.take(marks) * outside, dtype=np.int32)
            commas = at + places[(marks == ord(",")) & outside & (depths == 0)]
            cuts += sorted({*commas[:1].tolist(), *commas[-1:].tolist()})
            count, depth, quotes = count + len(commas), int(depths[-1]), int(opened[-1])
        return cuts, count

    def _object(self, spans: list[slice], depth: int) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for span in spans:
            if span.stop - span.start <= BATCH:
                self._held += sum(self._plain.count(mark, span.start, span.stop) for mark in b"[{")
                if self._held > MAX_HELD:
                    raise PastLimit(
                        f"outside long lists, JSON may have {MAX_HELD:,} lists and objects; "
                        "write it as a list of records, or as columns"
                    )
                members = self.members(span, b"{%b}")
            elif key := _KEY.match(self._plain, span.start, span.stop):
                members = {self._parse(slice(*key.span(1))): self.value(key.end(), span.stop, depth + 1)}
            else:
                raise InvalidRequest(f"this is not valid JSON: expected a key {self._at(span.start)}")
            if twice := found.keys() & members.keys():
                raise repeated_key(min(twice))
            found |= members
        return found

    def value(self, start: int, stop: int, depth: int = 0) -> Any:
        first = _SPACE.match(self._data, start, stop).end()  # type: ignore[union-attr]
        opening = self._data[first : first + 1]
        if stop - first <= BATCH or opening not in (b"[", b"{"):
            return self._parse(slice(start, stop))
        last = self._data.rfind(b"]" if opening == b"[" else b"}", first, stop)
        if last < 0 or not _SPACE.fullmatch(self._data, last + 1, stop):
            raise InvalidRequest(
                f"this is not valid JSON: what opens {self._at(first)} is not closed at its end"
            )
        if depth > _DEEPEST:
            raise InvalidRequest(f"the JSON is nested too deeply {self._at(first)}")
        if _SPACE.fullmatch(self._data, first + 1, last):
            return [] if opening == b"[" else {}
        cuts, count = self._commas(first + 1, last)
        spans = [slice(before + 1, after) for before, after in pairwise([first, *cuts, last])]
        if opening == b"{":
            return self._object(spans, depth)
        parts: list[slice | list[Any]] = [
            span if span.stop - span.start <= BATCH else [self.value(span.start, span.stop, depth + 1)]
            for span in spans
        ]
        return LongList(self, parts, count + 1, self._data.find(b'"', first, last) >= 0)


def parse_long_json(data: bytes) -> Any:
    """As `parse_json`, with a `LongList` for each list of over `BATCH` bytes. Its faults show as it is read.

    >>> rows = parse_long_json(b'{"rows": [%b[3]]}' % (b"[1, 2]," * 20_000))["rows"]
    >>> rows, len(rows), next(iter(rows))
    ([…], 20001, [1, 2])
    """
    return _Text(data).value(0, len(data))
