"""What the commands share. Nothing heavy is imported here, so that `--help` is quick."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from lowdisc.errors import LowdiscError

DATA_DIR = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share", "lowdisc")

DataDir = Annotated[
    Path, typer.Option(envvar="LOWDISC_DATA_DIR", help="Where the embedded Redis keeps everything.")
]
RedisUrl = Annotated[
    str | None, typer.Option(envvar="LOWDISC_REDIS_URL", help="Use this Redis, not the embedded one.")
]


def size(text: str) -> int:
    """Bytes, from text such as 500MB or 8GiB."""
    from pydantic import ByteSize, TypeAdapter, ValidationError

    try:
        if count := TypeAdapter(ByteSize).validate_python(text):
            return int(count)
    except ValidationError:
        pass
    raise typer.BadParameter("write a size above 0, such as 500MB or 8GiB")


@contextmanager
def reporting() -> Iterator[None]:
    """Turn the expected failures of a command that uses Redis into one line and exit status 1."""
    from redis.exceptions import RedisError

    from lowdisc_workers.runtime.logs import configure_logging
    from lowdisc_workers.store.database import FULL, is_full

    configure_logging()
    try:
        yield
    except (LowdiscError, OSError) as error:
        raise SystemExit(f"lowdisc: {error}") from None
    except RedisError as error:
        raise SystemExit(f"lowdisc: {FULL if is_full(error) else f'cannot use Redis: {error}'}") from None
