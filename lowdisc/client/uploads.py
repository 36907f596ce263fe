"""Files and arrays on their way to `POST /v1/arrays`, a piece at a time.

NumPy is imported only where it is needed, because a command that sends a file need not wait for it.
"""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lowdisc.client.transport import MAX_BODY, Stream, Transport, path
from lowdisc.errors import InvalidRequest

if TYPE_CHECKING:
    import numpy.typing as npt

_PIECE = 1 << 19
_NPY = b"\x93NUMPY"


def upload_array(transport: Transport, array: "npt.NDArray[Any]", notes: bytes = b"") -> dict[str, Any]:
    """Store real numbers of any type and layout, and return the stored array's JSON."""
    from lowdisc.formats import npy
    from lowdisc.formats.array_writer import Table

    table = Table("npy", array.shape, "float64")
    body = Stream(
        (table.size or 0) + len(notes), lambda: chain(table.chunks(npy.blocks(array, _PIECE // 8)), [notes])
    )
    return dict(transport.json("POST", path("arrays"), {"notes": len(notes) or None}, body))


def _opened(file: Path) -> tuple[bytes | Stream, bytes]:
    """A file as a body, and its first bytes."""

    def pieces() -> Iterator[bytes]:
        with file.open("rb") as stream:
            while piece := stream.read(_PIECE):
                yield piece

    try:
        if file.is_file():
            return Stream(file.stat().st_size, pieces), next(pieces(), b"")
        content = file.read_bytes()  # A pipe can be read only once.
    except OSError as error:
        raise InvalidRequest(f"cannot read {file}: {error.strerror}") from None
    return content, content


def upload_file(transport: Transport, file: Path | bytes) -> dict[str, Any]:
    """Store a file of values. One that is too large for the service to read is read here, and sent as npy."""
    body, beginning = _opened(file) if isinstance(file, Path) else (file, file)
    if len(body) <= MAX_BODY or beginning.startswith(_NPY):
        return dict(transport.json("POST", path("arrays"), body=body))
    from lowdisc.formats.value_files import read_values
    from lowdisc.observations.upload import Notes

    table = read_values(body if isinstance(body, bytes) else file)
    return upload_array(transport, table.numbers, Notes.of(table).model_dump_json().encode())
