"""Arrays and tables as JSON: nested lists, records, and data frames as pandas and R write them."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from math import prod
from typing import Any

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.formats.lines import blocks
from lowdisc.formats.long_json import LongList, parse_long_json
from lowdisc.formats.value_cells import CHUNK_CELLS, TableBuilder
from lowdisc.observations.upload import MAX_MAGNITUDE, Upload
from lowdisc.observations.values import check_finite, position

MAX_JSON_VALUES = 1 << 23
MAX_FIELDS = 1 << 18
"""The columns of records, or of rows with text."""

_LONGEST_NAME = 200
_RECORD_LINES = re.compile(r"\s*+[^\n]*\}[^\S\n]*+\n\s*+\S")
_NESTING = frozenset((dict, list, LongList))
_TOO_MANY = f"a JSON file may have {MAX_JSON_VALUES:,} values; send more numbers as npy"

Record = dict[str, Any]
List = list[Any] | LongList


def _is_list(value: Any) -> bool:
    return type(value) in (list, LongList)


def _batches(items: List) -> Iterable[list[Any]]:
    return items.batches() if isinstance(items, LongList) else [items]


def _cells(row: Iterable[Any]) -> list[str]:
    return [str(cell).replace("\0", "") for cell in row]


def _table(batches: Iterable[Iterable[Any]], names: Iterable[Any] | None, width: int) -> Upload:
    """From rows of numbers, strings, booleans and nulls. No more than a batch of them is held at a time."""
    if width > MAX_FIELDS:
        raise InvalidRequest(f"a JSON table may have {MAX_FIELDS:,} columns; send more numbers as npy")
    table = TableBuilder(width)
    for rows in map(iter, batches if width else ()):
        while block := list(islice(rows, max(1, CHUNK_CELLS // width))):
            for number, row in enumerate(block, table.count):
                if not _is_list(row) or len(row) != width:
                    raise InvalidRequest(
                        f"row {number} (counting from 0) must be a list of {width}, one for each column"
                    )
            if type(block[0]) is list and set(map(type, chain.from_iterable(block))) <= {float, int}:
                with suppress(OverflowError):
                    table.add_numbers(np.array(block, np.float64))
                    continue
            table.add_cells(list(map(_cells, block)))
    if not table.count:
        raise InvalidRequest("the JSON has no numbers")
    return table.finish([str(name) for name in names] if names else None)


def _fill(out: Floats, value: Any, index: tuple[int, ...]) -> None:
    """Copy nested lists of numbers into their place in an array. A null may stand for a whole list."""
    if not out.ndim or value is None:
        if not (value is None or (isinstance(value, int | float) and not abs(value) > MAX_MAGNITUDE)):
            raise InvalidRequest(f"{position(index)} is {repr(value)[:40]}, not a finite number")
        out[...] = value
        return
    if not _is_list(value) or len(value) != len(out):
        raise InvalidRequest(f"{position(index)} must be a list of {len(out)}, like the first")
    start = 0
    for batch in _batches(value):
        part, start = out[start : start + len(batch)], start + len(batch)
        with suppress(ValueError, TypeError, OverflowError):
            if (numbers := np.array(batch, np.float64)).shape == part.shape:
                part[:] = numbers
                continue
        for row, item in enumerate(batch, start - len(batch)):
            _fill(out[row, ...], item, (*index, row))


def _array(content: List) -> Floats:
    """Nested lists of numbers, whose first members tell the shape."""
    shape: tuple[int, ...] = ()
    inner: Any = content
    while _is_list(inner):
        shape, inner = (*shape, len(inner)), next((item for item in inner if item is not None), None)
    if len(shape) > 3 or 0 in shape:
        raise InvalidRequest(f"expected numbers in lists nested 1 to 3 deep, not the shape {shape}")
    if prod(shape) > MAX_JSON_VALUES:
        raise InvalidRequest(f"by its first row the shape is {shape}, but {_TOO_MANY}")
    _fill(numbers := np.empty(shape), content, ())
    check_finite(numbers, missing=True)
    return numbers


def _flat(record: Record | List, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The cells of a record. Those of inner objects and lists are named as in `x.load` and `y.0`."""
    if len(prefix) > _LONGEST_NAME:
        raise InvalidRequest(
            f"the JSON's field {prefix[:40]!r}… is nested too deeply, or its name is too long"
        )
    for key, value in record.items() if isinstance(record, dict) else enumerate(record):
        if type(value) in _NESTING:
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _from_records(records: Callable[[], Iterable[Any]]) -> Upload:
    """A field that a record lacks is a missing value. The records are gone through again, and not held."""

    def flat() -> Iterator[Record]:
        for number, record in enumerate(records()):
            if not isinstance(record, dict):
                raise InvalidRequest(f"row {number} (counting from 0) must be an object, like the first")
            is_flat = _NESTING.isdisjoint(map(type, record.values()))
            yield record if is_flat else dict(islice(_flat(record), MAX_FIELDS + 1))

    names: dict[str, None] = {}
    count = cells = 0
    for record in flat():
        if not record.keys() <= names.keys():
            names |= dict.fromkeys(record)
        count, cells = count + 1, cells + len(record)
        if len(names) * count > MAX_JSON_VALUES or len(names) > MAX_FIELDS:
            raise InvalidRequest(
                f"the JSON's first {count} records have {len(names)} different fields, too many"
            )
    table = _table([([*map(record.get, names)] for record in flat())], names, len(names))
    if cells == count * len(names):
        return table
    absent = np.fromiter(
        (name not in record for record in flat() for name in names), bool, count * len(names)
    )
    return replace(table, absent=absent.reshape(count, -1))


def _by_row(columns: dict[str, Record]) -> Iterator[Record]:
    """The records of columns whose cells have their rows' keys."""
    keys = dict.fromkeys(chain.from_iterable(columns.values()))
    if len(keys) * len(columns) > MAX_JSON_VALUES:
        raise InvalidRequest(_TOO_MANY)
    return ({"": key} | {name: one[key] for name, one in columns.items() if key in one} for key in keys)


def _with_index(index: Iterable[Any], rows: List) -> Iterator[list[Any]]:
    keys = iter(index)
    for batch in _batches(rows):
        yield [[next(keys), *islice(row, MAX_FIELDS)] if _is_list(row) else row for row in batch]


def _from_object(content: Record) -> Upload:
    parts = content.values()
    first: Any = next(iter(parts), None)
    if _is_list(content.get("columns")) and _is_list(content.get("data")):
        names, rows, index = content["columns"], content["data"], content.get("index", ())
        if _is_list(index) and len(index) == len(rows):
            return _table(_with_index(index, rows), chain([""], names), len(names) + 1)
        return _table(_batches(rows), names, len(names))
    if len(parts) == 1 and _is_list(first):
        table = _from_list(first)
        named = table.numbers.ndim == 1 and table.names is None
        return Upload(table.numbers, tuple(content), table.text) if named else table
    numbered = all(map(str.isdecimal, content))
    if parts and all(isinstance(part, dict) for part in parts):
        if numbered and not all(map(str.isdecimal, first)):
            return _from_records(lambda: ({"": key} | part for key, part in content.items()))
        return _from_records(lambda: _by_row(content))
    if parts and all(_is_list(part) and len(part) == len(first) for part in parts):
        return _from_records(
            lambda: (dict(zip(content, row, strict=True)) for row in zip(*parts, strict=True))
        )
    if parts and numbered:
        return _from_records(lambda: ({"": key, "0": value} for key, value in content.items()))
    raise InvalidRequest("the JSON must be a nested list of numbers, or an object of columns of equal length")


def _from_list(content: List) -> Upload:
    first: Any = next(iter(content), None)
    if isinstance(first, dict):
        return _from_records(lambda: content)
    batches = iter(_batches(content))
    if isinstance(content, LongList) and not content.has_text:
        return Upload(_array(content))
    if _is_list(first) and any(isinstance(cell, str) for cell in first):
        header = all(isinstance(cell, str) and not cell[-1:].isspace() for cell in first) and any(
            cell[:1].isalpha() and cell not in ("NA", "NaN") for cell in first
        )
        return _table(chain([next(batches)[header:]], batches), first if header else None, len(first))

    def as_row(item: Any) -> Any:
        return item if _is_list(item) else [item]

    # Some writers put numbers in strings, or write "NA".
    if any(str in map(type, as_row(item)) for item in content):
        return _table((map(as_row, batch) for batch in batches), None, len(as_row(first)))
    return Upload(_array(content))


def read_json(text: str) -> Upload:
    """The array or table in a JSON text, or in JSON Lines with a record on each line."""
    if sum(map(text.count, ",[{")) > MAX_JSON_VALUES:
        raise InvalidRequest(_TOO_MANY)
    if _RECORD_LINES.match(text):
        joined = (",".join(filter(str.strip, block.split("\n"))) for block in blocks(text))
        text = f"[{','.join(filter(None, joined))}]"
    content = parse_long_json(text.encode())
    return _from_object(content) if isinstance(content, dict) else _from_list(content)
