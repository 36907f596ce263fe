"""The `lowdisc` command. Each command imports what it needs, so that `--help` is quick.

`serve` and `worker` are here, and the others beside this file.
"""

import atexit
import gc
import socket
import sys
from enum import StrEnum
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from lowdisc import __version__
from lowdisc.errors import InvalidRequest, Unavailable
from lowdisc_app.cli import (
    admin,
    campaigns,
    generators,
    integrals,
    jobs,
    multilevel,
    quality,
    summaries,
    surrogates,
)
from lowdisc_app.cli.options import DATA_DIR, DataDir, RedisUrl, reporting, size

main = typer.Typer(
    help="Quasi-Monte Carlo points, integrals and surrogates, here or as a service.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
main.add_typer(campaigns.commands)
main.add_typer(generators.commands)
main.add_typer(quality.commands)
main.add_typer(surrogates.commands)
main.add_typer(summaries.commands)
main.add_typer(integrals.commands)
main.add_typer(multilevel.commands)
main.add_typer(jobs.commands, name="jobs")
main.add_typer(admin.commands)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(__version__)
        raise typer.Exit


@main.callback()
def _start_and_end_quickly(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    # Otherwise httpx imports Click, Rich and Pygments, for a command line of its own.
    sys.modules.setdefault("httpx._main", cast(Any, None))
    atexit.register(gc.freeze)  # The last collections would walk all that was imported.


class DeviceChoice(StrEnum):
    auto = "auto"
    cpu = "cpu"
    gpu = "gpu"


def _address(host: str) -> str:
    try:
        return str(ip_address("127.0.0.1" if host == "localhost" else host))
    except ValueError:
        raise InvalidRequest(
            f"--host {host}: give an IP address, such as 127.0.0.1 for loopback or 0.0.0.0 for every network"
        ) from None


def _listen(address: str, port: int) -> tuple[socket.socket, str]:
    """A listening socket and its HOST:PORT. It outlives the API's process, so a restart refuses nobody."""
    family, shown = (socket.AF_INET6, f"[{address}]") if ":" in address else (socket.AF_INET, address)
    try:
        listener = socket.create_server((address, port), family=family, backlog=2048)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise Unavailable(
            f"cannot listen on {shown}:{port}: {reason}; choose another --port or --host"
        ) from None
    return listener, f"{shown}:{listener.getsockname()[1]}"


def _tls_files(certificate: Path | None, key: Path | None) -> tuple[Path, ...]:
    """The certificate's file and the key's, once they have proved to work; or none, for plain HTTP."""
    from lowdisc_app.api.tls import server_context

    if certificate is None:
        if key:
            raise InvalidRequest("--tls-key: give its certificate too, with --tls-cert")
        return ()
    server_context(*(files := (certificate.expanduser(), (key or certificate).expanduser())))
    return files


def _announce(url: str, ready: bool) -> None:
    if ready:
        typer.echo(f"Lowdisc is ready at {url}; {url}/docs describes it, and Ctrl-C stops it")
    else:
        typer.echo(f"Lowdisc takes requests at {url} while it loads its kernels; a first start compiles them")


@main.command()
def serve(
    host: Annotated[
        str, typer.Option(envvar="LOWDISC_HOST", help="An IP address. Any but loopback needs API keys.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(envvar="LOWDISC_PORT", min=0, max=65535, help="0 takes a free one.")
    ] = 8000,
    tls_cert: Annotated[
        Path | None,
        typer.Option(envvar="LOWDISC_TLS_CERT", help="Serve HTTPS, with this PEM certificate and its chain."),
    ] = None,
    tls_key: Annotated[
        Path | None,
        typer.Option(envvar="LOWDISC_TLS_KEY", help="Its private key, unless that is in the same file."),
    ] = None,
    data_dir: DataDir = DATA_DIR,
    workers: Annotated[
        int,
        typer.Option(
            envvar="LOWDISC_WORKERS",
            min=0,
            max=256,
            help="CPU workers for long jobs. One for quick jobs, and one for a GPU, come with them.",
        ),
    ] = 1,
    redis_url: RedisUrl = None,
    max_store: Annotated[
        int | None,
        typer.Option(
            envvar="LOWDISC_MAX_STORE",
            parser=size,
            metavar="SIZE",
            help="The most to store, such as 8GiB. By default a quarter of the memory of Redis's machine.",
        ),
    ] = None,
    max_queued: Annotated[
        int, typer.Option(envvar="LOWDISC_MAX_QUEUED", min=1, help="The most unfinished jobs of one key.")
    ] = 500,
    max_seconds: Annotated[
        int, typer.Option(envvar="LOWDISC_MAX_SECONDS", min=1, help="The longest that a job may compute.")
    ] = 86_400,
    hang_seconds: Annotated[
        int,
        typer.Option(
            envvar="LOWDISC_HANG_SECONDS", min=3, help="Restart the API once it has hung this long."
        ),
    ] = 30,
) -> None:
    """Start Redis, the API and the workers, and keep them running."""
    from lowdisc_workers.runtime.supervisor import Api, supervising
    from lowdisc_workers.store import keys

    with reporting():
        address, tls_files = _address(host), _tls_files(tls_cert, tls_key)
        public = not ip_address(address).is_loopback
        with supervising(data_dir, redis_url, (max_store, max_queued, max_seconds)) as supervisor:
            if public and not keys.active(supervisor.redis):
                raise InvalidRequest(
                    f"--host {host}: without API keys the service listens only on loopback; "
                    "make one with `lowdisc keys create NAME --role admin`"
                )
            listener, place = _listen(address, port)
            url = f"{'https' if tls_files else 'http'}://{place}"
            api = Api("lowdisc_app.api.server", listener.fileno(), tls_files, hang_seconds)
            supervisor.run(api, workers, lambda ready: _announce(url, ready))


@main.command()
def worker(
    redis_url: Annotated[str, typer.Option(envvar="LOWDISC_REDIS_URL", help="The service's Redis.")],
    device: Annotated[
        DeviceChoice, typer.Option(envvar="LOWDISC_DEVICE", help="auto takes a GPU if there is one.")
    ] = DeviceChoice.auto,
    quick: Annotated[
        bool, typer.Option("--quick", envvar="LOWDISC_QUICK", help="Keep this worker for small jobs.")
    ] = False,
    memory: Annotated[
        int | None,
        typer.Option(
            envvar="LOWDISC_MEMORY",
            parser=size,
            metavar="SIZE",
            help="The most that a job may take, such as 16GiB. By default all that the device offers.",
        ),
    ] = None,
) -> None:
    """Add a worker to a running service, from any machine that reaches its Redis."""
    from lowdisc_workers.runtime.worker import Options, run
    from lowdisc_workers.store.database import check, connect

    with reporting():
        check(connect(redis_url))
        run(redis_url, Options(device=device.value, quick=quick, memory=memory))


if __name__ == "__main__":
    main(prog_name="lowdisc")
