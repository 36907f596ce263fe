"""Reading a file of values or points: npy, JSON, xlsx or delimited text, recognised by its content."""

import re
from collections.abc import Mapping
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from lowdisc.common import budget
from lowdisc.errors import InvalidRequest
from lowdisc.formats import npy
from lowdisc.formats.text import decode
from lowdisc.formats.value_json import read_json
from lowdisc.formats.value_text import read_text
from lowdisc.formats.value_workbooks import read_workbook
from lowdisc.observations.upload import Upload

_ZIP = b"PK\x03\x04"
_JSON = re.compile(r"\s*+[\[{]")
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an xls workbook, or one with a password",
    b"MATLAB ": "a MAT-file",
    b"\x89HDF": "an HDF5 file",
    b"\x1f\x8b": "compressed",
    b"PAR1": "a Parquet file",
}


def read_values(file: bytes | str | PathLike[str]) -> Upload:
    r"""Read a table or an array, and keep every column in its place, with its header.

    The result can be the `values` or the `x` of a fit or an integral, which then chooses the columns.

    Args:
        file: The content of an npy, JSON, xlsx or text file, or its path.

    >>> table = read_values(b"run;status;flow\n1;ok;0,25\n2;crash;NA\n")
    >>> table.names, table.take(["flow"], missing=True).tolist()
    (('run', 'status', 'flow'), [[0.25], [nan]])
    """
    data = file if isinstance(file, bytes) else Path(file).read_bytes()
    if data.startswith(npy.MAGIC):
        return Upload(np.ascontiguousarray(npy.view(data), np.float64))
    for magic, what in _FOREIGN.items():
        if data.startswith(magic):
            raise InvalidRequest(f"the file is {what}; save the numbers as npy, CSV, JSON or xlsx")
    if data.startswith(_ZIP):
        budget.spend(1)  # However small, a workbook may unpack to its limit.
        table = read_workbook(data)
    else:
        budget.spend(len(data) * 1e-7)
        text = decode(data)
        table = read_json(text) if _JSON.match(text) else read_text(text)
    if np.isnan(table.numbers.flat[0]) and np.isnan(table.numbers).all():
        table.take(list(table.text)[-1:] or [0], "the file has no numbers")
    return table


def open_files(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A request's fields, with each path under `values`, `x`, `noise` or `gradients` read, for `localize`.

    A path may also stand for the id in `{"array": …, "columns": […]}`. A file is read once.
    """
    read = cache(read_values)

    def opened(key: str, value: Any) -> Any:
        if key in ("values", "x", "noise", "gradients", "array") and isinstance(
            value, str | bytes | PathLike
        ):
            if (
                key == "array"
                and isinstance(value, str)
                and not Path(value).suffix
                and not Path(value).exists()
            ):
                return value  # The id of a stored array.
            try:
                return read(value if isinstance(value, bytes) else Path(value).resolve())
            except OSError as error:
                raise InvalidRequest(f"{key}: cannot read {value!r}: {error.strerror}") from None
        if key == "fidelities" and isinstance(value, list):
            return [opened("", one) for one in value]
        return {k: opened(k, v) for k, v in value.items()} if isinstance(value, Mapping) else value

    return {key: opened(key, value) for key, value in fields.items()}
