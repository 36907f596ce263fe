"""Commands for whoever runs the service. They work on its store, whether it is running or not."""

import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lowdisc.errors import Conflict
from lowdisc_app.cli.options import DATA_DIR, DataDir, RedisUrl, reporting

if TYPE_CHECKING:
    from redis import Redis

commands = typer.Typer()
_keys = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)
commands.add_typer(_keys, name="keys")

_STREAM = Path("-")


class RoleChoice(StrEnum):
    read_only = "read-only"
    member = "member"
    admin = "admin"


@contextmanager
def _store(data_dir: Path, redis_url: str | None, *, create: bool = False) -> Iterator["Redis"]:
    from lowdisc_workers.runtime.embedded import store_url
    from lowdisc_workers.store.database import check_format, connect

    with reporting(), store_url(data_dir, redis_url, create=create) as url, connect(url) as redis:
        check_format(redis)
        yield redis


@_keys.command("create")
def create_key(
    name: Annotated[str, typer.Argument(help="Whose it is. What the key makes belongs to this name.")],
    role: Annotated[RoleChoice, typer.Option(help="read-only suits CI.")] = RoleChoice.member,
    data_dir: DataDir = DATA_DIR,
    redis_url: RedisUrl = None,
) -> None:
    """Print a new key, once. From the first key on, every call needs one, also on loopback."""
    from lowdisc_workers.store import keys

    with _store(data_dir, redis_url, create=True) as redis:
        typer.echo(keys.create(redis, name, role.value))


@_keys.command("list")
def list_keys(data_dir: DataDir = DATA_DIR, redis_url: RedisUrl = None) -> None:
    """List the keys' names and roles."""
    from lowdisc_workers.store import keys

    with _store(data_dir, redis_url) as redis:
        for entry in sorted(keys.parse(redis.hgetall(keys.KEYS)).values(), key=lambda one: one.created_at):
            revoked = f", revoked {entry.revoked_at:%Y-%m-%d}" if entry.revoked_at else ""
            typer.echo(f"{entry.name:24} {entry.role:10} made {entry.created_at:%Y-%m-%d}{revoked}")


@_keys.command("revoke")
def revoke_key(name: str, data_dir: DataDir = DATA_DIR, redis_url: RedisUrl = None) -> None:
    """Refuse a key from now on. Its jobs and results stay."""
    from lowdisc_workers.store import keys

    with _store(data_dir, redis_url) as redis:
        keys.revoke(redis, name)


@_keys.command("forget-all")
def forget_keys(data_dir: DataDir = DATA_DIR, redis_url: RedisUrl = None) -> None:
    """Once every key is revoked, forget them, so that loopback needs none again."""
    from lowdisc_workers.store import keys

    with _store(data_dir, redis_url) as redis:
        if names := sorted(entry.name for entry in keys.active(redis).values()):
            raise Conflict(f"keys are still in use; revoke {', '.join(names)} first")
        keys.forget_all(redis)


def _report(verb: str, counts: Counter[str]) -> None:
    found = ", ".join(f"{what}: {count}" for what, count in sorted(counts.items()))
    typer.echo(f"{verb} {found or 'an empty store'}", err=True)


@commands.command()
def backup(
    file: Annotated[Path, typer.Argument(help="A new zip file, or - for standard output.")],
    data_dir: DataDir = DATA_DIR,
    redis_url: RedisUrl = None,
) -> None:
    """Save the results, names, jobs and keys. The service can keep running."""
    from lowdisc_workers.jobs.backup import backup

    with _store(data_dir, redis_url) as redis:
        if file == _STREAM:
            return _report("Saved", backup(redis, sys.stdout.buffer))
        if file.exists():
            raise Conflict(f"{file} exists; choose another name")
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".lowdisc-") as folder:
            descriptor, partial = tempfile.mkstemp(dir=folder)
            with open(descriptor, "wb") as stream:
                counts = backup(redis, stream)
                stream.flush()
                os.fsync(descriptor)
            os.rename(partial, file)
        return _report("Saved", counts)


@commands.command()
def restore(
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="A backup, or - for standard input.")],
    data_dir: DataDir = DATA_DIR,
    redis_url: RedisUrl = None,
) -> None:
    """Fill an empty store from a backup."""
    from lowdisc_workers.jobs.backup import restore

    with _store(data_dir, redis_url, create=True) as redis, tempfile.TemporaryFile() as copy:
        if not file.seekable():
            shutil.copyfileobj(file, copy)
        _report("Restored", restore(redis, file if file.seekable() else copy))


@commands.command()
def repair(data_dir: DataDir = DATA_DIR) -> None:
    """Rebuild a damaged store from all that can still be read. The damaged files are kept."""
    from lowdisc_workers.runtime.repair import repair

    with reporting():
        done = repair(data_dir)
    _report("Kept", done.kept)
    lines = (
        *(f"Dropped {what}, which was damaged or needed something that was" for what in done.dropped),
        f"{done.lost_bytes} bytes of the log could not be read. The old files are in {done.damaged_files}",
        "A lost change may have revoked a key, so check `lowdisc keys list`",
    )
    typer.echo("\n".join(lines), err=True)
