"""The `lowdisc` command. Each command imports what it needs, so that `--help` is quick."""

import os
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from http.client import HTTPConnection
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated

import typer

from lowdisc.errors import InvalidRequest, LowdiscError, Unavailable

main = typer.Typer(
    help="A web service for quasi-Monte Carlo.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_DATA_DIR = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share", "lowdisc")


class DeviceChoice(StrEnum):
    auto = "auto"
    cpu = "cpu"
    gpu = "gpu"


@contextmanager
def _reporting() -> Iterator[None]:
    """Turn expected failures into one line and exit status 1."""
    from redis.exceptions import RedisError

    from workers.processes import configure_logging

    configure_logging()
    try:
        yield
    except LowdiscError as error:
        raise SystemExit(f"lowdisc: {error}") from None
    except RedisError as error:
        raise SystemExit(f"lowdisc: cannot use Redis: {error}") from None


def _listen(host: str, port: int) -> tuple[socket.socket, str]:
    """A listening socket and its URL. It outlives the API's process, so a restart refuses nobody."""
    try:
        address = ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        address = None
    if address is None or not address.is_loopback:
        raise InvalidRequest(
            f"--host {host}: the service has no API keys, so it listens only on loopback; "
            f"from another machine, use `ssh -L {port}:127.0.0.1:{port}`"
        )
    family, shown = (
        (socket.AF_INET, str(address)) if address.version == 4 else (socket.AF_INET6, f"[{address}]")
    )
    try:
        listener = socket.create_server((str(address), port), family=family, backlog=2048)
    except OSError as error:
        raise Unavailable(
            f"cannot listen on {shown}:{port}: {os.strerror(error.errno or 0)}; choose another --port"
        ) from None
    return listener, f"http://{shown}:{listener.getsockname()[1]}"


def _announce(url: str) -> bool:
    """Say that the service is ready, if its API answers."""
    try:
        with closing(HTTPConnection(url.removeprefix("http://"), timeout=0.5)) as connection:
            connection.request("GET", "/v1/health")
            connection.getresponse()
    except OSError:
        return False
    typer.echo(f"Lowdisc is ready at {url}; {url}/docs describes it, and Ctrl-C stops it")
    return True


@main.command()
def serve(
    host: Annotated[str, typer.Option(envvar="LOWDISC_HOST", help="A loopback address.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(envvar="LOWDISC_PORT", min=0, max=65535, help="0 takes a free one.")
    ] = 8000,
    data_dir: Annotated[
        Path, typer.Option(envvar="LOWDISC_DATA_DIR", help="Where the embedded Redis keeps everything.")
    ] = _DATA_DIR,
    workers: Annotated[
        int,
        typer.Option(
            envvar="LOWDISC_WORKERS",
            min=0,
            max=256,
            help="CPU workers for long jobs. One for quick jobs, and one for a GPU, come with them.",
        ),
    ] = 1,
    redis_url: Annotated[
        str | None, typer.Option(envvar="LOWDISC_REDIS_URL", help="Use this Redis, not the embedded one.")
    ] = None,
) -> None:
    """Start Redis, the API and the workers, and keep them running."""
    from workers.processes import Process, python
    from workers.supervisor import Supervisor

    with _reporting():
        listener, url = _listen(host, port)
        descriptor = listener.fileno()
        typer.echo(f"Lowdisc is starting at {url} (the first start compiles its kernels)")
        Supervisor().run(
            lambda environment: Process(python("app.api", descriptor), environment, [descriptor]),
            data_dir,
            redis_url,
            workers,
            lambda: _announce(url),
        )


@main.command()
def worker(
    redis_url: Annotated[str, typer.Option(envvar="LOWDISC_REDIS_URL", help="The service's Redis.")],
    device: Annotated[
        DeviceChoice, typer.Option(envvar="LOWDISC_DEVICE", help="auto takes a GPU if there is one.")
    ] = DeviceChoice.auto,
) -> None:
    """Add a worker to a running service, from any machine that reaches its Redis."""
    from workers.database import check, connect
    from workers.worker import Options, new_name, run

    with _reporting():
        check(connect(redis_url))
        run(redis_url, Options(name=new_name(), device=device.value))


if __name__ == "__main__":
    main(prog_name="lowdisc")
