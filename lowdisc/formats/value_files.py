"""Users' files of values or points: npy, JSON or text, recognised by their content."""

import csv
import io
import json
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from pydantic_core import from_json

from lowdisc.errors import InvalidRequest
from lowdisc.formats.value_sheets import read_sheet, without_index
from lowdisc.observations.values import Upload, as_numbers

MAX_JSON_VALUES = 1 << 23
MAX_NUMBERS = 1 << 27

_FOREIGN = {
    b"PK\x03\x04": "a zip archive, such as npz or xlsx",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"MATLAB ": "a MAT-file",
    b"\x89HDF": "an HDF5 file",
    b"\x1f\x8b": "compressed",
    b"PAR1": "a Parquet file",
}
_HEADERS = {(1, 0): np.lib.format.read_array_header_1_0, (2, 0): np.lib.format.read_array_header_2_0}


def _read_npy(data: bytes) -> Upload:
    file = io.BytesIO(data)
    try:
        shape, fortran, dtype = _HEADERS[np.lib.format.read_magic(file)](file)
    except (ValueError, KeyError, SyntaxError, TokenError, TypeError):
        raise InvalidRequest("the npy header cannot be read; save the array again with numpy.save") from None
    if dtype.kind not in "fiub":
        raise InvalidRequest(f"the npy file holds {dtype}, not real numbers; save it as float64")
    if min(shape, default=1) < 1 or prod(shape) > MAX_NUMBERS:
        raise InvalidRequest(
            f"the npy file's shape is {shape}, but it must hold 1 to {MAX_NUMBERS:,} numbers"
        )
    if len(data) - file.tell() != prod(shape) * dtype.itemsize:
        raise InvalidRequest(
            f"the npy file has {len(data) - file.tell()} bytes for the shape {shape} of {dtype}; "
            "send it whole and unchanged, as curl's --data-binary does"
        )
    array = np.frombuffer(data, dtype, offset=file.tell()).reshape(shape, order="F" if fortran else "C")
    return Upload(as_numbers(array))


def _table(rows: Any, names: list[Any], index: Any = None) -> Upload:
    """Rows with named columns. An index of whole numbers goes in front, as it would in CSV."""
    numbers, headers = as_numbers(rows), [str(name) for name in names]
    if numbers.ndim != 2 or numbers.shape[1] != len(headers):
        raise InvalidRequest(
            f"the JSON names {len(headers)} columns, but its data have the shape {numbers.shape}"
        )
    if isinstance(index, list) and len(index) == len(numbers) and all(str(i).isdecimal() for i in index):
        numbers, headers = np.column_stack([np.array(index, float), numbers]), ["", *headers]
    return without_index(numbers, headers)


def _from_object(content: dict[str, Any]) -> Upload:
    """An object with one list in it, or a data frame or series as pandas and R write them."""
    parts = list(content.values())
    if isinstance(content.get("columns"), list) and "data" in content:
        return _table(content["data"], content["columns"], content.get("index"))
    if len(parts) == 1 and isinstance(parts[0], list):
        return _from_json(parts[0])
    if parts and all(isinstance(part, dict) for part in parts):
        index = list(dict.fromkeys(key for part in parts for key in part))
        if len(index) * len(parts) <= MAX_JSON_VALUES:
            return _table([[part.get(key) for part in parts] for key in index], list(content), index)
    elif parts and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return _table([list(row) for row in zip(*parts, strict=True)], list(content))
    elif parts and all(map(str.isdecimal, content)):
        return _table([[part] for part in parts], ["0"], list(content))
    raise InvalidRequest("the JSON must be a nested list of numbers, or an object of columns of equal length")


def _from_json(content: Any) -> Upload:
    if isinstance(content, dict):
        return _from_object(content)
    if not content or not all(isinstance(row, dict) for row in content):
        return Upload(as_numbers(content))
    names = list(content[0])
    for number, row in enumerate(content):
        if row.keys() != content[0].keys():
            raise InvalidRequest(
                f"row {number} (counting from 0) has other fields than the first; fill them in"
            )
    return _table([[row[name] for name in names] for row in content], names)


def read_values(file: bytes | str | Path) -> Upload:
    """The numbers in a file, given its content or its path."""
    data = file if isinstance(file, bytes) else Path(file).read_bytes()
    if data.startswith(np.lib.format.MAGIC_PREFIX):
        return _read_npy(data)
    for magic, what in _FOREIGN.items():
        if data.startswith(magic):
            raise InvalidRequest(f"the file is {what}; save the numbers as npy, CSV or JSON")
    text = data.decode(json.detect_encoding(data), errors="replace")
    if not text.lstrip().startswith(("[", "{")):
        try:
            return read_sheet(text)
        except csv.Error as error:
            raise InvalidRequest(f"the file is not CSV: {error}") from None
    if sum(map(text.count, ",[{")) > MAX_JSON_VALUES:
        raise InvalidRequest(f"a JSON file may have {MAX_JSON_VALUES:,} values; send more numbers as npy")
    try:
        content = from_json(text)
    except ValueError as error:
        raise InvalidRequest(f"the file begins like JSON but is not: {error}") from None
    return _from_json(content)
