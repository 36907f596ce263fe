"""Reading Redis's append-only log, to cut off what a power cut has torn and to find other damage.

The log is a base file and incremental files, which a manifest lists. Each is a series of commands in RESP.
Redis acknowledges a change only once its command, or its whole MULTI … EXEC, is synced. So what follows the
last whole change was never acknowledged.

Redis cannot be left to find that point. It refuses zeros, loads a torn value that zeros have filled up, and
takes a damaged length for the end of the file.
"""

import mmap
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from lowdisc.errors import Unavailable
from lowdisc_workers.store.database import log

FOLDER = "appendonlydir"

_MANIFEST = "appendonly.aof.manifest"
_ENTRY = re.compile(rb"file (appendonly\.aof[\w.]*) seq \d+ type ([bih])\b.*")
_COMMAND = re.compile(rb"\*([1-9]\d{0,9})\r\n\$(\d\d?)\r\n([A-Za-z_]+)(?=\r\n)")
_ARGUMENT = re.compile(rb"\r\n\$(\d{1,10})\r\n")

_Content = bytes | mmap.mmap


def remedy(home: Path) -> str:
    return (
        f"run `lowdisc repair --data-dir {shlex.quote(str(home.parent))}`, which keeps all that can still be "
        "read; or put a backup into a new --data-dir with `lowdisc restore`"
    )


def damaged(home: Path, what: str) -> Unavailable:
    """The error for damage that may have taken acknowledged changes with it."""
    return Unavailable(f"the store is damaged: {what}; {remedy(home)}")


def aside(home: Path) -> Path:
    """A new folder to keep damaged files in."""
    folder = home / "damaged" / f"{datetime.now(UTC):%Y-%m-%dT%H%M%S.%f}"
    folder.mkdir(parents=True)
    return folder


@contextmanager
def _content(file: Path) -> Iterator[_Content]:
    if not file.stat().st_size:
        yield b""
        return
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield content


def _listed(home: Path) -> list[Path]:
    """The log's files in order, or none if the manifest is lost or damaged."""
    manifest = home / FOLDER / _MANIFEST
    lines = manifest.read_bytes().splitlines() if manifest.exists() else []
    entries = [entry for line in lines if (entry := _ENTRY.fullmatch(line))]
    files = [manifest.with_name(entry[1].decode()) for entry in entries if entry[2] != b"h"]
    whole = files and len(entries) == len(lines) and all(file.exists() for file in files)
    return files if whole and ".incr." in files[-1].name else []


def _present(home: Path) -> list[Path]:
    """The log's files by their names alone: the latest base, and the increments."""

    def numbered(kind: str) -> list[Path]:
        files = (home / FOLDER).glob(f"appendonly.aof.*.{kind}.aof")
        return sorted(files, key=lambda file: (len(file.name), file.name))

    return numbered("base")[-1:] + numbered("incr")


def _commands(content: _Content, at: int) -> Iterator[tuple[bytes, int, int]]:
    """The name, the number of words and the end of each command from `at` on, up to the first broken one."""
    while command := _COMMAND.match(content, at):
        at, words = command.end(), int(command[1])
        for _ in range(words - 1):
            if not (argument := _ARGUMENT.match(content, at)):
                return
            at = argument.end() + int(argument[1])
        if content[at : at + 2] != b"\r\n" or len(command[3]) != int(command[2]):
            return
        at += 2
        yield command[3].lower(), words, at


def _whole_run(content: _Content, start: int, arities: Mapping[bytes, int] | None = None) -> tuple[int, int]:
    """Where the whole changes from `start` on end, and where the whole commands do, in a transaction or not.

    `arities` are as Redis's COMMAND gives them: the number of words, or minus the least number.
    """
    changes = commands = start
    in_transaction = False
    for name, words, end in _commands(content, start):
        if arities and not (words == (arity := arities.get(name, 0)) or 0 < -arity <= words):
            break
        if name in (b"multi", b"exec"):
            if in_transaction == (name == b"multi"):
                break
            in_transaction = not in_transaction
        commands = end
        if not in_transaction:
            changes = end
    return changes, commands


def _cut(home: Path, file: Path, end: int) -> None:
    size, copy = file.stat().st_size, aside(home) / file.name
    roomy = shutil.disk_usage(home).free > 2 * size
    with file.open("r+b") as original, copy.open("wb") as kept:
        original.seek(0 if roomy else end)
        shutil.copyfileobj(original, kept)
        kept.flush()
        os.fsync(kept.fileno())
        original.truncate(end)
        os.fsync(original.fileno())
    log.warning(
        "Redis's log ended in %d bytes of an unfinished write, as after a power cut. They were never "
        "acknowledged, and are cut off; all before them is whole. %s in %s, which you may delete",
        size - end,
        "The damaged file is kept" if roomy else "The disk is short, so only those bytes are kept",
        copy,
    )


def recover(home: Path) -> None:
    """Cut off a torn end, and keep the file as it was aside. Raise `Unavailable` for damage further in."""
    files = _listed(home)
    if not files and any(file.stat().st_size for file in _present(home)):  # Redis would overwrite them.
        raise damaged(home, f"{home / FOLDER / _MANIFEST} is lost, or does not match the files beside it")
    for file in files:
        if file.suffix == ".rdb":  # Another Redis has been run here. Its snapshots have a checksum.
            continue
        with _content(file) as content:
            end, broken = _whole_run(content, 0)
            if end == len(content):
                continue
            if file != files[-1] or _COMMAND.search(content, broken + 1):
                raise damaged(home, f"{file} is broken at byte {broken}, and the log goes on after that")
        _cut(home, file, end)


def salvage(home: Path, arities: Mapping[bytes, int], into: IO[bytes]) -> int:
    """Write the log's whole changes as one file, and return how many bytes that leaves out."""
    lost = 0
    for file in _listed(home) or _present(home):
        with _content(file) as content, memoryview(content) as view:
            lost, at = lost + len(content), 0
            while command := _COMMAND.search(content, at):
                end, broken = _whole_run(content, command.start(), arities)
                lost -= into.write(view[command.start() : end])
                at = broken + 1
    return lost
