"""`jobs`: listing, showing, awaiting and cancelling them."""

import os
from itertools import islice
from typing import Annotated, Any

import typer

from lowdisc.common.cost import format_seconds
from lowdisc.errors import InvalidRequest
from lowdisc_app.cli.groups import Service, option
from lowdisc_app.cli.running import Get, command, show

commands = typer.Typer()

_Id = Annotated[str, typer.Argument(help="The job's id.")]


@commands.callback(invoke_without_command=True)
@command
def jobs(
    context: typer.Context,
    *,
    state: Annotated[str | None, option("queued, running, succeeded, failed or cancelled.")] = None,
    kind: Annotated[str | None, option("Such as generator or surrogate.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most to list.")] = 20,
    as_json: Annotated[bool, option("One JSON object a line.", "--json")] = False,
    service: Service,
) -> None:
    """List jobs, newest first; or show, wait for or cancel one."""
    if context.invoked_subcommand:
        if service.url not in (None, os.environ.get("LOWDISC_URL")):
            raise InvalidRequest(f"--url: put it after `{context.invoked_subcommand}`")
        return
    from lowdisc.client.jobs import search

    filters = {"state": state, "kind": kind, "limit": min(limit, 1000)}
    for job in islice(search(service.transport, "jobs", filters), limit):
        show(job if as_json else _line(job))


def _line(job: dict[str, Any]) -> str:
    estimate = job.get("estimated_seconds")
    seconds = f"{job['seconds']:8.2f}s" + (f" of ~{format_seconds(estimate)}" if estimate else "")
    about = ": ".join(filter(None, (job.get("description"), job.get("stage"))))
    columns = f"{job['id']}  {job['kind']:12} {job['state']:9} {job['progress']:4.0%}"
    return f"{columns} {seconds:25}  {job['created_at'][:19]}Z  {about}"


@commands.command("show")
@command
def show_job(id: _Id, *, get: Get = None, service: Service) -> None:
    """Print a job as it stands."""
    show(service.call("GET", "jobs", id), get)


@commands.command()
@command
def wait(
    id: _Id,
    *,
    timeout: Annotated[float | None, option("Fail after so many seconds. The job goes on.", min=0)] = None,
    get: Get = None,
    service: Service,
) -> None:
    """Print a job's result once it has one."""
    from lowdisc.client.jobs import result

    show(result(service.transport, service.call("GET", "jobs", id), timeout), get)


@commands.command()
@command
def cancel(id: _Id, *, get: Get = None, service: Service) -> None:
    """Cancel a job, and print it."""
    from lowdisc.client.jobs import cancel

    show(cancel(service.transport, id), get)
