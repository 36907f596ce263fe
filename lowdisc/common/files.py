"""Writing a file wholly or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import IO


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole. A pipe or a device is written directly."""
    if path.exists() and not path.is_file():
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    partial = target.with_name(f".lowdisc-{token_hex(8)}")
    try:
        file = partial.open("xb")
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}") from None
    try:
        with file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, partial)
            yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
