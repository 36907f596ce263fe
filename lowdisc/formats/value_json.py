"""Arrays and tables as JSON: nested lists, records, and data frames as pandas and R write them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from lowdisc.errors import InvalidRequest
from lowdisc.formats.text import parse_json
from lowdisc.formats.value_cells import CHUNK_CELLS, TableBuilder
from lowdisc.observations.upload import Upload
from lowdisc.observations.values import as_numbers

MAX_JSON_VALUES = 1 << 23

_LONGEST_NAME = 200

Record = dict[str, Any]


def _table(rows: list[Any], names: list[Any] | None, width: int) -> Upload:
    """From rows of numbers, strings, booleans and nulls."""
    if not rows or not width:
        raise InvalidRequest("the JSON has no numbers")
    for number, row in enumerate(rows):
        if not isinstance(row, list) or len(row) != width:
            raise InvalidRequest(
                f"row {number} (counting from 0) must be a list of {width}, one for each column"
            )
    table, step = TableBuilder(width), max(1, CHUNK_CELLS // width)
    for begin in range(0, len(rows), step):
        block = rows[begin : begin + step]
        if {type(cell) for row in block for cell in row} <= {float}:
            table.add_numbers(np.array(block))
        else:
            table.add_cells([[str(cell).replace("\0", "") for cell in row] for row in block])
    return table.finish(names and [str(name) for name in names])


def _flat(record: Record | list[Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The cells of a record. Those of inner objects and lists are named as in `x.load` and `y.0`."""
    if len(prefix) > _LONGEST_NAME:
        raise InvalidRequest(
            f"the JSON's field {prefix[:40]!r}… is nested too deeply, or its name is too long"
        )
    for key, value in record.items() if isinstance(record, dict) else enumerate(record):
        if isinstance(value, dict | list):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _from_records(records: list[Record]) -> Upload:
    """A field that a record lacks is a missing value."""
    if any(isinstance(value, dict | list) for record in records for value in record.values()):
        records = [dict(_flat(record)) for record in records]
    names = list(dict.fromkeys(name for record in records for name in record))
    if len(names) * len(records) > MAX_JSON_VALUES:
        raise InvalidRequest(
            f"the JSON's {len(records)} records have {len(names)} different fields, too many"
        )
    table = _table([[record.get(name) for name in names] for record in records], names, len(names))
    if all(len(record) == len(names) for record in records):
        return table
    return replace(table, absent=np.array([[name not in record for name in names] for record in records]))


def _from_object(content: Record) -> Upload:
    parts = list(content.values())
    if isinstance(names := content.get("columns"), list) and isinstance(rows := content.get("data"), list):
        index = content.get("index")
        if isinstance(index, list) and len(index) == len(rows) and all(isinstance(row, list) for row in rows):
            names, rows = ["", *names], [[key, *row] for key, row in zip(index, rows, strict=True)]
        return _table(rows, names, len(names))
    if len(parts) == 1 and isinstance(parts[0], list):
        table = _from_list(parts[0])
        named = table.numbers.ndim == 1 and table.names is None
        return Upload(table.numbers, tuple(content), table.text) if named else table
    if parts and all(isinstance(part, dict) for part in parts):
        if all(map(str.isdecimal, content)) and not all(map(str.isdecimal, parts[0])):
            return _from_records([{"": key} | part for key, part in content.items()])
        records: dict[str, Record] = {}
        for name, column in content.items():
            for key, value in column.items():
                records.setdefault(key, {"": key})[name] = value
        return _from_records(list(records.values()))
    if parts and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return _from_records([dict(zip(content, row, strict=True)) for row in zip(*parts, strict=True)])
    if parts and all(map(str.isdecimal, content)):
        return _from_records([{"": key, "0": value} for key, value in content.items()])
    raise InvalidRequest("the JSON must be a nested list of numbers, or an object of columns of equal length")


def _from_list(content: list[Any]) -> Upload:
    if content and all(isinstance(row, dict) for row in content):
        return _from_records(content)
    first = content[0] if content else None
    if isinstance(first, list) and any(isinstance(cell, str) for cell in first):
        header = all(isinstance(cell, str) and not cell[-1:].isspace() for cell in first) and any(
            cell[:1].isalpha() and cell not in ("NA", "NaN") for cell in first
        )
        return _table(content[header:], first if header else None, len(first))
    try:
        return Upload(as_numbers(content, missing=True))
    except InvalidRequest:
        # Some writers put numbers in strings, or write "NA".
        rows = [row if isinstance(row, list) else [row] for row in content]
        if not any(isinstance(cell, str) for row in rows for cell in row):
            raise
        return _table(rows, None, len(rows[0]))


def read_json(text: str) -> Upload:
    """The array or table in a JSON text, or in JSON Lines with a record on each line."""
    if sum(map(text.count, ",[{")) > MAX_JSON_VALUES:
        raise InvalidRequest(f"a JSON file may have {MAX_JSON_VALUES:,} values; send more numbers as npy")
    if text.lstrip().partition("\n")[0].rstrip().endswith("}"):
        lines = [line for line in text.split("\n") if line.strip()]
        text = f"[{','.join(lines)}]" if len(lines) > 1 else text
    content = parse_json(text)
    return _from_object(content) if isinstance(content, dict) else _from_list(content)
