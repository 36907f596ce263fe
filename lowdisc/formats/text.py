"""From a file's bytes to its lines, cells or JSON, for tables of values and generator files alike.

Everything here takes time in proportion to the length of its input.
"""

import csv
import json
import re
from collections import Counter
from typing import Any

from charset_normalizer import from_bytes
from pydantic_core import from_json

from lowdisc.errors import InvalidRequest

BLANKS = " "
"""The separator that stands for any run of white space."""

COMMENT = re.compile(r"#(?!N/A|[A-Z/0]{1,8}[!?])|%|//")
"""What starts a comment. A spreadsheet's error cells, such as #N/A, do not: they stand for lost numbers."""

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def decode(data: bytes | str) -> str:
    r"""The text of a file in UTF-8, Windows-1252 or, after a byte order mark, UTF-16 or UTF-32.

    Every line ending becomes "\n".

    >>> decode(b"Temp\xe9rature\r\n20.5\r\n")
    'Température\n20.5\n'
    """
    if isinstance(data, bytes):
        # A table has too few words for statistics on its language, which take "µm" for Chinese. With
        # nothing to sample, the first encoding that is valid wins.
        found = from_bytes(
            data, steps=1, chunk_size=1, threshold=100, cp_isolation=_ENCODINGS, preemptive_behaviour=False
        )
        data = str(found.best() or "\0")
    if "\0" in data:
        raise InvalidRequest(
            "the file is binary, damaged, or UTF-16 without a byte order mark; save it as UTF-8 text"
        )
    text = data.replace("\ufeff", "").rstrip("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def split_cells(line: str, separator: str) -> list[str]:
    """The cells of one line, without their quotes. Empty cells are kept, and so are blanks around a cell.

    >>> split_cells('1.5,,"a, b"', ","), split_cells('  "run 1"   2.5 ', BLANKS)
    (['1.5', '', 'a, b'], ['run 1', '2.5'])
    """
    if '"' not in line:
        return line.split(None if separator == BLANKS else separator)
    line = line.strip().replace("\t", " ") if separator == BLANKS else line
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InvalidRequest(f"the line that begins {line[:30]!r} is not CSV: {error}") from None


def _count_keys(value: Any) -> int:
    """A lower bound: it does not look through lists that begin with a number or a list."""
    if isinstance(value, dict):
        return len(value) + sum(_count_keys(part) for part in value.values() if isinstance(part, dict | list))
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return sum(map(_count_keys, value))
    return 0


def repeated_key(key: str) -> InvalidRequest:
    return InvalidRequest(f"the key {key[:60]!r} stands twice in one JSON object; keep one of them")


def _refuse_duplicates(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise repeated_key(Counter(key for key, _ in pairs).most_common(1)[0][0])


def parse_json(text: bytes | str) -> Any:
    """The value of a JSON text, or `InvalidRequest` if it is malformed or an object has a key twice.

    >>> parse_json('{"y": [1.5, null]}')
    {'y': [1.5, None]}
    """
    try:
        value = from_json(text)
    except ValueError as error:
        raise InvalidRequest(f"this is not valid JSON: {error}") from None
    # Each key has its colon, so the slower parser is needed only if there are colons to spare.
    colons = text.count(b":") if isinstance(text, bytes) else text.count(":")
    if colons > _count_keys(value):
        json.loads(text, object_pairs_hook=_refuse_duplicates, parse_float=len, parse_int=len)
    return value
